"""The systems that `bench` compares, each loaded only when its turn comes."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hebspace_cli.edits import Edit
from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.evaluation.bench.dictionaries import SPLITTERS
from hebspace_cli.fixer import Fixer, resolve_model
from hebspace_cli.gold.calibrate import graded_edits
from hebspace_cli.gold.pairs import insertions
from hebspace_cli.runtime import hub, session
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.runtime.folder import ModelFolder

Find = Callable[[Sequence[str]], list[list[Edit]]]

TORCH_NAMES = {"pipeline": "pipeline", "torch": "batched torch"}
# What the paper's system has none of.
RAW: dict[str, Any] = {"raw": True, "tidy": False, "ner_model": None, "judge": None}
RAW |= {"keep": (), "skip_rules": (), "protect": ()}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class System:
    name: str
    device: str
    load: Callable[[], Find]
    load_for_sweep: Callable[[], Find] | None = None
    against: str | None = None  # the system that its speed is given as a multiple of


def installed_baselines(*, gpu: bool) -> list[str]:
    needs = {name: (name, "wordfreq") for name in SPLITTERS}
    needs |= {name: ("torch", "transformers") for name in TORCH_NAMES if gpu or name == "pipeline"}
    return [name for name, modules in needs.items() if all(map(find_spec, modules))]


def working_gpu(device: str) -> str:
    index = gpu_index(device) or 0
    session.require_gpu(index)
    return f"cuda:{index}"


def paper_model() -> list[str]:
    """The paper's model, if it can be had."""
    try:
        resolve_model(hub.PAPER_MODEL)
    except HebspaceError as error:
        log.warning("The paper's model is left out: %s", error)
        return []
    return [hub.PAPER_MODEL]


def choose_systems(
    template: Fixer, models: Sequence[str], baselines: Collection[str], *, both_modes: bool = False
) -> list[System]:
    """The bundled model, then each of `models` with its baselines, then the dictionaries.

    `both_modes` runs each hub model with the defaults and raw, whatever `template` says.
    """
    folders = {model: resolve_model(model) for model in models}
    if template.raw and not any(folder.kind == "hub" for folder in folders.values()):
        raise HebspaceError("--raw runs a hub model on its own; name one with --model")
    systems = _judged_and_not("bundled", template)
    short = [Path(model).name for model in folders]
    labels = short if all(short) and len(set(short)) == len(short) else list(folders)
    for label, (model, folder) in zip(labels, folders.items(), strict=True):
        if folder.kind != "hub":
            systems += _judged_and_not(label, replace(template, model=model))
            continue
        fixer = replace(template, model=model)
        fixer = replace(fixer, device=_device_of(replace(fixer, **RAW)))
        peers = _torch_baselines(label, folder, fixer, baselines)
        ours = _judged_and_not(label, fixer) if both_modes or not fixer.raw else []
        if both_modes or fixer.raw:
            ours.append(_hebspace(f"{label} --raw", replace(fixer, **RAW)))
        first = peers[0].name if peers else None
        systems += [replace(s, against=None if s.name == first else first) for s in ours + peers]
    for name in filter(baselines.__contains__, SPLITTERS):
        require_extra("bench", name, "wordfreq")
        systems.append(System(name, "cpu", partial(_load_dictionary, name)))
    return systems


def _judged_and_not(name: str, fixer: Fixer) -> list[System]:
    fixer = replace(fixer, raw=False)
    systems = [_hebspace(name, replace(fixer, judge=None))]
    if fixer.judge:
        judged = _hebspace(f"{name} + judge", fixer)
        systems.append(replace(judged, device=_device_label(_device_of(fixer))))
    return systems


def _device_of(fixer: Fixer) -> str:
    return replace(fixer).load().scorer.device if fixer.device == "auto" else fixer.device


def _hebspace(name: str, fixer: Fixer) -> System:
    def load(find: Callable[..., list[list[Edit]]]) -> Find:
        loaded = replace(fixer)  # a copy, so that the model is freed after its turn
        loaded.load()
        return partial(find, loaded)

    device = _device_label(fixer.device)
    return System(name, device, partial(load, Fixer.edits_many), partial(load, graded_edits))


def _device_label(device: str) -> str:
    index = gpu_index(device)
    return "cpu" if index is None else f"cuda:{index}"


def _load_dictionary(name: str) -> Find:
    fix = SPLITTERS[name]()
    return lambda texts: [
        [Edit(offset, 1.0, "model") for offset in insertions(text, fix(text)) or ()]
        for text in texts
    ]


def _torch_baselines(
    label: str, folder: ModelFolder, fixer: Fixer, baselines: Collection[str]
) -> list[System]:
    kinds = list(filter(baselines.__contains__, TORCH_NAMES))
    if not kinds:
        return []
    model = str(fixer.model)
    # An exported folder has no torch weights, but remembers a hub id.
    exported = Path(model).is_dir() and not (Path(model) / "config.json").is_file()
    source = folder.name if exported else model
    if exported and "/" not in source:
        log.warning("%s has no torch weights, so its torch baselines are left out.", model)
        return []
    require_extra("train", "torch", "transformers")
    import torch

    from hebspace_cli.evaluation.bench import torch_baselines

    device = _device_label(fixer.device)
    if device != "cpu" and not torch.cuda.is_available():
        log.warning("This build of torch has no CUDA, so the torch baselines are left out.")
        return []
    torch.set_num_threads(fixer.threads)
    threshold = hub.PAPER_THRESHOLD if fixer.threshold is None else fixer.threshold
    scorers = {"pipeline": torch_baselines.pipeline_scorer, "torch": torch_baselines.batched_scorer}

    def load(kind: str) -> Find:
        scorer = scorers[kind](source, device)
        return partial(torch_baselines.find_edits, scorer, threshold=threshold)

    return [System(f"{label}, {TORCH_NAMES[kind]}", device, partial(load, kind)) for kind in kinds]
