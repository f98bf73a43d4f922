"""Write a model with the shape of the paper's and random weights, for timing only.

Usage: python benchmarks/make_bert_base.py DIR [TOKENIZER_JSON] [--tiny]
"""

import argparse
import string

import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

SPECIAL = {"unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]", "pad_token": "[PAD]"}
TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def character_tokenizer() -> Tokenizer:
    tokens = [*SPECIAL.values(), *string.printable, *map(chr, range(0x5BE, 0x5F5))]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    steps = [normalizers.NFKC(), normalizers.Lowercase(), normalizers.StripAccents()]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return tokenizer


def main(folder: str, tokenizer_file: str | None, tiny: bool) -> None:
    tokenizer = Tokenizer.from_file(tokenizer_file) if tokenizer_file else character_tokenizer()
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        max_position_embeddings=2048,
        num_labels=2,
        **(TINY if tiny else {}),
    )
    transformers.BertForTokenClassification(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_max_length=2048, **SPECIAL
    ).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("tokenizer_file", nargs="?")
    parser.add_argument("--tiny", action="store_true", help="for trying a command, not for timing")
    main(**vars(parser.parse_args()))
