import pytest
from click.testing import CliRunner
from tiny_hub_models import dicta_tokenizer, roberta_tokenizer, save_model, word_tokenizer

from hebspace_cli.cli.main import cli
from hebspace_cli.runtime import devices, hub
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


@pytest.fixture(autouse=True)
def model_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "cache_dir", lambda: tmp_path / "cache")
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
