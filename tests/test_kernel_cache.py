"""The cache saves time, and is never a reason to fail or to run stale code."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

KERNEL = """
import logging
import numpy as np
from hebspace_cli.runtime.kernels import kernel
from elsewhere.helpers import step

@kernel
def total(values):
    return step(values[0])

logging.basicConfig(level=logging.INFO)
print(total(np.array([1])))
"""
HELPERS = """
import numpy as np
from hebspace_cli.runtime.kernels import helper, inline

SIZE, TABLE = 10, np.array([0, 100])

@inline
def inner(value):
    return value + SIZE

@helper
def step(value):
    return inner(value) + TABLE[value]
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "helpers.py").write_text(HELPERS)
    return tmp_path


def start(project, script="main.py"):
    environment = os.environ | {"HEBSPACE_CACHE": str(project / "cache")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-B", script]
    return subprocess.Popen(command, cwd=project, env=environment, text=True, **pipes)


def finish(process):
    """The kernel's answer, and whether it was compiled."""
    answer, notices = process.communicate()
    assert process.returncode == 0, notices
    return int(answer), "Compiling" in notices


def cached(project):
    (path,) = (path for path in (project / "cache" / "kernels").iterdir() if not path.suffix)
    return path


def test_tasks_that_start_together_compile_once_and_later_ones_skip_numba(project):
    results = list(map(finish, [start(project) for _ in range(3)]))
    assert sorted(results) == [(111, False), (111, False), (111, True)]
    (project / "warm.py").write_text("import sys, main\nassert 'numba' not in sys.modules")
    assert finish(start(project, "warm.py")) == (111, False)


def test_a_change_to_anything_that_a_kernel_reaches_compiles_it_again(project):
    assert finish(start(project)) == (111, True)
    for old, new, expected in [
        ("\nSIZE", "\n# A comment changes nothing.\nSIZE", (111, False)),
        ("= 10,", "= 20,", (121, True)),
        ("[0, 100]", "[0, 200]", (211, True)),
        ("value + SIZE", "value - SIZE", (91, True)),
    ]:
        (project / "elsewhere" / "helpers.py").write_text(HELPERS.replace(old, new))
        assert finish(start(project)) == expected


def test_a_damaged_entry_is_compiled_again(project):
    finish(start(project))
    path = cached(project)
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        assert finish(start(project)) == (111, True)
    path.unlink()
    path.mkdir()  # neither readable nor replaceable, even by root
    assert finish(start(project)) == (111, True)


def test_a_cache_that_cannot_be_written_is_still_read(project):
    finish(start(project))
    refuse_writes = (
        "import sys\n"
        "def refuse(event, details):\n"
        "    writes = event == 'os.mkdir' or event == 'open' and details[2] & 3\n"
        "    if writes: raise PermissionError(30, 'Read-only file system')\n"
        "sys.addaudithook(refuse)\n"
        "import main\n"
    )
    (project / "read_only.py").write_text(refuse_writes)
    assert finish(start(project, "read_only.py")) == (111, False)
    cached(project).unlink()
    assert finish(start(project, "read_only.py")) == (111, True)


def test_another_processor_gets_its_own_entry(project):
    finish(start(project))
    (project / "other.py").write_text(
        "from hebspace_cli.runtime.kernels import linking\n"
        "triple = linking.processor()[0]\n"
        "linking.processor = lambda: (triple, '', '')\n"
        "import main\n"
    )
    assert finish(start(project, "other.py")) == (111, True)
    assert finish(start(project)) == (111, False)


def test_what_the_install_built_needs_no_cache(project, monkeypatch):
    finish(start(project))
    (project / "cache" / "kernels").rename(project / "hebspace_kernels")
    assert finish(start(project)) == (111, False)
    assert not any((project / "cache").iterdir())
    (project / "elsewhere" / "helpers.py").write_text(HELPERS.replace("= 10,", "= 20,"))
    assert finish(start(project)) == (121, True)
    (project / "elsewhere" / "helpers.py").write_text(HELPERS)
    monkeypatch.setenv("HEBSPACE_PREBUILT", "0")
    assert finish(start(project)) == (111, True)


def test_after_compile_no_run_compiles(hebspace, tmp_path):
    """This is quick unless a kernel has changed since the install."""
    environment = os.environ | {"HEBSPACE_CACHE": str(tmp_path)}
    assert str(tmp_path) in hebspace("compile", env=environment).stderr
    compiled = set(tmp_path.glob("kernels/*"))
    corpus = ROOT / "examples" / "corpus.jsonl"
    for arguments in (["fix", corpus, "--tidy"], ["fix", corpus, "--diff"], ["scan", corpus]):
        assert "Compiling" not in hebspace(*arguments, env=environment).stderr
    library = "from hebspace_cli import Fixer; Fixer().fix('שלוםעולם,מה')"
    subprocess.run([sys.executable, "-c", library], env=environment, check=True)
    assert set(tmp_path.glob("kernels/*")) == compiled

    installed = find_spec("hebspace_kernels")
    for folder in installed.submodule_search_locations if installed else ():
        compiled.update(Path(folder).iterdir())
    sources = (p for p in (ROOT / "hebspace_cli").rglob("*.py") if "training" not in p.parts)
    kernels = {name for p in sources for name in re.findall(r"@kernel\ndef _?(\w+)", p.read_text())}
    assert kernels <= {path.name.partition("-")[0] for path in compiled}


def test_the_garbage_collector_may_free_what_compiling_made(project):
    """An error that Numba catches can keep its callers' frames in a cycle, freed in any order."""
    (project / "collected.py").write_text(
        "import gc, sys\n"
        "from hebspace_cli.runtime.kernels import compiling\n"
        "real = compiling.target_machine\n"
        "def in_a_cycle():\n"
        "    cycle = [sys._getframe(1)]\n"
        "    cycle.append(cycle)\n"
        "    return real()\n"
        "compiling.target_machine = in_a_cycle\n"
        "gc.disable()\n"
        "import main\n"
        "gc.collect()\n"
    )
    assert finish(start(project, "collected.py")) == (111, True)
