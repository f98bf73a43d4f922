"""Loading a decoder, and the tokens that training and scoring both give it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from hebspace_cli.errors import HebspaceError
from hebspace_cli.llm.prompts import chat_messages, src_prompt
from hebspace_cli.training.pretrained import explaining, load, load_trained

# For models with no fixed context, such as recurrent ones.
DEFAULT_CONTEXT = 8192
DECODER = "a decoder"


@dataclass(frozen=True)
class Decoder:
    name: str
    tokenizer: Any
    context: int  # the most tokens of prompt and answer together

    def tokens(self, text: str) -> list[int]:
        # A `</s>` or `<|endoftext|>` in scraped text is text.
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def src_tokens(self, text: str, answer: str = "") -> list[int]:
        # Tokenized as one string: alone, SentencePiece would open the answer with a space.
        return self._bos + self.tokens(src_prompt(text) + answer)

    def chat_tokens(self, text: str) -> list[int]:
        if not self.tokenizer.chat_template:
            raise HebspaceError(f"{self.name}: has no chat template; use --format src")
        with explaining(self.name, DECODER):
            return self.tokenizer.apply_chat_template(
                chat_messages(text), add_generation_prompt=True, return_dict=False
            )

    @cached_property
    def _bos(self) -> list[int]:
        """The start token, if the tokenizer adds one, as a server would have it."""
        first = self.tokenizer.encode("a")[:1]
        return first if first == [self.tokenizer.bos_token_id] else []

    def load_model(self, *, bf16: bool, device: str | None = None) -> Any:
        dtype = torch.bfloat16 if bf16 else torch.float32
        model = load_trained(
            AutoModelForCausalLM, self.name, "decoder", dtype=dtype, device_map=device
        )
        own = model.generation_config.eos_token_id
        stops = {self.tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])} - {None}
        # Greedy and nothing more: a chat model's repetition penalty would punish copying.
        model.generation_config = GenerationConfig(
            bos_token_id=self.tokenizer.bos_token_id,
            eos_token_id=sorted(stops),
            pad_token_id=self.tokenizer.pad_token_id,
        )
        return model


def open_decoder(name: str) -> Decoder:
    """Read a hub model's or a folder's tokenizer and size, and not yet its weights."""
    transformers.logging.set_verbosity_error()
    config = load(AutoConfig, name, DECODER).get_text_config()
    tokenizer = load(AutoTokenizer, name, DECODER)
    with explaining(name, DECODER):
        if tokenizer.eos_token is None or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer with a vocabulary and an end token")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return Decoder(name, tokenizer, getattr(config, "max_position_embeddings", DEFAULT_CONTEXT))
