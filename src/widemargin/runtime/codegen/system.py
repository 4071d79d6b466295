"""Calls out of a loop: to Python's API, to LLVM's functions, and to `runtime.blas`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from widemargin.runtime import blas, loops
from widemargin.runtime.codegen.functions import operation
from widemargin.runtime.native.libraries import SLOT

POINTER, INT, LONG, VOID = cgutils.voidptr_t, ir.IntType(32), ir.IntType(64), ir.VoidType()


def imported(builder: Any, name: str) -> Any:
    """Return what `native.imports` supplies under this name, as a pointer."""
    slot = builder.module.globals.get(SLOT.format(name))
    if slot is None:
        slot = ir.GlobalVariable(builder.module, POINTER, SLOT.format(name))
    return builder.load(slot)


def call_imported(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.bitcast(imported(builder, name), kind.as_pointer()), arguments)


def call_linked(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's functions, or one that `machine_code` defines for each level."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def element_address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _define_routine(library: str, routine: Callable[..., None]) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if kind != types.uint8:  # One of the letters.
                wanted = types.float64 if isinstance(kind, types.Float) else types.int32
                value = context.cast(builder, value, kind, wanted)
            return cgutils.alloca_once_value(builder, value)

        arguments = map(address, signature.args[0], cgutils.unpack_tuple(builder, values[0]))
        pointers = [builder.bitcast(pointer, POINTER) for pointer in arguments]
        call_imported(builder, f"cython_{library}.{routine.__name__}", VOID, *pointers)

    @operation(routine)
    def _(typing: Any, *arguments: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), generate


for _routine in blas.dgemm, blas.dgemv, blas.dsyrk:
    _define_routine("blas", _routine)
for _routine in blas.dpotrf, blas.dpotrs, blas.dpstrf:
    _define_routine("lapack", _routine)


_WRITABLE = 0x200


def _as_object(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        view = builder.bitcast(array.data, POINTER), builder.mul(array.nitems, array.itemsize)
        return call_imported(builder, "PyMemoryView_FromMemory", POINTER, *view, INT(_WRITABLE))
    if isinstance(kind, types.Float):
        return call_imported(builder, "PyFloat_FromDouble", POINTER, value)
    number = context.cast(builder, value, kind, types.int64)
    return call_imported(builder, "PyLong_FromLongLong", POINTER, number)


@operation(loops.call_python)
def _(typing: Any, *arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function, *items = cgutils.unpack_tuple(builder, values[0])
        held = call_imported(builder, "PyGILState_Ensure", INT)
        given = call_imported(builder, "PyTuple_New", POINTER, LONG(len(items)))
        for place, (kind, item) in enumerate(zip(arguments[1:], items, strict=True)):
            made = _as_object(context, builder, kind, item)
            call_imported(builder, "PyTuple_SetItem", INT, given, LONG(place), made)
        function = builder.inttoptr(function, POINTER)
        reply = call_imported(builder, "PyObject_CallObject", POINTER, function, given)
        call_imported(builder, "Py_DecRef", VOID, given)
        with builder.if_then(cgutils.is_null(builder, reply), likely=False):
            call_imported(builder, "PyGILState_Release", VOID, held)
            context.call_conv.return_exc(builder)
        number = cgutils.alloca_once_value(builder, LONG(0))
        builder.store(LONG(0), number)
        with builder.if_then(builder.icmp_unsigned("!=", reply, imported(builder, "None"))):
            builder.store(call_imported(builder, "PyLong_AsLongLong", LONG, reply), number)
        call_imported(builder, "Py_DecRef", VOID, reply)
        call_imported(builder, "PyGILState_Release", VOID, held)
        return builder.load(number)

    return types.int64(types.StarArgTuple.from_types(arguments)), generate
