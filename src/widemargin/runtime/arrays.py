"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
#: Rows of features: a C-ordered float64 array, or a SciPy CSR matrix with no repeated entries.
Matrix: TypeAlias = Any
