"""Which of a folder's files are shards."""

import logging
from collections.abc import Collection, Iterator

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.saved_datasets import find_saved
from hebspace_cli.shards.files.storage import is_hidden
from hebspace_cli.shards.formats.registry import BY_EXTENSION, FORMATS, extension_of, format_of

log = logging.getLogger(__name__)


def choose_shards(
    folder: str, names: Collection[str], format: str | None
) -> tuple[list[str], list[str]]:
    """The shards, and the side files of the saved data sets among them."""
    usable = {name for name in names if not is_hidden(name) and not _is_note(name)}
    saved = find_saved(folder, usable)
    extensions = {name: extension_of(name) for name in usable - saved.side_files - saved.unused}
    tried: list[str] = []
    for wanted in _choices(format):
        if shards := [name for name, extension in extensions.items() if extension in wanted]:
            break
        tried += filter(None, wanted)
    else:
        raise HebspaceError(
            f"{folder}: no {', '.join(dict.fromkeys(tried))} file here; "
            "name other files with a glob, or pass --format document for Markdown and HTML"
        )
    side_files = sorted(saved.side_files) if saved.data & set(shards) else []
    _report(folder, sorted(set(names).difference(shards, side_files)))
    return shards, side_files


def _is_note(name: str) -> bool:
    """Spark and Hive mark their own, such as `_temporary/`. `_src=web/` is a partition."""
    return any(part.startswith("_") and "=" not in part for part in name.split("/"))


def _choices(format: str | None) -> Iterator[list[str]]:
    """Lists of extensions. The first that some file has decides."""

    def extensions(in_folders: str) -> list[str]:
        return [e for e, name in BY_EXTENSION.items() if FORMATS[name].in_folders == in_folders]

    if format is None:
        yield extensions("always")
        yield extensions("alone")
    elif FORMATS[format].in_folders == "always":
        yield [*extensions("always"), ""]
    elif format == "document":
        yield [*FORMATS[format].extensions, ".txt", ""]
    else:
        yield list(FORMATS[format].extensions)
        yield [""] if FORMATS[format].binary else [".csv", ".tsv", ".txt", ""]


def _report(folder: str, left_out: list[str]) -> None:
    data = [name for name in left_out if format_of(name) not in (None, "document")]
    others = sorted({name for name in left_out if not is_hidden(name)}.difference(data))
    # Names come from the corpus, so they are quoted: one may hold an escape code.
    if data:
        log.warning(
            "%r: data files left out: %d, such as %r; --format or a glob takes them",
            *(folder, len(data), data[0]),
        )
    if others:
        log.info("%r: not shards, so left out: %d, such as %r", folder, len(others), others[0])
