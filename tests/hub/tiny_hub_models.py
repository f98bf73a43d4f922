"""Tiny models with the layouts and tokenizer habits of the real ones."""

import json
import string

import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

HEBREW = [chr(code) for code in range(0x5D0, 0x5EB)]
CHARACTERS = [*HEBREW, *string.ascii_lowercase, *string.digits, *" .,:!?'\"-"]
POSITIONS = 64
OFFSET_LAYOUTS = ("roberta", "xlm-roberta", "camembert", "mpnet")  # positions start at 2
BERT_TOKENS = {
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "pad_token": "[PAD]",
    "mask_token": "[MASK]",
}


def _wordpiece(tokens):
    vocabulary = {token: n for n, token in enumerate([*BERT_TOKENS.values(), *tokens])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return tokenizer


def dicta_tokenizer():
    """Drops niqqud, keeps spaces, and makes one token of a foreign run and three of an ellipsis."""
    tokenizer = _wordpiece(CHARACTERS)
    foreign = normalizers.Replace(Regex(r"[^\x{590}-\x{5ff}\x00-\x7f]+"), "[UNK]")
    steps = [normalizers.NFKC(), normalizers.Lowercase(), normalizers.StripAccents(), foreign]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\[UNK\]|[\s\S]"), "isolated")
    return tokenizer, BERT_TOKENS


def roberta_tokenizer():
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    special["mask_token"] = "<mask>"
    vocabulary = {token: n for n, token in enumerate([*special.values(), *CHARACTERS])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), trim_offsets=False
    )
    return tokenizer, special


def word_tokenizer(words=("של", "את", "גולד", "ינואר"), letters=HEBREW):
    tokenizer = _wordpiece([*letters, *(f"##{c}" for c in letters), *words])
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, BERT_TOKENS


def save_model(
    folder, tokenizer_and_special, *, layout="bert", labels=2, plant=None, head=True, spread=0.3
):
    """Random weights whose answers depend on context, or, with `plant`, weights that give each
    planted token its label and every other token label 0."""
    tokenizer, special = tokenizer_and_special
    torch.manual_seed(0)
    names = [f"LABEL_{n}" for n in range(labels)] if isinstance(labels, int) else labels
    config = transformers.AutoConfig.for_model(
        layout,
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        num_hidden_layers=1 if layout == "distilbert" else 2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=POSITIONS + 2 * (layout in OFFSET_LAYOUTS),
        initializer_range=0.02 if plant else spread,
        pad_token_id=tokenizer.token_to_id(special["pad_token"]),
        id2label=dict(enumerate(names)),
    )
    kind = "AutoModelForTokenClassification" if head else "AutoModelForMaskedLM"
    model = getattr(transformers, kind).from_config(config)
    with torch.no_grad():
        if plant:
            table = model.get_input_embeddings().weight
            for token, number in tokenizer.get_vocab().items():
                table[number, plant.get(token, 0)] = 1
            model.classifier.weight.copy_(2 * torch.eye(len(names), 32))
        else:
            # New biases are zero and new norms one, which would hide a graph that mixed them up.
            for parameter in model.parameters():
                if parameter.ndim == 1:
                    parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    # As in DICTA's models, this names a class that would turn every word into [UNK].
    named = "RobertaTokenizer" if layout in OFFSET_LAYOUTS else "BertTokenizer"
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": named, **special}))
    return folder
