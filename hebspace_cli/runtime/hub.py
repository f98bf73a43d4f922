"""Finding a model by name. One from the hub is exported once, and then needs no torch."""

import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path

from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.runtime.folder import BUNDLED, MANIFEST, ModelFolder, open_folder
from hebspace_cli.runtime.machine import cache_dir

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
PAPER_MODEL = "dicta-il/dictabert-char-spacefix"
PAPER_THRESHOLD = 0.9
# The paper chose its threshold on text with 150 times as many missing spaces as a crawl.
UNCALIBRATED_THRESHOLD = 0.98

# What a model is for, and the option that takes it.
SPACES, NER, JUDGE = "spaces", "ner", "judge"
OPTIONS = {SPACES: "--model", NER: "--ner-model", JUDGE: "--judge"}
# The layout of a folder of kind "hub". Raising it exports cached models again.
LAYOUT = 1

Export = Callable[[str, Path, str], object]  # writes a named model to a new folder, for a task

log = logging.getLogger(__name__)


def is_hub_id(name: str) -> bool:
    return HUB_ID.fullmatch(name) is not None and not Path(name).exists()


def find_model(name: str | Path | None, task: str, export: Export) -> ModelFolder:
    """The bundled model, a folder that hebspace wrote, or a hub id or Transformers folder."""
    if name is None or (name == BUNDLED and is_hub_id(BUNDLED)):
        folder = open_folder(None)
    elif (Path(name) / MANIFEST).is_file():
        folder = open_folder(name)
    else:
        folder = _exported(str(name), task, export)
    if (made_for := folder.settings.get("task", SPACES)) != task:
        if made_for not in OPTIONS:
            raise HebspaceError(f"{name}: exported by a newer hebspace; upgrade hebspace")
        raise HebspaceError(f"{name}: made for another job; give it as {OPTIONS[made_for]}")
    if folder.kind == "hub" and folder.settings.get("layout") != LAYOUT:
        raise HebspaceError(f"{name}: exported by another version of hebspace; export it again")
    return folder


def prepare_export(name: str) -> None:
    """Refuse what cannot be exported, before the wait for torch."""
    if not is_hub_id(name) and not (Path(name) / "config.json").is_file():
        raise HebspaceError(
            f"{name}: not a model; give a hub id, or a folder that holds config.json"
        )
    require_extra("train", "torch", "transformers", "onnx", "onnxscript")


def _exported(name: str, task: str, export: Export) -> ModelFolder:
    cached = cache_dir() / "models" / _cache_key(name, task)
    if not (cached / MANIFEST).is_file():
        prepare_export(name)
        log.info("Exporting %s to ONNX in %s. This happens once.", name, cached)
        export(name, cached, task)
    return open_folder(cached)


def _cache_key(name: str, task: str) -> str:
    """A hub id stays as it was first downloaded. A folder is exported again when it changes."""
    identity: list[object] = [LAYOUT, task, name]
    if (source := Path(name).resolve()).is_dir():
        files = sorted(path for path in source.iterdir() if path.is_file())
        stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        identity[-1] = stamps
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    return f"{source.name}-{digest}"
