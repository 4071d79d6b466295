"""What machine code takes from the process: Python's stable API and SciPy's BLAS.

A library names what it needs, and is given the addresses when it is loaded. So it is linked to
neither, and serves every version of both.
"""

import ctypes
import importlib
from functools import cache

import numpy as np

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_OBJECTS = {
    "None": None,
    "ndarray": np.ndarray,
    "TypeError": TypeError,
    "BufferError": BufferError,
}


@cache
def value_of(name: str) -> int:
    if name in _OBJECTS:
        return id(_OBJECTS[name])
    if name == "object_header":  # Larger in a Python without the GIL.
        return object.__basicsize__
    if name.startswith("cython_"):
        module, routine = name.split(".")
        capsule = importlib.import_module(f"scipy.linalg.{module}").__pyx_capi__[routine]
        return int(_capsule_pointer(capsule, _capsule_name(capsule)))
    return int(ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0)
