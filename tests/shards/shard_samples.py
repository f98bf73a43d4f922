"""Sample rows, and ways to run `hebspace fix`, shared by the tests of shards."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys

from click.testing import CliRunner

from hebspace_cli.cli.main import cli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GLUED = "הם הגיעו.הלילה אל העיר"
SPACED = "הם הגיעו. הלילה אל העיר"
GLUED_WORDS = "הילדים הלכו לביתהספר בבוקר"
SPACED_WORDS = "הילדים הלכו לבית הספר בבוקר"
CLEAN = "הרכבת יצאה מן התחנה בשעה שמונה"
CODECS = {".gz": gzip, ".zst": zstd, ".bz2": bz2, ".xz": lzma}
COMMAND = [sys.executable, "-m", "hebspace_cli", "fix"]
PATIENCE = 600  # seconds; only a hang takes this long


def line(text=GLUED, **others):
    return json.dumps({**others, "text": text}, ensure_ascii=False).encode() + b"\n"


def spaced(data):
    """What `fix` makes of data that holds the glued samples."""
    for before, after in ((GLUED, SPACED), (GLUED_WORDS, SPACED_WORDS)):
        data = data.replace(before.encode(), after.encode())
    return data


def corpus(rows, tag=0):
    texts = (GLUED, CLEAN, GLUED_WORDS)
    return b"".join(line(texts[row % 3], id=f"{tag}-{row}") for row in range(rows))


def write(path, data):
    """Write `data`, compressed if the name says so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(CODECS[path.suffix].compress(data) if path.suffix in CODECS else data)
    return path


def read(path):
    data = path.read_bytes()
    return CODECS[path.suffix].decompress(data) if path.suffix in CODECS else data


def read_log(path):
    return [json.loads(entry) for entry in read(path).splitlines()]


def tree(folder):
    """Every file under a folder, hidden ones too."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def fix(*arguments, ok=True):
    """Run the command in this process, which spares its start-up, and return standard error."""
    result = CliRunner().invoke(cli, ["fix", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.stderr
    return result.stderr


def fixed(folder, data, *options, name="in.jsonl"):
    """The output for a file that holds `data`."""
    fix(write(folder / name, data), "-o", folder / f"out-{name}", *options)
    return read(folder / f"out-{name}")


def refusal(folder, *arguments):
    """The one line of an error that leaves `folder` as it was."""
    before = tree(folder)
    message = fix(*arguments, ok=False)
    assert len(message.splitlines()) == 1, message
    assert tree(folder) == before
    return message


def start(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)
