"""Run `FixSpaces` on a local Ray cluster, kill workers, and check that a rerun gives the corpus.

    pip install ray
    python benchmarks/ray_cluster.py corpus.jsonl [--cold]

The corpus is JSONL with a `text` field. One task's worker is killed once, and the executor retries
it. Another's is killed at every try, so that only the rerun finishes it. Exits with status 1 unless
every text is then what `fix_many` gives. The cluster listens on loopback alone.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

TASKS, WORKERS = 4, 2
KILLED_ONCE, KILLED_ALWAYS = 2, 3


def start_cluster(folder: Path) -> None:
    os.environ |= {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray to loopback
    }
    import ray
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, this server asks which cloud it is in.
    Node.start_api_server = lambda node, **_: setattr(node, "_webui_url", "")
    ray.init(
        "local",
        num_cpus=WORKERS,
        num_gpus=0,
        resources={"TPU": 0},
        include_dashboard=False,
        object_store_memory=100 << 20,
        log_to_driver=False,
        _temp_dir=str(folder / "ray"),
    )


def watch(documents, rank: int, _world_size: int, *, folder: Path, kills: bool, halfway: int):
    """A step after `FixSpaces`, so that the writer has half a file when its worker dies."""
    for count, document in enumerate(documents):
        killed = folder / f"killed-{rank}"
        due = rank == KILLED_ALWAYS or (rank == KILLED_ONCE and not killed.exists())
        if kills and due and count == halfway:
            with killed.open("a") as marks:
                marks.write(".")
            os.kill(os.getppid(), signal.SIGKILL)  # Ray's worker, which runs each task in a child
            os.kill(os.getpid(), signal.SIGKILL)
        yield document
    report = f"{time.process_time():.1f} CPU-seconds, compiled: {'numba' in sys.modules}"
    (folder / f"finished-{rank}").write_text(report)


def run(folder: Path, *, kills: bool, halfway: int) -> list[int]:
    """Returns the tasks that are left."""
    from datatrove.executor import RayPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    from hebspace_cli.shards.datatrove_step import FixSpaces

    steps = [
        JsonlReader(str(folder / "in")),
        FixSpaces(),
        partial(watch, folder=folder, kills=kills, halfway=halfway),
        JsonlWriter(str(folder / "out"), compression=None),
    ]
    logs = str(folder / "logs")
    executor = RayPipelineExecutor(steps, TASKS, WORKERS, logging_dir=logs, mem_per_cpu_gb=0.5)
    executor.run()
    return executor.get_incomplete_ranks()


def texts_of(path: Path) -> list[str]:
    with path.open("rb") as lines:
        return [text for line in lines if (text := json.loads(line)["text"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--cold", action="store_true", help="start with no compiled kernels")
    given = parser.parse_args()
    texts = texts_of(given.corpus)
    shards = [texts[rank::TASKS] for rank in range(TASKS)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "in").mkdir()
        for rank, shard in enumerate(shards):
            lines = (json.dumps({"text": text}) + "\n" for text in shard)
            (folder / f"in/{rank}.jsonl").write_text("".join(lines))
        if given.cold:
            os.environ["HEBSPACE_CACHE"] = str(folder / "cache")
        start_cluster(folder)
        left = [run(folder, kills=kills, halfway=len(shards[-1]) // 2) for kills in (True, False)]
        sys.modules["ray"].shutdown()

        from hebspace_cli import Fixer

        expected = list(map(Fixer().fix_many, shards))
        same = list(map(texts_of, sorted((folder / "out").iterdir()))) == expected != shards
        for rank in range(TASKS):
            deaths = sum(path.stat().st_size for path in folder.glob(f"killed-{rank}"))
            print(
                f"Task {rank}: killed {deaths} times; {(folder / f'finished-{rank}').read_text()}"
            )
    print(f"Tasks left after the first run: {left[0]}; after the rerun: {left[1]}.")
    print(f"The {len(texts):,} texts are {'the same as' if same else 'NOT those of'} fix_many's.")
    sys.exit(not same or left != [[KILLED_ALWAYS], []])


if __name__ == "__main__":
    main()
