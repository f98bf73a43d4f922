"""Making an object file callable in this process."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding

X86_64_V3 = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


@cache
def processor() -> tuple[str, str, str]:
    """All that machine code depends on."""
    triple, features = binding.get_process_triple(), binding.get_host_cpu_features()
    if triple.startswith("x86_64") and all(map(features.get, X86_64_V3)):
        # One build for every recent server, so that an image compiled on one runs on the others.
        return triple, "x86-64-v3", ""
    return triple, binding.get_host_cpu_name(), features.flatten()


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, cpu, features = processor()
    return binding.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def link(code: bytes, name: str) -> Callable[[int], int]:
    """`name` is that of the code's entry, and of no other code."""
    engine = _engine()
    if not engine.get_function_address(name):
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
    return ENTRY_TYPE(engine.get_function_address(name))


@cache
def _engine() -> Any:
    return binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
