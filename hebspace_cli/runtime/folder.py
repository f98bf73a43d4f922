"""Model folders: a versioned manifest, and the files that it vouches for."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from isal import isal_zlib

from hebspace_cli.errors import HebspaceError

FORMAT = 1
MANIFEST = "model.json"
BUNDLED = "hebspace-web"
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    name: str
    kind: str  # "lexicon" for a char-BERT with lexicon evidence, "hub" for a plain one
    threshold: float
    settings: Mapping[str, Any]  # whatever else this kind of model needs
    checksums: Mapping[str, int]  # CRC-32 of each file

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model's behaviour could."""
        behaviour = [self.kind, self.threshold, self.settings, self.checksums]
        return f"{zlib.crc32(json.dumps(behaviour, sort_keys=True).encode()):08x}"

    def settings_as(self, kind: type[Settings]) -> Settings:
        try:
            return msgspec.convert(self.settings, kind)
        except msgspec.ValidationError as error:
            raise HebspaceError(
                f"{self.path / MANIFEST}: damaged ({error}); copy or install the model again"
            ) from None

    def file(self, name: str) -> Path:
        """The path of one of the model's files, checked so that damage cannot change results."""
        path = self.path / name
        if not path.is_file() or _checksum(path) != self.checksums.get(name):
            raise HebspaceError(f"{path}: missing or damaged; copy or install the model again")
        return path


def bundled_path() -> Path:
    package = Path(__file__).parent.parent
    in_wheel = package / "models" / BUNDLED
    return in_wheel if in_wheel.is_dir() else package.parent / "models" / BUNDLED


def open_folder(path: str | Path | None) -> ModelFolder:
    """Read a folder's manifest; `None` is the bundled model."""
    folder = bundled_path() if path is None else Path(path)
    manifest = folder / MANIFEST
    if not manifest.is_file():
        raise HebspaceError(f"{folder}: no {MANIFEST} here; give a folder that hebspace wrote")
    try:
        stored = json.loads(manifest.read_bytes())
        if stored["format"] > FORMAT:
            raise HebspaceError(f"{manifest}: written by a newer hebspace; upgrade hebspace")
        if not 0 <= stored["threshold"] <= 1:
            raise ValueError("its threshold is not between 0 and 1")
        return ModelFolder(
            folder,
            stored["name"],
            stored["kind"],
            float(stored["threshold"]),
            dict(stored["settings"]),
            dict(stored["checksums"]),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise HebspaceError(
            f"{manifest}: damaged ({error}); copy or install the model again"
        ) from None


def write_manifest(
    folder: Path,
    *,
    name: str,
    kind: str,
    threshold: float,
    settings: Mapping[str, Any],
    files: Iterable[str],
) -> ModelFolder:
    """Seal a folder whose `files` are already written."""
    manifest = {
        "format": FORMAT,
        "name": name,
        "kind": kind,
        "threshold": threshold,
        "settings": settings,
        "checksums": {file: _checksum(folder / file) for file in sorted(files)},
    }
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
    return open_folder(folder)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = isal_zlib.crc32(block, checksum)
    return checksum
