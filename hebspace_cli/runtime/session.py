"""ONNX Runtime sessions."""

import os
from pathlib import Path
from typing import Any


def import_runtime() -> Any:
    # Telemetry is on by default, and crashes slim containers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_session(path: Path, *, device: str = "cpu", threads: int = 1) -> Any:
    """A session that any number of threads may run at once."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    # Left to itself, ONNX Runtime pins a thread to every core, which hangs under cpusets.
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
