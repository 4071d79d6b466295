"""Names for the kinds of array that pass between modules.

An entry point's annotations are its types. There an array is C-ordered, has one dimension and is
only read, unless it is wrapped, as in `Written[TwoD[Floats]]`. A written tuple's arrays all are.
"""

from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Reals: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Groups: TypeAlias = NDArray[np.int8]
Int32s: TypeAlias = NDArray[np.int32]
Uint32s: TypeAlias = NDArray[np.uint32]
Array: TypeAlias = NDArray[Any]
#: Rows of features: a C-ordered float64 array, or a SciPy CSR matrix with no repeated entries.
Matrix: TypeAlias = Any

_Kind = TypeVar("_Kind")
Written: TypeAlias = Annotated[_Kind, ("written", True)]
TwoD: TypeAlias = Annotated[_Kind, ("ndim", 2)]
ThreeD: TypeAlias = Annotated[_Kind, ("ndim", 3)]
