import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "hebspace_cli"]

# Child processes test this checkout, whatever is installed.
os.environ["PYTHONPATH"] = str(ROOT)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the workers already fill the cores


def pytest_collection_finish():
    # Trainer collects garbage for each run, and would walk all of torch's modules every time.
    gc.freeze()


def run_hebspace(*arguments, stdin=b"", ok=True, **options):
    """Run the real command. `stdout` is bytes, since it is data; `stderr` is text."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, **options
    )
    done.stderr = done.stderr.decode()
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def hebspace():
    return run_hebspace
