"""Compiling what `to_c` writes, and calling it."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

from support.outside import program


def compiled(source, folder, name="model", single=False):
    """Return a function that gives one of the file's results for each row."""
    if os.name != "posix":
        pytest.skip("The flags are those of a POSIX compiler.")
    path = folder / f"{name}-{len(list(folder.iterdir()))}.c"
    path.write_text(source, "utf-8")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-O1", "-shared", "-fPIC"]
    flags += [f"-D{name.upper()}_FLOAT"] * single
    subprocess.run([program("cc"), *flags, path, "-o", path.with_suffix(".so"), "-lm"], check=True)
    library, dtype = ctypes.CDLL(path.with_suffix(".so")), np.float32 if single else np.float64

    def call(function, X, width=1):
        function, X = getattr(library, f"{name}_{function}"), np.array(X, dtype, order="C")
        function.restype = np.ctypeslib.as_ctypes_type(dtype)
        if function.__name__.endswith("_predict"):
            return np.array([function(row.ctypes) for row in X])
        results = np.empty((len(X), width), dtype)
        for row, result in zip(X, results, strict=True):
            function(row.ctypes, result.ctypes)
        return results

    call.library = library
    return call
