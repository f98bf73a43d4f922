"""Where the benchmarks come from, and fetching them once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pooch

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime.machine import cache_dir

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    repository: str
    commit: str
    folder: str
    files: Mapping[str, str]  # the SHA-256 of the train, dev and test files, in that order


SOURCES = {
    "bmc": Source(
        "OnlpLab/HebrewResources",
        "3213134010bb1e2c58b7ee3391e7b9c21d5b9209",
        "BMCNER/splits",
        {
            "bmc_split.train.1.bmes": (
                "a10c4e1016294a4b956905b2757cccb72afb77cd593ff6b99e59e03d45714e81"
            ),
            "bmc_split.dev.1.bmes": (
                "737764eadd738c8c00cdc29631e2d0bb69fd2c18ba29d403901ee73c36fd4f8d"
            ),
            "bmc_split.test.1.bmes": (
                "1cf77333e605f9ec0a88a2210ca64d18581fa68385e2eb27ec7444e7d1c4c827"
            ),
        },
    ),
    "nemo": Source(
        "OnlpLab/NEMO-Corpus",
        "38b10235a22998774311ab78a0078c8fb7dea57c",
        "data/spmrl/gold",
        {
            "token-single_gold_train.bmes": (
                "f4ddff8b17d942857f22631ac6afb6ecec7d4305d5ebf0dcb6f5c5e397c780e5"
            ),
            "token-single_gold_dev.bmes": (
                "83e584376f174a63cebf32b6dcc4269b43fa0a432825edaf514d0ea775d2f25c"
            ),
            "token-single_gold_test.bmes": (
                "6c0ebd10170d1197121cad86243161e99a130d448b91dad89959c90e0dbffe30"
            ),
        },
    ),
    "smcd": Source(
        "OnlpLab/Hebrew-Sentiment-Data",
        "3ae441366b75f776c9ca32e919e51413d5a2bc87",
        "Sentiment_Data/token",
        {
            "train.tsv": "bf6d7f454fad7ea87b3aaaccb94d01f883592bb13efbb5c010140ea89d821b55",
            "dev.tsv": "f39a890914203f336c284cb53352af46cd4803a16526887efa0601508f1adbf1",
            "test_gold.tsv": "9c944a7a3343bbf520982b5d2f57bb935b289884601e18455968147d70ffc6be",
        },
    ),
}


def locate(task: str, data: Path | None) -> list[Path]:
    """A task's train, dev and test files: under `data`, or else downloaded to the cache."""
    source = SOURCES[task]
    if data is None:
        return [_download(task, name) for name in source.files]
    files = [data / task / name for name in source.files]
    if missing := [path for path in files if not path.is_file()]:
        raise HebspaceError(f"{missing[0]}: no such file; check --data, or leave it out")
    return files


def _download(task: str, name: str) -> Path:
    source, folder = SOURCES[task], cache_dir() / "encoder-benchmarks" / task
    url = f"{HOST}/{source.repository}/{source.commit}/{source.folder}/{name}"
    try:
        return Path(pooch.retrieve(url, source.files[name], name, folder))
    except (OSError, ValueError) as error:
        cause = first_line(error) if isinstance(error, OSError) else "wrong checksum"
        raise HebspaceError(
            f"{url}: cannot download it ({cause}); put the file in DIR/{task}/ and give --data DIR"
        ) from None
