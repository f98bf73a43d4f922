"""What a timing ran on."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

from hebspace_cli.runtime.devices import card_name, gpu_index

CPU_INFO = Path("/proc/cpuinfo")


def describe_hardware(threads: int, devices: Iterable[str]) -> str:
    named = CPU_INFO.exists() and re.search(r"model name\s*: (.*)", CPU_INFO.read_text())
    cpu = named[1] if named else platform.processor() or platform.machine()
    cards = [card_name(index) for index in set(map(gpu_index, devices)) if index is not None]
    return ", ".join([f"{threads} thread{'s' * (threads != 1)} of {cpu}", *sorted(cards)])
