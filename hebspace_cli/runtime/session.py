"""ONNX Runtime sessions, on the device asked for or not at all."""

import io
import os
import platform
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime import devices
from hebspace_cli.runtime.devices import NoGpuError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
INSTALL_GPU = 'in the hebspace checkout, run pip install ".[gpu]"'


def import_runtime() -> Any:
    # Telemetry is on by default, and crashes slim containers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_session(path: Path, *, device: str = "cpu", threads: int = 1) -> Any:
    """A session that any number of threads may run at once.

    `auto` means the CPU here. A caller whose model gains from a GPU names one.
    """
    runtime = import_runtime()
    options = runtime.SessionOptions()
    # Left to itself, ONNX Runtime pins a thread to every core, which hangs under cpusets.
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # it raises each error as well as logging it
    index = devices.gpu_index(device)
    if index is not None:
        return _cuda_session(runtime, path, options, index)
    try:
        return runtime.InferenceSession(str(path), options, providers=[CPU], enable_fallback=False)
    except Exception as error:  # its errors share no other base class
        raise HebspaceError(
            f"{path}: ONNX Runtime cannot load it ({first_line(error)}); "
            "upgrade ONNX Runtime, or export the model again"
        ) from None


def require_gpu(index: int) -> str:
    """The card's name, once everything short of opening a session has been checked."""
    runtime = import_runtime()
    if CUDA not in runtime.get_available_providers():
        if sys.platform == "darwin" or platform.machine() not in ("x86_64", "AMD64"):
            devices.card_name(index)  # the CPU wheel is the normal one here, so blame it last
        raise NoGpuError(
            "this ONNX Runtime has no CUDA, as happens when the onnxruntime wheel "
            "overwrites onnxruntime-gpu; run pip uninstall -y onnxruntime onnxruntime-gpu "
            '&& pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    name = devices.card_name(index)
    has, needs = devices.driver().cuda, int(runtime.cuda_version.split(".")[0])
    if has < needs:
        raise NoGpuError(
            f"{name}: its driver runs CUDA {has} and ONNX Runtime needs {needs}; upgrade the driver"
        )
    return name


def _cuda_session(runtime: Any, path: Path, options: Any, index: int) -> Any:
    name = require_gpu(index)
    # TF32 would cost a float32 model as much precision as float16 does.
    settings = {"device_id": index, "use_tf32": 0}
    # Older wheels, which CUDA 12 needs, sum a layer's variance in float16 and silently give zeros.
    if tuple(map(int, runtime.__version__.split(".")[:2])) < (1, 28):
        settings["enable_skip_layer_norm_strict_mode"] = 1
    providers = [(CUDA, settings), CPU]
    runtime.set_default_logger_severity(4)
    # It prints what it fails to load on standard output, where the corpus goes.
    with redirect_stdout(io.StringIO()) as printed:
        runtime.preload_dlls()
        try:
            session = runtime.InferenceSession(
                str(path), options, providers=providers, enable_fallback=False
            )
        except Exception as error:
            session, cause = None, first_line(error)
        else:
            cause = "ONNX Runtime chose the CPU"
    # When CUDA's libraries are missing it raises nothing, even with fallback off.
    if session is not None and session.get_providers()[0] == CUDA:
        return session
    missing = [line for line in printed.getvalue().splitlines() if line.startswith("Failed")]
    if missing:
        raise NoGpuError(f"{name}: CUDA's libraries do not load ({missing[0]}); {INSTALL_GPU}")
    raise NoGpuError(
        f"{name}: CUDA did not start ({cause}); check its free memory with nvidia-smi, "
        f"and {INSTALL_GPU}"
    )
