"""The kernels that scikit-learn's `SVC` lacks, beside the same kernel given to it as a callable."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import minmax_scale
from sklearn.utils.extmath import row_norms, safe_sparse_dot

import widemargin as wm
from benchmarks.cases import CASES, load
from benchmarks.timing import best_time, print_table

N_ROWS = 10_000
KERNELS = "laplacian", "chi2", "cosine", "tanimoto"


def _tanimoto(X: Any, Z: Any) -> np.ndarray:
    products = safe_sparse_dot(X, Z.T, dense_output=True)
    unions = np.add.outer(row_norms(X, squared=True), row_norms(Z, squared=True))
    unions -= products
    return np.divide(products, unions, out=products, where=unions > 0)


def kernels(folder: Path) -> None:
    """Magic is scaled to [0, 1]. scikit-learn gets a9a dense: its callables are faster so."""

    def row(kernel: str, case: str) -> list[Any]:
        X, y = (part[:N_ROWS] for part in load(folder, CASES[case]))
        X, dense = (X, X.toarray()) if case == "a9a" else (minmax_scale(X),) * 2
        ours = wm.SVC(kernel=kernel).fit(X, y)
        function = partial(pairwise_kernels, metric=kernel, filter_params=True, gamma=ours._gamma)
        theirs = svm.SVC(kernel=_tanimoto if kernel == "tanimoto" else function, cache_size=2000)
        times = best_time(partial(ours.fit, X, y)), best_time(partial(theirs.fit, dense, y))
        same = (ours.predict(X[:1000]) == theirs.predict(dense[:1000])).mean()
        return [f"{kernel}, {case}", *times, times[1] / times[0], f"{same:.1%}"]

    header = ["Fit on 10,000 rows, seconds", "widemargin", "scikit-learn", "ratio", "same labels"]
    print_table(header, (row(kernel, case) for kernel in KERNELS for case in ("magic", "a9a")))
