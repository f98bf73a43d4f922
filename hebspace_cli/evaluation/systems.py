"""The systems that `bench` compares, each loaded only when its turn comes."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hebspace_cli.edits import Edit
from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.evaluation import dictionaries
from hebspace_cli.fixer import Fixer
from hebspace_cli.gold.calibrate import graded_edits
from hebspace_cli.gold.pairs import insertions
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.hub import PAPER_THRESHOLD, resolve_model
from hebspace_cli.runtime.network import open_network

Find = Callable[[Sequence[str]], list[list[Edit]]]

DICTIONARIES = {
    "wordninja": dictionaries.wordninja_fixer,
    "symspellpy": dictionaries.symspellpy_fixer,
}
TORCH_NAMES = {"pipeline": "pipeline", "torch": "batched torch"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class System:
    name: str
    device: str
    load: Callable[[], Find]
    load_for_sweep: Callable[[], Find] | None = None
    against: str | None = None  # the system that its speed is given as a multiple of


def installed_baselines(*, gpu: bool) -> list[str]:
    needs = {**dictionaries.NEEDS, "pipeline": ("torch", "transformers")}
    if gpu:
        needs["torch"] = needs["pipeline"]
    return [name for name, modules in needs.items() if all(map(find_spec, modules))]


def choose_systems(
    template: Fixer, models: Sequence[str], baselines: Collection[str], *, both_modes: bool = False
) -> list[System]:
    """The bundled model, then each of `models` with its baselines, then the dictionaries.

    `both_modes` runs each hub model with the defaults and raw, whatever `template` says.
    """
    folders = {model: resolve_model(model) for model in models}
    if template.raw and not any(folder.kind == "hub" for folder in folders.values()):
        raise HebspaceError("--raw runs a hub model on its own; name one with --model")
    systems = [_hebspace("bundled", replace(template, raw=False))]
    short = [Path(model).name for model in folders]
    labels = short if all(short) and len(set(short)) == len(short) else list(folders)
    for label, (model, folder) in zip(labels, folders.items(), strict=True):
        if folder.kind != "hub":
            systems.append(_hebspace(label, replace(template, model=model, raw=False)))
            continue
        device = template.device
        if device == "auto":
            device = open_network(folder, device, template.threads).device
        fixer = replace(template, model=model, device=device)
        peers = list(_torch_baselines(label, folder, fixer, baselines))
        against = next((peer.name for peer in peers if peer.against is None), None)
        for raw in (False, True) if both_modes else (template.raw,):
            name = f"{label} --raw" if raw else label
            mode = (
                replace(fixer, raw=True, keep=(), ner_model=None)
                if raw
                else replace(fixer, raw=False)
            )
            systems.append(replace(_hebspace(name, mode), against=against))
        systems += peers
    for name in filter(baselines.__contains__, DICTIONARIES):
        require_extra("bench", *dictionaries.NEEDS[name])
        systems.append(System(name, "cpu", partial(_load_dictionary, name)))
    return systems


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
    fix = DICTIONARIES[name]()
    return lambda texts: [
        [Edit(offset, 1.0, "model") for offset in insertions(text, fix(text)) or ()]
        for text in texts
    ]


def _torch_baselines(
    label: str, folder: ModelFolder, fixer: Fixer, baselines: Collection[str]
) -> Iterator[System]:
    kinds = list(filter(baselines.__contains__, TORCH_NAMES))
    if not kinds:
        return
    model = str(fixer.model)
    # An exported folder has no torch weights, but remembers a hub id.
    exported = Path(model).is_dir() and not (Path(model) / "config.json").is_file()
    source = folder.name if exported else model
    if exported and "/" not in source:
        log.warning("%s has no torch weights, so its torch baselines are left out.", model)
        return
    require_extra("train", "torch", "transformers")
    import torch

    from hebspace_cli.evaluation import torch_baselines

    device = _device_label(fixer.device)
    if device != "cpu" and not torch.cuda.is_available():
        log.warning("This build of torch has no CUDA, so the torch baselines are left out.")
        return
    torch.set_num_threads(fixer.threads)
    threshold = PAPER_THRESHOLD if fixer.threshold is None else fixer.threshold
    scorers = {"pipeline": torch_baselines.pipeline_scorer, "torch": torch_baselines.batched_scorer}

    def load(kind: str) -> Find:
        scorer = scorers[kind](source, device)
        return partial(torch_baselines.find_edits, scorer, threshold=threshold)

    names = [f"{label}, {TORCH_NAMES[kind]}" for kind in kinds]
    for kind, name in zip(kinds, names, strict=True):
        yield System(
            name, device, partial(load, kind), against=names[0] if name != names[0] else None
        )
