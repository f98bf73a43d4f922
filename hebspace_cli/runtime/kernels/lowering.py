"""From one function's Python to LLVM IR, by as little of Numba as that takes.

Left to itself, Numba optimises and assembles each helper, and again inside each of its callers.
That is half of its time, and a kernel is optimised whole afterwards anyway.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, compiler_machinery, typed_passes, untyped_passes

PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class Unlinked(codegen.CodeLibrary):
    """A function's IR as it was emitted, and the libraries that it calls."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.modules: list[Any] = []
        self.called: list[Any] = []

    def add_ir_module(self, ir_module: Any) -> None:
        self.modules.append(ir_module)

    def add_linking_library(self, library: Any) -> None:
        self.called.append(library)

    def get_llvm_str(self, *_: Any) -> str:
        raise NotImplementedError("an unlinked library is read by `linked`")

    finalize = get_function = get_asm_str = get_llvm_str


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.library = Unlinked(self.state.targetctx.codegen(), "kernel")
        self.state.flags.no_compile = True
        passes = compiler_machinery.PassManager("kernel")
        for each in PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        result = super().compile_extra(func)
        # Callers find a function by its entry point, which may be any distinct built-in method.
        stand_in = [].append  # type: ignore[var-annotated]
        result.target_context.insert_user_function(stand_in, result.fndesc, [result.library])
        return result._replace(entry_point=stand_in)


def dispatcher_of(function: Callable[..., Any], inline: bool = False) -> Any:
    dispatcher = numba.njit(
        function,
        forceinline=inline,
        pipeline_class=_Compiler,
        # Without reference counts a loop that passes arrays around runs several times faster.
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        error_model="numpy",
    )
    # Or each constant argument would compile a helper again.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    _dispatchers.append(dispatcher)
    return dispatcher


_dispatchers: list[Any] = []  # their types hold them only weakly


def linked(library: Unlinked) -> Any:
    """One module of a function and all that it reaches."""
    # In LLVM's global context: the garbage collector could free another before its module.
    module, reached = binding.parse_assembly(""), [library]
    for each in reached:
        if isinstance(each, Unlinked):
            reached += [other for other in dict.fromkeys(each.called) if other not in reached]
        for text in each.modules if isinstance(each, Unlinked) else [each.get_llvm_str()]:
            part = binding.parse_assembly(str(text))
            for function in part.functions:
                # Numba's own libraries repeat their callees, and a link drops what has no use yet.
                if not function.is_declaration and function.linkage.name != "internal":
                    function.linkage = "weak_odr"
            module.link_in(part)
    return module
