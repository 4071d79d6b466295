"""SciPy's BLAS and LAPACK routines, for compiled loops.

Numba's own `np.dot` and `np.linalg` take seconds to compile, and raise where LAPACK reports. These
take Fortran's arguments. Fortran reads a C-ordered array as its transpose, so its lower triangle
is our upper one.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

PLAIN, TRANSPOSED, LOWER = np.frombuffer(b"NTL", np.uint8)


def _routine(library: str, name: str) -> Any:
    # Code loaded from the cache finds the routine by this name, wherever it is in this process.
    symbol = f"widemargin_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Integer) and kind != types.uint8:
                value = context.cast(builder, value, kind, types.int32)
            return cgutils.alloca_once_value(builder, value)

        arguments = map(address, signature.args[0], cgutils.unpack_tuple(builder, values[0]))
        pointers = [builder.bitcast(pointer, cgutils.voidptr_t) for pointer in arguments]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)

    def call(typing: Any, *arguments: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(call)


dgemm, dsyrk = (_routine("blas", name) for name in ("dgemm", "dsyrk"))
dpotrf, dpotrs = (_routine("lapack", name) for name in ("dpotrf", "dpotrs"))
