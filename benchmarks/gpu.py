"""Everything that needs a card, in one run meant to take under ten minutes.

    pip install ".[gpu,test]"    # torch must be a CUDA build
    python benchmarks/gpu.py [--data LABELLED.jsonl] [--corpus CORPUS.jsonl] [--judge MODEL]

It needs no network: the models have real shapes and random weights, on which speed does not depend,
and the text is made from the bundled sentences. A step that fails does not stop the others.
`--rehearse` runs the same steps on the CPU with tiny sizes, and its figures mean nothing.
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path

from hebspace_cli.evaluation.encoders.sources import REGISTRY
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.runtime.machine import usable_cores
from hebspace_cli.runtime.session import require_gpu
from hebspace_cli.spacing.hub.judge.fitting import SENTENCES

HERE = Path(__file__).resolve().parent
CLEAN = SENTENCES.read_text(encoding="utf-8").splitlines()
RECIPE = "folds = 2\nword_width = 8\nfirst_pass_rounds = 1\nbert_rounds = 1\nbert_width = 24\n"
GLUED_SHARE = 0.01  # of a crawl's sentences, roughly


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)


def hebspace(command: str, *arguments: object) -> None:
    python("-m", "hebspace_cli", *command.split(), *arguments)


def write_rows(path: str, rows: Iterable[dict]) -> None:
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    Path(path).write_text("".join(lines), encoding="utf-8")


def make_inputs(given: argparse.Namespace) -> None:
    rng, tiny = random.Random(0), given.rehearse
    for name, share, count in (("dense", 1, 2000), ("crawl", GLUED_SHARE, 2000), ("few", 1, 200)):
        pairs = corrupt_all(rng.choices(CLEAN, k=count // (10 if tiny else 1)), share=share)
        write_rows(f"{name}.jsonl", ({"input": p.input, "output": p.output} for p in pairs))
    sentences = [pair.input for pair in corrupt_all(CLEAN * 50, share=GLUED_SHARE)]
    documents = range(2000 if tiny else 200_000) if not given.corpus else ()
    write_rows("corpus.jsonl", ({"text": " ".join(rng.sample(sentences, 20))} for _ in documents))
    words = " ".join(CLEAN).split()
    lines = (" ".join(rng.choices(words, k=12)) + "\n" * (1 + (n % 20 == 0)) for n in range(3000))
    Path("text.txt").write_text("".join(lines), encoding="utf-8")
    Path("recipe.toml").write_text(RECIPE)
    Path("tasks/smcd").mkdir(parents=True)
    for name in re.findall(r"^smcd/\S+", REGISTRY.read_text(), re.MULTILINE):
        with Path("tasks", name).open("w", encoding="utf-8", newline="") as file:
            rows = [(sentence, n % 3) for n, sentence in enumerate(rng.sample(CLEAN, 48))]
            csv.writer(file, delimiter="\t").writerows([("comment", "label"), *rows])
    python(HERE / "make_bert_base.py", "bert-base", *["--tiny"] * tiny)


def tests(given: argparse.Namespace) -> None:
    python("-m", "pytest", "-q", HERE.parent / "tests/hub/test_hub_gpu.py")


def agreement(given: argparse.Namespace) -> None:
    python(HERE / "hub_agreement.py", "bert-base", "few.jsonl", given.device)


def bench(given: argparse.Namespace) -> None:
    data = [f"--data={path}" for path in given.data or ("dense.jsonl", "crawl.jsonl")]
    command = "bench --model bert-base --baseline pipeline --baseline torch"
    if given.rehearse:
        hebspace(f"{command} --limit 20", *data)
    else:
        hebspace(f"{command} --gpu --limit 2000 --repeat-to 2000", *data)


def pretrain(given: argparse.Namespace) -> None:
    options = f"--size {'small' if given.rehearse else 'base'} --steps 4 --batch-size 8"
    for form in ("char", "bpe"):
        hebspace(f"pretrain text.txt -o {form} --form {form} --max-length 128 {options}")


def judge(given: argparse.Namespace) -> None:
    model, data = given.judge or "bpe", (given.data or ["dense.jsonl"])[0]
    limit, calls = (20, 2) if given.rehearse else (2000, 100)
    gpu = "" if given.rehearse else "--gpu --repeat-to 2000"
    # With no --model, `bench --gpu` would download the paper's.
    command = f"bench --model hebspace-web --baseline none --limit {limit} {gpu}"
    hebspace(command, "--judge", model, "--data", data)
    python(
        HERE / "judge.py",
        "--judge",
        model,
        "--speed",
        data,
        "--calls",
        calls,
        "--device",
        given.device,
    )


def train(given: argparse.Namespace) -> None:
    hebspace("train text.txt -o bundled-kind --recipe recipe.toml")


def train_base(given: argparse.Namespace) -> None:
    hebspace("train text.txt -o spaces --base char --examples 64")


def eval_encoder(given: argparse.Namespace) -> None:
    one_cell = "--batch-size 16 --learning-rate 1e-5 --epochs 1 --max-length 64"
    hebspace(f"eval-encoder bpe --data tasks --task smcd {one_cell}")


def llm_train(given: argparse.Namespace) -> None:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("bpe")
    tokenizer.eos_token = tokenizer.sep_token
    sizes = {"n_embd": 64, "n_layer": 2, "n_head": 2, "eos_token_id": tokenizer.eos_token_id}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), bos_token_id=None, **sizes)
    transformers.GPT2LMHeadModel(config).save_pretrained("decoder")
    tokenizer.save_pretrained("decoder")
    hebspace("llm train text.txt -o tuned --base decoder --lora --sentences 32 --batch-size 8")


def scaling(given: argparse.Namespace) -> None:
    corpus, cores = given.corpus or Path("corpus.jsonl"), usable_cores()
    hebspace("fix few.jsonl --field input -o warm.jsonl")  # compiles, if need be
    rates = {}
    for workers in sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)}):
        start = time.perf_counter()
        hebspace(f"fix --workers {workers} -o fixed.jsonl", corpus)
        rates[workers] = corpus.stat().st_size / 1e6 / (time.perf_counter() - start)
        Path("fixed.jsonl").unlink()
    print("| Workers | MB/s | Times one |\n|--:|--:|--:|")
    for workers, rate in rates.items():
        print(f"| {workers} | {rate:.0f} | {rate / rates[1]:.1f} |")


STEPS: list[Callable[[argparse.Namespace], None]] = [
    *(make_inputs, tests, agreement, bench, pretrain, judge),
    *(train, train_base, eval_encoder, llm_train, scaling),
]


def main() -> None:
    def existing(name: str) -> Path:
        return Path(name).resolve(strict=True)

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=existing, action="append", help="for bench; repeats")
    parser.add_argument("--corpus", type=existing, help="JSONL, for the scaling of fix")
    parser.add_argument("--judge", help="a hub id or an absolute path, in place of the stand-in")
    parser.add_argument("--skip", action="append", default=[], choices=[s.__name__ for s in STEPS])
    parser.add_argument("--rehearse", action="store_true")
    given = parser.parse_args()
    given.device = "cpu" if given.rehearse else "cuda"
    if not given.rehearse:
        import torch

        print(require_gpu(0))
        if not torch.cuda.is_available():
            sys.exit("This build of torch has no CUDA; install one that has.")
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HEBSPACE_CACHE"] = folder  # the stand-ins' exports are gigabytes
        for step in (step for step in STEPS if step.__name__ not in given.skip):
            print(f"\n== {step.__name__} ==", flush=True)
            start, outcome = time.perf_counter(), "ok"
            try:
                step(given)
            except (subprocess.SubprocessError, OSError) as error:
                outcome = f"FAILED: {error}"
            outcomes[step.__name__] = time.perf_counter() - start, outcome
    print("\n| Step | Seconds | Outcome |\n|---|--:|---|")
    for name, (seconds, outcome) in outcomes.items():
        print(f"| {name} | {seconds:.0f} | {outcome} |")
    sys.exit(any(outcome != "ok" for _, outcome in outcomes.values()))


if __name__ == "__main__":
    main()
