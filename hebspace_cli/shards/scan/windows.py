"""Drawing lines by seeking.

The files, end to end, are cut into stretches of equal size. From each, one window of a fixed
width is drawn, with the lines that start in it. A line has one start whatever its length, so each
has the same chance; taking the line under a random byte would favour the long ones.
"""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import IO, NamedTuple

import numpy as np

from hebspace_cli.shards.engine.steps import Job
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.files.names import is_url, is_web, split_codec
from hebspace_cli.shards.formats import diagnosis
from hebspace_cli.shards.formats.batches import MAX_RECORD_BYTES, Batch, Reading, Source
from hebspace_cli.shards.formats.jsonl.scan import extract_json
from hebspace_cli.shards.formats.line_source import LineSource
from hebspace_cli.shards.formats.lines import LINE_FEED, count_bytes
from hebspace_cli.shards.formats.plain_text import extract_text
from hebspace_cli.shards.scan.clusters import Draw, Drawn
from hebspace_cli.text.batch import BATCH_BYTES

SMALLEST_INPUT = 16 << 20  # below this, reading it all takes no time
FEWEST_WINDOWS_PER_STRETCH = 3  # below this, seeking saves nothing
HEAD_BYTES = 1 << 14
PILOT_WINDOWS, PILOT_LINES, PILOT_WIDTH = 1000, 500, 1 << 12
ROWS_PER_WINDOW = 2
REMOTE_WINDOWS, REMOTE_READ = 200, 1 << 18  # there, each read is a request


class Window(NamedTuple):
    start: int
    end: int
    cluster: int


