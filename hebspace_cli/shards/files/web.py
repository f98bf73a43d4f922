"""Reading over HTTP, whether or not the server can send parts of a file."""

import io
from typing import IO, Any

import fsspec

SILENCE_SECONDS = 300


def web_system(url: str) -> Any:
    import aiohttp

    # aiohttp's default gives a whole download five minutes.
    timeout = aiohttp.ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
    return fsspec.filesystem(
        "http",
        encoded="?" in url and url.isascii() and " " not in url,  # a signature covers its escapes
        headers={"Accept-Encoding": "identity"},
        client_kwargs={"timeout": timeout},
    )


def open_web(system: Any, url: str, block_size: int) -> IO[bytes]:
    try:
        with system.open(url, "rb", cache_type="none") as probe:
            probe.seek(1)
            probe.read(1)
    except ValueError:  # how fsspec says that the server sends only whole files
        return io.BufferedReader(_Download(system.open(url, "rb", block_size=0)))
    return system.open(url, "rb", block_size=block_size)


class _Download(io.RawIOBase):
    """fsspec's own stream claims that it can seek, and its reads come back short."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()
