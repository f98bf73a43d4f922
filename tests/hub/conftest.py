import re

import pytest
from click.testing import CliRunner
from tiny_hub_models import dicta_tokenizer, roberta_tokenizer, save_model, word_tokenizer

from hebspace_cli.cli.main import cli
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.runtime import devices, hub
from hebspace_cli.spacing.hub.judge import fitting
from hebspace_cli.training.export.hub import export_hub


@pytest.fixture(scope="package")
def sources(tmp_path_factory):
    """Transformers folders. `ayin` asks for a space before every ayin."""
    root = tmp_path_factory.mktemp("sources")
    ner = {"labels": ["O", "B-PER", "S-DATE"], "plant": {"גולד": 1, "ינואר": 2}}
    return {
        "bert": save_model(root / "bert", dicta_tokenizer()),
        "roberta": save_model(root / "roberta", roberta_tokenizer(), layout="roberta"),
        "distilbert": save_model(root / "distilbert", dicta_tokenizer(), layout="distilbert"),
        "ayin": save_model(root / "ayin", dicta_tokenizer(), plant={"ע": 1}),
        "ner": save_model(root / "ner", word_tokenizer(), **ner),
    }


@pytest.fixture(scope="package")
def exported(sources, tmp_path_factory):
    root = tmp_path_factory.mktemp("exported")
    return {
        name: export_hub(str(source), root / name, task="ner" if name == "ner" else "spaces")
        for name, source in sources.items()
    }


@pytest.fixture(scope="package")
def wise(tmp_path_factory):
    """A judge that has a token for each word of the bundled texts, and finds all equally likely."""
    texts = [pair.output for pair in load_data(None).pairs]
    words = re.findall("[א-ת]{2,}", " ".join([*texts, fitting.SENTENCES.read_text("utf-8")]))
    source = tmp_path_factory.mktemp("judges") / "wise"
    save_model(source, word_tokenizer(sorted(set(words))), head=False, spread=0.01)
    return source, export_hub(str(source), source.with_name("exported"), "judge").path


@pytest.fixture(autouse=True)
def model_cache(tmp_path, monkeypatch):
    for module in (hub, fitting):
        monkeypatch.setattr(module, "cache_dir", lambda: tmp_path / "cache")
    return tmp_path / "cache" / "models"


@pytest.fixture
def one_card(monkeypatch):
    monkeypatch.setattr(devices, "driver", lambda: devices.Driver(13, ("Test Card",)))


@pytest.fixture
def invoke():
    """The command in this process, which has imported torch already."""

    def run(*arguments, ok=True):
        done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert (done.exit_code == 0) == ok, done.output
        return done

    return run
