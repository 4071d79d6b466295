"""Numba's part: from a helper and its callers' types to LLVM code that is not yet optimised.

Numba would optimise each function and make machine code of it, and again inside each caller. Here
it only writes the code down, so that LLVM works once, on the whole entry point.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin

from widemargin.runtime.native.registry import HELPERS, Helper
from widemargin.runtime.threads import stop_if_abandoned


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element} x {count})")


class Listing(codegen.CPUCodeLibrary):
    """Stands in for Numba's library of one function, and keeps its code and what it calls."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.modules: list[Any] = []
        self.callees: list[Any] = []

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(binding.parse_assembly(str(module)))

    def add_linking_library(self, library: Any) -> None:
        if library.name != "nrt":  # Numba's runtime, which allocates and counts references.
            self.callees.append(library)

    def finalize(self) -> None:
        pass


@cache
def compiled(helper: Helper, arguments: tuple[Any, ...]) -> Any:
    """Return Numba's result for these types. Its `library` is a `Listing`."""
    stop_if_abandoned()
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model = False, "numpy"
    flags.fastmath = {"reassoc", "contract"} if helper.reorder else False
    flags.forceinline = helper.inline or any(isinstance(kind, Vector) for kind in arguments)
    contexts = cpu_target.typing_context, cpu_target.target_context
    listing = Listing(helper.source.__qualname__)
    return compiler.compile_extra(*contexts, helper.source, arguments, None, flags, {}, listing)


@cache
def _template(function: Callable[..., Any]) -> Any:
    """Teach Numba to call a helper, and return its rule for the types of a call."""
    helper, parameters = HELPERS[function], inspect.signature(function)

    class Call(templates.AbstractTemplate):
        key, this = function, None

        def generic(self, arguments: Any, keywords: Any) -> Any:
            given = parameters.bind(*filter(None, [self.this]), *arguments, **keywords).arguments
            kinds = tuple(
                types.unliteral(given.get(name) or self.context.resolve_value_type(each.default))
                for name, each in parameters.parameters.items()
            )
            signature = compiled(helper, kinds).signature.replace(pysig=parameters)
            return signature.as_method() if self.this else signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(helper, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    templates.infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return Call


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, kind: Any, name: str) -> Any:
        method = getattr(kind.instance_class, name, None)
        return types.BoundFunction(_template(method), kind) if method in HELPERS else None


def register_helpers() -> None:
    for function in list(HELPERS):
        _template(function)


def operation(declaration: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Give a function of `runtime` its code, which is written as for Numba's `intrinsic`."""

    def register(define: Callable[..., Any]) -> None:
        definition, typing = intrinsic(define), cpu_target.typing_context
        typing.refresh()
        templates.infer_global(declaration, typing.resolve_value_type(definition))

    return register
