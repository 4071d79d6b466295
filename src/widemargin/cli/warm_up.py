"""Small fits and predictions that together call every compiled loop with each of its types."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import widemargin as wm
from widemargin import explain
from widemargin.formats.libsvm.data import read_libsvm
from widemargin.kernels.kinds import BUILT_IN
from widemargin.runtime.arrays import Indices, Matrix

#: The columns, and the share of entries that are not 0, for each layout of features.
_SHAPES = (4, 1.0), (200, 1.0), (40, 0.2), (2000, 0.01)


def _examples(n_rows: int, n_classes: int) -> Iterator[tuple[Matrix, Indices]]:
    """Yield rows of each shape, with classes that overlap a little."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    for width, density in _SHAPES:
        centres = random.random((n_classes, width)) * (random.random((n_classes, width)) < density)
        X = centres[y] * random.random((n_rows, width)) / np.sqrt(width * density)
        yield X if density == 1 else sparse.csr_array(X), y


def _kernel_machines() -> None:
    for X, y in _examples(60, 2):
        for kernel in BUILT_IN:
            wm.certify(wm.SVC(kernel=kernel).fit(X, y), X, y)
        for machine in wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM:
            machine().fit(X, y).predict(X)
        wm.SVC(kernel=rbf_kernel).fit(X, y).predict(X)
        wm.SVC(kernel="precomputed").fit(rbf_kernel(X), y).predict(rbf_kernel(X))
        wm.SVC(kernel="linear", C=1e6).fit(X, np.sort(y))  # Pair steps crawl, so Newton takes over.


def _many_classes() -> None:
    for X, y in [*_examples(90, 3), *_examples(120, 12)]:
        for kernel in "rbf", "linear":
            model = wm.SVC(kernel=kernel, probability=True).fit(X, y)
            for predict in model.predict, model.decision_function, model.predict_proba:
                predict(X)


def _many_rows() -> None:
    words = sparse.random_array((5200, 2000), density=0.005, format="csr", random_state=0)
    wm.SVC().fit(words, words[:, :1000].sum(axis=1) > words[:, 1000:].sum(axis=1))
    for X, y in _examples(5200, 2):
        for model in wm.SVC(), wm.SVC(kernel="linear"), wm.NuSVC(nu=0.1), wm.SVR(epsilon=0.4):
            model.fit(X, y).predict(X)


def _searches() -> None:
    for X, y in _examples(90, 3):
        for search in wm.SVCCV(), wm.SVRCV():
            search.fit(X, y)


def _linear_machines() -> None:
    X, y = next(_examples(6, 3))  # Dense and sparse rows share their code.
    y, joint = np.sort(y), wm.LinearSVC(multi_class="crammer_singer")
    for model in wm.LinearSVC(), wm.LinearSVC(loss="hinge"), wm.LinearSVC(penalty="l1"), joint:
        for C in 1, 1e6:  # With the second, coordinate descent crawls, so Newton takes over.
            wm.certify(model.set_params(C=C).fit(X, y), X, y)


def _explanations() -> None:
    for X, y in _examples(30, 3):
        for kernel in "linear", "poly", "rbf":
            explain.contributions(wm.SVC(kernel=kernel).fit(X, y), X[:2], background=X[2:4])


def _files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.svm")
        path.write_text("1 1:0.5\n")
        read_libsvm(path)


STAGES = {
    "Kernels": _kernel_machines,
    "Classes": _many_classes,
    "Large fits": _many_rows,
    "Searches": _searches,
    "Linear": _linear_machines,
    "Explaining": _explanations,
    "Files": _files,
}
