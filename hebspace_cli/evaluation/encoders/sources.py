"""Finding the benchmarks' files, and downloading them once."""

from pathlib import Path

import pooch

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime.machine import cache_dir

REGISTRY = Path(__file__).with_name("registry.txt")


def locate(task: str, data: Path | None) -> list[Path]:
    """A task's train, dev and test files: under `data`, or else downloaded to the cache."""
    cache = pooch.create(cache_dir() / "encoder-benchmarks", base_url="")
    cache.load_registry(REGISTRY)
    names = [name for name in cache.registry if name.startswith(f"{task}/")]
    if data and (missing := [name for name in names if not (data / name).is_file()]):
        raise HebspaceError(f"{data / missing[0]}: no such file; check --data, or leave it out")
    return [data / name if data else _download(cache, name) for name in names]


def _download(cache: pooch.Pooch, name: str) -> Path:
    try:
        return Path(cache.fetch(name))
    except (OSError, ValueError) as error:
        cause = first_line(error) if isinstance(error, OSError) else "wrong checksum"
        raise HebspaceError(
            f"{cache.get_url(name)}: cannot download it ({cause}); "
            f"save it as DIR/{name} and give --data DIR"
        ) from None
