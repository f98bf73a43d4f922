"""From a kernel's Python to an object file that needs no Numba."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any

import numba
from llvmlite import binding, ir

from hebspace_cli.runtime.kernels.linking import target_machine
from hebspace_cli.runtime.kernels.lowering import dispatcher_of, linked

SLOT = ir.IntType(64)
# Words of NumPy's PyArrayObject, which is part of its C interface. Python would read them slowly.
DATA, SHAPE, STRIDES = (object.__basicsize__ // 8 + field for field in (0, 2, 3))
NEEDS_NUMBA = ("numba_", "numba.dynamic", "NRT_", "Py")


def object_code(
    function: Callable[..., Any], kinds: Sequence[Any], first_slot: int, name: str
) -> bytes:
    """Its one visible symbol is `name`."""
    dispatcher = dispatcher_of(function)
    dispatcher.compile(tuple(map(_type_of, kinds)))
    (compiled,) = dispatcher.overloads.values()
    machine, module = target_machine(), linked(compiled.library)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.link_in(binding.parse_assembly(str(_entry(compiled, kinds, first_slot, name))))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name and not value.name.startswith("llvm."):
            value.linkage = "internal"
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith(NEEDS_NUMBA):
            raise TypeError(f"{function.__name__} needs {value.name}, which only Numba has")
    return machine.emit_object(module)


def _type_of(kind: Any) -> Any:
    if isinstance(kind, str):
        return getattr(numba.types, kind)
    if isinstance(kind[1], int):
        return numba.types.Array(numba.from_dtype(kind[0]), kind[1], "C")
    return numba.types.BaseTuple.from_types(list(map(_type_of, kind[1])), kind[0])


def _entry(compiled: Any, kinds: Sequence[Any], first_slot: int, name: str) -> Any:
    """A C function of the row of slots. It leaves its results there, and returns how many."""
    signature, context = compiled.signature, compiled.target_context
    returned = signature.return_type
    results = [] if returned == numba.types.none else getattr(returned, "types", [returned])
    if any(getattr(numba.types.unliteral(each), "name", "")[-5:] != "int64" for each in results):
        raise TypeError(f"{compiled.fndesc.qualname} returns {returned}, not 64-bit integers")
    module = context.create_module(name)
    function_type = context.call_conv.get_function_type(returned, signature.args)
    callee = ir.Function(module, function_type, compiled.fndesc.llvm_func_name)
    entry = ir.Function(module, ir.FunctionType(SLOT, [SLOT.as_pointer()]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    (row,) = entry.args
    result_type, error_type, *argument_types = function_type.args
    arguments = [builder.bitcast(row, result_type), builder.alloca(error_type.pointee)]
    slots = (builder.load(builder.gep(row, [SLOT(index)])) for index in count(first_slot))
    for value, wanted in zip(_unpack(builder, kinds, slots), argument_types, strict=True):
        builder.store(value, held := builder.alloca(SLOT))
        arguments.append(builder.load(builder.bitcast(held, wanted.as_pointer())))
    status = builder.call(callee, arguments)
    failed = context.call_conv._get_return_status(builder, status, builder.load(arguments[1]))
    builder.ret(builder.select(failed.is_error, SLOT(-1), SLOT(len(results))))
    return module


def _unpack(builder: Any, kinds: Sequence[Any], slots: Iterator[Any]) -> Iterator[Any]:
    """The arguments as Numba passes them: an array as seven numbers or more."""

    def read(address: Any, index: int) -> Any:
        start = builder.inttoptr(address, SLOT.as_pointer())
        return builder.load(builder.gep(start, [SLOT(index)]))

    for kind in kinds:
        if isinstance(kind, str):
            yield next(slots)
        elif isinstance(kind[1], int):
            array, axes = next(slots), range(kind[1])
            shape, strides = (
                [read(read(array, at), axis) for axis in axes] for at in (SHAPE, STRIDES)
            )
            size, item = reduce(builder.mul, shape, SLOT(1)), SLOT(kind[0].itemsize)
            yield from (SLOT(0), SLOT(0), size, item, read(array, DATA), *shape, *strides)
        else:
            yield from _unpack(builder, kind[1], slots)
