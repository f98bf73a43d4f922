"""The share of `hebspace fix`'s CPU time for which its first process holds the GIL.

    python benchmarks/gil.py corpus.jsonl [--workers 2,8]

Its inverse is about how many cores one input can keep busy. Each figure is the difference between
the corpus and four copies of it, so start-up is left out. Needs Linux, a C compiler, and a Python
whose libpython is a shared library. A sampler such as py-spy overstates it on a busy machine,
since it counts a holder that is waiting for a core.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPIES = 4
# Stands before Python's own functions, and adds up the CPU time that threads spend between them.
STOPWATCH = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
long released;
static __thread long since;
static long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}
void *PyEval_SaveThread(void) {
    static void *(*real)(void);
    if (!real) real = dlsym(RTLD_NEXT, "PyEval_SaveThread");
    since = now();
    return real();
}
void PyEval_RestoreThread(void *state) {
    static void (*real)(void *);
    if (!real) real = dlsym(RTLD_NEXT, "PyEval_RestoreThread");
    real(state);
    if (since) released += now() - since;
    since = 0;
}
"""


def run_fix(source: str, workers: str) -> None:
    """Prints the seconds under the GIL, and those of all processes."""
    from hebspace_cli.cli.main import cli

    cli(["fix", source, "-o", os.devnull, "--workers", workers], standalone_mode=False)
    released = ctypes.c_long.in_dll(ctypes.CDLL(None), "released").value / 1e9
    if not released:
        sys.exit("this Python does not call the stopwatch; use one with a shared libpython")
    own, children = time.process_time(), resource.getrusage(resource.RUSAGE_CHILDREN)
    print(own - released, own + children.ru_utime + children.ru_stime)


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        return run_fix(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--workers", default="2,8")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        library, larger = Path(scratch, "stopwatch.so"), Path(scratch, "larger.jsonl")
        compiler = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=STOPWATCH.encode(), check=True)
        larger.write_bytes(given.corpus.read_bytes() * COPIES)

        def seconds(source: Path, workers: str) -> list[float]:
            command = [sys.executable, __file__, "--child", source, workers]
            environment = os.environ | {"LD_PRELOAD": str(library)}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            return list(map(float, done.stdout.split()))

        print("| Workers | Under the GIL |\n|--:|--:|")
        for workers in given.workers.split(","):
            once, many = seconds(given.corpus, workers), seconds(larger, workers)
            print(f"| {workers} | {(many[0] - once[0]) / (many[1] - once[1]):.1%} |", flush=True)
    return None


if __name__ == "__main__":
    main()