def draw_windows(
    jobs: Sequence[Job], reading: Reading, rows_wanted: int, random: Random, numbered: bool
) -> Draw:
    """With `numbered`, the lines between windows are counted, so rows have their numbers."""
    jobs = [job for job in jobs if _is_plain(job, reading)]
    if sum(job.shard.size for job in jobs) < SMALLEST_INPUT:
        return Draw({})
    sizes = [job.shard.size for job in jobs]
    remote = any(is_url(job.shard.source) for job in jobs)
    rows = _estimate_rows(jobs, REMOTE_WINDOWS if remote else PILOT_WINDOWS, random)
    if (per_stretch := rows // rows_wanted) < FEWEST_WINDOWS_PER_STRETCH:
        return Draw({})
    stretches = REMOTE_WINDOWS if remote else rows_wanted // ROWS_PER_WINDOW
    width = max(1, sum(sizes) // (stretches * per_stretch))
    readers = {
        job: partial(_read, job, reading, windows, 1 / per_stretch, numbered)
        for job, windows in zip(jobs, place_windows(sizes, width, per_stretch, random), strict=True)
    }
    return Draw(dict(readers), 1 / per_stretch)


def place_windows(
    sizes: Sequence[int], width: int, per_stretch: int, random: Random
) -> list[list[Window]]:
    """For each file, its parts of the windows. Every byte has one chance in `per_stretch`."""
    windows: list[list[Window]] = [[] for _ in sizes]
    file = base = 0
    for cluster, stretch in enumerate(range(0, sum(sizes), width * per_stretch)):
        start = stretch + width * int(random.random() * per_stretch)
        end = start + width
        while file < len(sizes):
            part = max(start - base, 0), min(end - base, sizes[file])
            if part[0] < part[1]:
                windows[file].append(Window(*part, cluster))
            if end <= base + sizes[file]:
                break
            file, base = file + 1, base + sizes[file]
    return windows


def _is_plain(job: Job, reading: Reading) -> bool:
    name = job.shard.source
    return (
        job.shard.format in ("jsonl", "text", None)
        and reading.encoding == "utf-8"
        and not (job.is_pipe or split_codec(name)[1] or is_web(name))
    )


def _open(job: Job, buffer: int = HEAD_BYTES) -> IO[bytes]:
    if not is_url(job.shard.source):
        return io.BufferedReader(storage.open_input(job.shard.source), buffer)  # type: ignore[type-var]
    system, path = storage.remote(job.shard.source)
    return io.BufferedReader(system.open(path, "rb", cache_type="none"), max(buffer, REMOTE_READ))


def _source_of_head(job: Job, reading: Reading) -> Source:
    """Its first lines tell what it is, and what `fix` would refuse in them is refused."""
    with _open(job) as file:
        head = b""
        while not diagnosis.content(head) and (more := file.read(HEAD_BYTES + len(head))):
            head += more
        head += file.readline(MAX_RECORD_BYTES)
    source = LineSource(io.BytesIO(head), job.shard.input, reading)
    for _ in source.batches():
        pass
    return source


def _estimate_rows(jobs: Sequence[Job], windows: int, random: Random) -> int:
    """From windows that widen until they hold enough lines."""
    sizes, width = [job.shard.size for job in jobs], PILOT_WIDTH
    while True:
        per_stretch, lines = max(1, sum(sizes) // (windows * width)), 0
        for job, own in zip(jobs, place_windows(sizes, width, per_stretch, random), strict=True):
            if own:
                with suppress(Exception), _open(job) as file:  # it is named when it is read
                    lines += sum(_count_ends(file, window) for window in own)
        if lines >= PILOT_LINES or per_stretch == 1:
            return lines * per_stretch
        width *= 4


def _count_ends(file: IO[bytes], window: Window) -> int:
    """Of lines that are not empty."""
    file.seek(window.start)
    *lines, _ = file.read(window.end - window.start).split(b"\n")
    return len(lines) - lines.count(b"") - lines.count(b"\r")


def lines_in(file: IO[bytes], windows: Sequence[Window]) -> Iterator[tuple[int, int, bytes]]:
    """For each window in which lines start: its cluster, the first one's offset, and the lines."""
    for start, end, cluster in windows:
        # A line starts after each line feed, and at the top of the file.
        file.seek(max(start - 1, 0))
        before = file.read(end - start) if start else b"\n" + file.read(end - 1)
        if skipped := before.find(b"\n") + 1:
            last = file.readline(MAX_RECORD_BYTES)
            if len(last) == MAX_RECORD_BYTES:
                raise Unreadable(f"a line is longer than {MAX_RECORD_BYTES >> 20} MiB; split it")
            lines = before[skipped:] + last
            yield cluster, start + skipped - 1, lines if lines.endswith(b"\n") else lines + b"\n"


def _read(
    job: Job, reading: Reading, windows: Sequence[Window], chance: float, numbered: bool
) -> Generator[Batch, None, None]:
    job.source = source = _source_of_head(job, reading)
    is_json = source.fields[0] is not None
    extract = (
        partial(extract_json, fields=reading.fields, by=reading.by) if is_json else extract_text
    )
    first_row = 1  # among the drawn lines
    with _open(job) as file, _open(job, BATCH_BYTES) as whole:
        counter = _LineCounter(whole)
        for parts in _batched(lines_in(file, windows)):
            clusters, offsets, pieces = zip(*parts, strict=True)
            block = b"".join(pieces)
            starts = np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == LINE_FEED) + 1)
            bases = np.cumsum([0, *map(len, pieces)])
            owners = np.searchsorted(bases, starts[:-1], side="right") - 1
            if numbered:
                firsts = np.array([counter.line_at(offset) for offset in offsets])
                places = firsts[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)
            else:
                places = np.array(offsets)[owners] + starts[:-1] - bases[owners]
            drawn = chance, np.array(clusters)[owners], places
            yield Drawn(partial(extract, block), first_row, len(block), offsets[-1], *drawn)
            first_row += len(owners)


def _batched(parts: Iterator[tuple[int, int, bytes]]) -> Iterator[list[tuple[int, int, bytes]]]:
    batch, size = [], 0
    for part in parts:
        batch.append(part)
        size += len(part[2])
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _LineCounter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offset, self._line = file, 0, 1

    def line_at(self, offset: int) -> int:
        """Offsets must ascend."""
        while chunk := self._file.read(min(offset - self._offset, BATCH_BYTES)):
            self._offset += len(chunk)
            self._line += count_bytes(np.frombuffer(chunk, np.uint8), LINE_FEED)
        return self._line
