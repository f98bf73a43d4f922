"""Learning the two kinds of tokenizer from a corpus."""

from collections.abc import Iterable, Iterator
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer, WordLevelTrainer
from transformers import PreTrainedTokenizerFast

from hebspace_cli.training.pretraining.recipes import Recipe

ROLES = ("cls_token", "pad_token", "sep_token", "unk_token", "mask_token")
# In the order of ROLES, which gives RoBERTa's tokens their customary ids.
SPECIAL = {
    "char": ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"],
    "bpe": ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
}


def train_tokenizer(documents: Iterable[str], recipe: Recipe) -> PreTrainedTokenizerFast:
    special = SPECIAL[recipe.form]
    cls, _, sep, unknown, _ = special
    settings: dict[str, Any] = {
        "vocab_size": recipe.vocab_size,
        "special_tokens": special,
        "show_progress": False,
    }
    trainer: WordLevelTrainer | BpeTrainer
    if recipe.form == "char":
        tokenizer = Tokenizer(models.WordLevel(unk_token=unknown))
        # As in DictaBERT-char: plain forms, lower case and no niqqud. A space is a token.
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Lowercase(), normalizers.StripAccents()]
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
        tokenizer.decoder = decoders.Fuse()
        trainer = WordLevelTrainer(**settings)
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **settings)
    tokenizer.train_from_iterator(_first_bytes(documents, recipe.tokenizer_bytes), trainer)
    frame = (sep, special.index(sep)), (cls, special.index(cls))
    processor = processors.BertProcessing if recipe.form == "char" else processors.RobertaProcessing
    tokenizer.post_processor = processor(*frame)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_max_length=recipe.max_length,
        **dict(zip(ROLES, special, strict=True)),
    )


def _first_bytes(documents: Iterable[str], limit: int) -> Iterator[str]:
    for document in documents:
        yield document
        limit -= len(document.encode())
        if limit <= 0:
            return
