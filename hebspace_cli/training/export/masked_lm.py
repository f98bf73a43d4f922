"""A masked language model as a judge: whether it can be one, and the part that is exported."""

import re
from typing import Any

import torch
import transformers

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.network import CANDIDATES, Ids, Row
from hebspace_cli.text.patterns import LETTER
from hebspace_cli.training.pretrained import Encoder, load, load_trained, open_encoder

KIND = "masked language model"
EVERYDAY_TEXT = "אחר הצהריים קפצנו לשוק עם סבתא, וקנינו גזר, תפוזים וחלה טרייה"
MOST_UNKNOWN = 0.1  # of its tokens
# English models know Hebrew's letters or bytes too, but have no longer piece of it.
FOREIGN_PIECES_PER_HEBREW = 1000
FOREIGN_LETTER = re.compile(rf"(?!{LETTER})[^\W\d_]")


def load_masked_lm(name: str) -> tuple[Any, Encoder, list[int]]:
    """The model, its `Encoder` and the tokens that it may predict, or why it cannot judge."""
    config = load(transformers.AutoConfig, name, f"a {KIND}")
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if not masked or config.is_encoder_decoder or getattr(config, "is_decoder", False):
        raise HebspaceError(
            f"{name}: not a {KIND} (it is {(config.architectures or [config.model_type])[0]}); "
            "give an encoder such as FacebookAI/xlm-roberta-base"
        )
    encoder = open_encoder(name)
    tokenizer = encoder.tokenizer
    if tokenizer.mask_token is None:
        raise HebspaceError(f"{name}: not a {KIND}, as it has no mask token; give another model")
    tokens = [[token] for token in range(config.vocab_size)]
    pieces = tokenizer.backend_tokenizer.decode_batch(tokens, skip_special_tokens=True)
    _require_hebrew(name, tokenizer, pieces)
    model = load_trained(transformers.AutoModelForMaskedLM, name, KIND, dtype=torch.float32)
    # Readings differ in Hebrew alone, and most of a multilingual output layer is other scripts.
    predicted = [token for token, piece in enumerate(pieces) if not FOREIGN_LETTER.search(piece)]
    return model.eval(), encoder, predicted


def _require_hebrew(name: str, tokenizer: Any, pieces: list[str]) -> None:
    ids = tokenizer(EVERYDAY_TEXT, add_special_tokens=False)["input_ids"]
    hebrew = sum(len(re.findall(LETTER, piece)) > 1 for piece in pieces)
    foreign = sum(len(FOREIGN_LETTER.findall(piece)) > 1 for piece in pieces)
    unknown = ids.count(tokenizer.unk_token_id)
    if unknown > MOST_UNKNOWN * len(ids) or len(ids) < len(EVERYDAY_TEXT.split()):
        reason = "its tokenizer does not know Hebrew letters"
    elif hebrew < foreign // FOREIGN_PIECES_PER_HEBREW:
        reason = f"its vocabulary has {hebrew} Hebrew word pieces and {foreign:,} others"
    else:
        return
    raise HebspaceError(
        f"{name}: cannot read Hebrew, as {reason}; give a Hebrew or multilingual model"
    )


def probe_row(ids: Ids, mask: int, predicted: list[int]) -> Row:
    """A row that asks about the second token, with the row's own tokens as candidates."""
    known = [predicted.index(token) for token in ids[1:] if token in predicted]
    return Row([ids[0], mask, *ids[2:]], 1, (known * CANDIDATES)[:CANDIDATES])


class Guesses(torch.nn.Module):
    """Any masked language model, with its output layer run at one place in each row."""

    def __init__(self, model: Any, predicted: list[int]) -> None:
        super().__init__()
        self.model = model
        self.predicted = torch.tensor(predicted)

    def forward(self, input_ids: Any, attention_mask: Any, place: Any, candidates: Any) -> Any:
        def narrow(_module: Any, _inputs: Any, output: Any) -> Any:
            hidden = output.last_hidden_state
            chosen = place[:, :, None].expand(-1, -1, hidden.shape[-1])
            output.last_hidden_state = hidden.gather(1, chosen)
            return output

        with self.model.base_model.register_forward_hook(narrow):
            logits = self.model(input_ids=input_ids, attention_mask=attention_mask).logits
        return logits[:, 0].index_select(1, self.predicted).log_softmax(-1).gather(1, candidates)
