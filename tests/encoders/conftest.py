"""A toy language, and tiny encoders pretrained on it by the real command."""

import csv
import random

import pytest
from click.testing import CliRunner

from hebspace_cli.cli.main import cli

PEOPLE = ["דנה", "יוסי", "מרים", "אבנר גולן", "תמר בן צבי"]
PLACES = ["חיפה", "אילת", "באר שבע"]
VERBS = ["מצלם", "מחפש", "מכין", "קונה", "שולח"]
THINGS = ["שולחן", "עיתון", "תפוח", "מכתב", "אוהל גדול", "ספר של הממשלה"]
VERDICTS = ["נפלא", "נורא", "רגיל"]  # in the order of SMCD's labels


def tagged(name, kind):
    words = name.split()
    places = "S" if len(words) == 1 else "B" + "I" * (len(words) - 2) + "E"
    return [(word, f"{place}-{kind}") for word, place in zip(words, places, strict=True)]


def sentence(rng):
    """Words and their entity labels."""
    middle = [(word, "O") for word in f"{rng.choice(VERBS)} {rng.choice(THINGS)} ליד".split()]
    return tagged(rng.choice(PEOPLE), "PER") + middle + tagged(rng.choice(PLACES), "LOC")


def plain(rng):
    return " ".join(word for word, _ in sentence(rng))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Models this small gain nothing from threads, and crawl when the cores are shared."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def invoke():
    """The command line in this process, which saves importing torch for every test."""

    def run(*arguments, ok=True):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.output
        return result

    return run


@pytest.fixture
def interrupt(monkeypatch):
    """Press Ctrl-C once, after that step. The list that it returns collects every step taken."""
    from hebspace_cli.training.progress import Progress

    def arm(step):
        taken = []

        def on_step_end(self, args, state, control, **_):
            taken.append(state.global_step)
            if len(taken) == step:
                raise KeyboardInterrupt

        monkeypatch.setattr(Progress, "on_step_end", on_step_end)
        return taken

    return arm


@pytest.fixture(scope="session")
def toy_text(tmp_path_factory):
    rng = random.Random(0)
    documents = [
        "\n".join(f"{plain(rng)} {rng.choice(VERDICTS)}." for _ in range(3)) for _ in range(500)
    ]
    path = tmp_path_factory.mktemp("toy") / "toy.txt"
    path.write_text("\n\n".join([*documents, "לא את זה"]), "utf-8")
    return path


@pytest.fixture(scope="session")
def char_model(invoke, toy_text):
    folder = toy_text.parent / "char"
    options = "--size small --steps 150 --max-length 64 --batch-size 4"
    invoke("pretrain", toy_text, "-o", folder, *options.split())
    return folder


@pytest.fixture(scope="session")
def bpe_model(invoke, toy_text):
    folder = toy_text.parent / "bpe"
    options = "--form bpe --size small --vocab-size 400 --steps 80 --max-length 32 --batch-size 4"
    invoke("pretrain", toy_text, "-o", folder, *options.split())
    return folder


@pytest.fixture(scope="session")
def toy_benchmarks(tmp_path_factory):
    from hebspace_cli.evaluation.encoders.sources import REGISTRY

    rng = random.Random(1)
    folder = tmp_path_factory.mktemp("benchmarks")
    names = [line.split()[0] for line in REGISTRY.read_text().splitlines()[1:]]
    for name, count in zip(names, (96, 24, 30) * 3, strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            if name.startswith("smcd"):
                labels = [number % 3 for number in range(count)]
                rows = [(f"{rng.choice(THINGS)} {VERDICTS[n]}", n) for n in labels]
                csv.writer(file, delimiter="\t").writerows([("comment", "label"), *rows])
            else:
                for _ in range(count):
                    file.writelines([*(f"{w} {label}\n" for w, label in sentence(rng)), "\n"])
    return folder


@pytest.fixture(scope="session")
def dicta_like(tmp_path_factory):
    """A BERT with the traps of real ones: DictaBERT-char's tokenizer, and old weight names."""
    import json

    import transformers
    from safetensors.torch import load_file, save_file
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

    folder = tmp_path_factory.mktemp("dicta-like")
    tokens = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", *" .", *map(chr, range(0x5D0, 0x5EB))]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.StripAccents()])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertTokenizer"}))

    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": 64}
    config = transformers.BertConfig(
        vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    weights = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values.clone()
        for name, values in load_file(folder / "model.safetensors").items()
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder
