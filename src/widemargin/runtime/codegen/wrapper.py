"""The function that Python calls: it checks the arguments, lets the GIL go, and runs the loop.

It does in nanoseconds what would take `ctypes` a microsecond for each array.
"""

from types import NoneType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from widemargin.runtime.codegen.functions import Listing, compiled
from widemargin.runtime.codegen.system import INT, LONG, POINTER, VOID, call_imported, imported
from widemargin.runtime.native.entry_points import Variant
from widemargin.runtime.native.libraries import WRAPPER
from widemargin.runtime.native.registry import HELPERS
from widemargin.runtime.native.signatures import ArrayType, TupleType, Type

_BYTE, _DOUBLE = ir.IntType(8), ir.DoubleType()
#: Offsets and types of the fields after Python's header, in NumPy 2's binary interface.
_ARRAY = {
    "data": (0, POINTER),
    "ndim": (8, INT),
    "shape": (16, LONG.as_pointer()),
    "dtype": (40, POINTER),
    "flags": (48, INT),
}
_DTYPE = {"kind": (8, _BYTE), "byteorder": (10, _BYTE), "itemsize": (24, LONG)}
_C_ORDERED, _WRITEABLE = 0x1, 0x400
#: For each kind of number: Numba's type, and Python's functions that read one and make one.
_NUMBERS: dict[Type, tuple[Any, str, str]] = {
    int: (types.int64, "PyLong_AsLongLong", "PyLong_FromLongLong"),
    float: (types.float64, "PyFloat_AsDouble", "PyFloat_FromDouble"),
    bool: (types.int32, "PyObject_IsTrue", "PyBool_FromLong"),
}


def numba_type(kind: Type) -> Any:
    if isinstance(kind, ArrayType):
        return types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C", readonly=not kind.written)
    if isinstance(kind, TupleType):
        return types.BaseTuple.from_types(list(map(numba_type, kind.fields.values())), kind.cls)
    if kind is object:
        return types.intp
    return types.none if kind is NoneType else numba.typeof(kind())


def wrapped(variant: Variant) -> Listing:
    """Return the wrapper's listing, which leads to all else that the variant needs."""
    arguments, result, _ = variant.signature
    loop = compiled(HELPERS[variant.function], tuple(numba_type(arguments)))
    listing = Listing(WRAPPER)
    module = listing.create_ir_module(variant.name)
    function = ir.Function(module, ir.FunctionType(POINTER, [POINTER]), WRAPPER)
    context, builder = cpu_target.target_context, ir.IRBuilder(function.append_basic_block())
    writer = _Writer(context, builder, variant.function.__name__)
    with context.push_code_library(listing):
        values = writer.read_fields(function.args[0], arguments, "")
        thread = call_imported(builder, "PyEval_SaveThread", POINTER)
        status, value = context.call_internal_no_propagate(
            builder, loop.fndesc, loop.signature, values
        )
        call_imported(builder, "PyEval_RestoreThread", VOID, thread)
        with builder.if_then(cgutils.is_not_null(builder, writer.error())):  # From a callback.
            builder.ret(POINTER(None))
        writer.require(status.is_ok, "its work arrays are too small", "BufferError")
        value = context.cast(builder, value, loop.signature.return_type, numba_type(result))
        builder.ret(writer.make_object(value, result))
    listing.add_ir_module(module)
    listing.add_linking_library(loop.library)
    return listing


class _Writer:
    """Writes the code that turns Python's objects into Numba's values, and back."""

    def __init__(self, context: Any, builder: Any, name: str) -> None:
        self.context, self.builder, self.name = context, builder, name

    def require(self, condition: Any, message: str, error: str = "TypeError") -> None:
        builder = self.builder
        with builder.if_then(builder.not_(condition), likely=False):
            text = self.text(f"{self.name}: {message}.")
            call_imported(builder, "PyErr_SetString", VOID, imported(builder, error), text)
            builder.ret(POINTER(None))

    def require_equal(self, value: Any, expected: int, message: str) -> None:
        self.require(self.builder.icmp_signed("==", value, value.type(expected)), message)

    def error(self) -> Any:
        return call_imported(self.builder, "PyErr_Occurred", POINTER)

    def text(self, text: str) -> Any:
        return self.context.insert_const_string(self.builder.module, text)

    def read(self, item: Any, kind: Type, name: str) -> Any:
        context, builder = self.context, self.builder
        if isinstance(kind, ArrayType):
            return self.read_array(item, kind, name)
        if isinstance(kind, TupleType):
            size, count = call_imported(builder, "PyTuple_Size", LONG, item), len(kind.fields)
            self.require_equal(size, count, f"{name} must be a tuple of {count}")
            values = self.read_fields(item, kind, f"{name}.")
            return context.make_tuple(builder, numba_type(kind), values)
        if kind is object:
            return builder.ptrtoint(item, LONG)
        read_as, reader, _ = _NUMBERS[kind]
        value = call_imported(builder, reader, context.get_value_type(read_as), item)
        is_read = cgutils.is_null(builder, self.error())
        self.require(is_read, f"{name} must be of type {kind.__name__}")
        return context.cast(builder, value, read_as, numba_type(kind))

    def read_fields(self, item: Any, kind: TupleType, prefix: str) -> list[Any]:
        values = []
        for position, (name, field) in enumerate(kind.fields.items()):
            member = call_imported(self.builder, "PyTuple_GetItem", POINTER, item, LONG(position))
            values.append(self.read(member, field, prefix + name))
        return values

    def read_array(self, item: Any, kind: ArrayType, name: str) -> Any:
        context, builder, dtype = self.context, self.builder, kind.dtype
        adjectives = "writable, C-ordered" if kind.written else "C-ordered"
        message = f"{name} must be a {adjectives}, {kind.ndim}-dimensional array of {dtype}"
        ndarray = imported(builder, "ndarray")
        is_array = call_imported(builder, "PyObject_IsInstance", INT, item, ndarray)
        self.require_equal(is_array, 1, message)
        array = self.read_struct(item, _ARRAY)
        element = self.read_struct(array["dtype"], _DTYPE)
        flags = _C_ORDERED | _WRITEABLE * kind.written
        self.require_equal(builder.and_(array["flags"], INT(flags)), flags, message)
        self.require_equal(array["ndim"], kind.ndim, message)
        self.require_equal(element["kind"], ord(dtype.kind), message)
        self.require_equal(element["itemsize"], dtype.itemsize, message)
        self.require(builder.icmp_signed("!=", element["byteorder"], _BYTE(ord(">"))), message)

        shape = [builder.load(builder.gep(array["shape"], [INT(n)])) for n in range(kind.ndim)]
        strides = [LONG(dtype.itemsize)]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        value = context.make_array(numba_type(kind))(context, builder)
        data = builder.bitcast(array["data"], value.data.type)
        populate_array(value, data, shape, strides, strides[-1], meminfo=None)
        return value._getvalue()

    def read_struct(self, item: Any, fields: dict[str, tuple[int, Any]]) -> dict[str, Any]:
        builder = self.builder
        start = builder.gep(item, [builder.ptrtoint(imported(builder, "object_header"), LONG)])
        return {
            name: builder.load(builder.bitcast(builder.gep(start, [INT(at)]), kind.as_pointer()))
            for name, (at, kind) in fields.items()
        }

    def make_object(self, value: Any, kind: Type) -> Any:
        builder = self.builder
        if isinstance(kind, TupleType):
            result = call_imported(builder, "PyTuple_New", POINTER, LONG(len(kind.fields)))
            for position, field in enumerate(kind.fields.values()):
                item = self.make_object(builder.extract_value(value, position), field)
                call_imported(builder, "PyTuple_SetItem", INT, result, LONG(position), item)
            return result
        if kind is NoneType:
            none = imported(builder, "None")
            call_imported(builder, "Py_IncRef", VOID, none)
            return none
        value = builder.zext(value, LONG) if kind is bool else value
        return call_imported(builder, _NUMBERS[kind][2], POINTER, value)
