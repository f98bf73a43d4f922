"""The manual describes the product as it is."""

import re
from pathlib import Path

import click
import pytest

from hebspace_cli.cli.main import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("models/*/README.md")]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def commands(group, path="hebspace"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield pytest.param(f"{path} {name}", command, id=name)


@pytest.mark.parametrize(("path", "command"), list(commands(cli)))
def test_every_command_and_option_is_documented(path, command):
    assert path in MANUAL
    assert path in command.help  # its example
    options = (p.opts for p in command.params if isinstance(p, click.Option))
    assert [opts for opts in options if not any(re.search(rf"{o}\b", MANUAL) for o in opts)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub("`+[^`]*`+", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_library_example_runs():
    page = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert "assert" in example
    exec(example, {})


def test_the_readme_shows_what_the_example_gives(hebspace):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    corpus = ROOT / "examples" / "corpus.jsonl"
    before, after = (re.search(rf"\| {row} \| (.*) \|", readme)[1] for row in ("Before", "After"))
    assert before in corpus.read_text(encoding="utf-8")
    assert after in hebspace("fix", corpus).stdout.decode()
