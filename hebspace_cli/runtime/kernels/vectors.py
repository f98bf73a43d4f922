"""Looking at WIDTH bytes at a time in a kernel. LLVM picks the processor's own instructions.

Nothing here checks bounds, not even under NUMBA_BOUNDSCHECK: WIDTH bytes must lie at `at`.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, cast

from hebspace_cli.runtime.kernels.helpers import Helper

WIDTH = 32
DATA_POINTER = 4  # its place in Numba's record of an array
Arguments = ParamSpec("Arguments")


class _Intrinsic(Helper):
    @cached_property
    def _numba_type_(self) -> Any:
        from numba import extending, types
        from numba.core.registry import cpu_target

        @wraps(self.function)
        def define(_typing: Any, *kinds: Any) -> Any:
            widened = (kind if isinstance(kind, types.Array) else types.int64 for kind in kinds)
            return types.int64(*widened), lambda _, code, __, values: self.function(code, *values)

        self._definition = extending.intrinsic(define)  # its type holds it only weakly
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._definition)


def _intrinsic(emit: Callable[Concatenate[Any, Arguments], Any]) -> Callable[Arguments, int]:
    """`emit` takes an LLVM builder, then byte arrays and integers, and gives an integer."""
    return cast(Callable[Arguments, int], _Intrinsic(emit))


def _address(code: Any, data: Any, at: Any) -> Any:
    from llvmlite import ir

    start = code.extract_value(data, DATA_POINTER)
    first, item = code.gep(start, [at]), start.type.pointee
    return code.bitcast(first, ir.VectorType(item, 8 * WIDTH // item.width).as_pointer())


def _compare(code: Any, operator: str, data: Any, at: Any, byte: Any) -> Any:
    from llvmlite import ir

    loaded = code.load(_address(code, data, at), align=1)
    item, lanes = loaded.type.element, loaded.type.count
    one = code.insert_element(loaded, code.trunc(byte, item), ir.IntType(32)(0))
    repeated = code.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))
    bits = code.bitcast(code.icmp_unsigned(operator, loaded, repeated), ir.IntType(lanes))
    return code.zext(bits, at.type)


@_intrinsic
def bits_equal(code: Any, data: Any, at: Any, byte: Any) -> Any:
    """Bit `i` is set if `data[at + i] == byte`."""
    return _compare(code, "==", data, at, byte)


@_intrinsic
def bits_below(code: Any, data: Any, at: Any, byte: Any) -> Any:
    """Bit `i` is set if `data[at + i] < byte`."""
    return _compare(code, "<", data, at, byte)


@_intrinsic
def halves_equal(code: Any, halves: Any, at: Any, half: Any) -> Any:
    """`bits_equal` for an array of 16-bit numbers."""
    return _compare(code, "==", halves, at, half)


@_intrinsic
def copy_wide(code: Any, data: Any, at: Any, out: Any, out_at: Any) -> Any:
    code.store(code.load(_address(code, data, at), align=1), _address(code, out, out_at), align=1)
    return at.type(WIDTH)


@_intrinsic
def lowest_bit(code: Any, bits: Any) -> Any:
    """The index of the lowest bit that is set, or 64."""
    from llvmlite import ir

    return code.cttz(bits, ir.IntType(1)(0))


@_intrinsic
def count_bits(code: Any, bits: Any) -> Any:
    return code.ctpop(bits)


@_intrinsic
def prefetch(code: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]`, of any type, into the cache. No index can fault."""
    from llvmlite import ir

    pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    address = code.bitcast(code.gep(code.extract_value(array, DATA_POINTER), [index]), pointer)
    kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    function = code.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    code.call(function, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data
    return index


@_intrinsic
def eight_bytes(code: Any, data: Any, at: Any) -> Any:
    """As one integer, the first byte lowest."""
    return code.load(code.bitcast(_address(code, data, at), at.type.as_pointer()), align=1)
