"""No index, width or length reaches compiled code unchecked. A crash ends only the child.

For a longer run: python tests/estimators/test_door.py KIND FIRST_SEED COUNT
"""

import copy
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification

import widemargin as wm

X, y = make_classification(60, 5, n_informative=3, n_classes=3, random_state=0)


def malformed(random):
    matrix = sparse.csr_matrix(X).asformat(random.choice(["csr", "csc", "coo", "bsr"]))
    name = random.choice(["row", "col"] if matrix.format == "coo" else ["indices", "indptr"])
    array = getattr(matrix, name)
    array[random.integers(len(array))] = random.choice([-1, -(10**6), 301, 10**6, 2**31 - 1])
    return matrix


def sparse_input(random):
    model = [
        wm.SVC(), wm.SVC(kernel="linear"), wm.SVR(kernel="laplacian"), wm.OneClassSVM(),
        wm.LinearSVC(), wm.LinearSVR(), wm.SVCCV(Cs=1, gammas=1), wm.TableModel(wm.SVC()),
    ][random.integers(8)]  # fmt: skip
    fitted, matrix = copy.deepcopy(model).fit(sparse.csr_matrix(X), y), malformed(random)
    for call in (
        lambda: model.fit(matrix, y), lambda: fitted.predict(matrix),
        lambda: wm.certify(fitted, matrix, y), lambda: wm.l1_min_c(matrix, y),
    ):  # fmt: skip
        with pytest.raises(ValueError, match="malformed"):
            call()


def edited_state(random):
    form = random.choice(["dense", "sparse", "precomputed"])
    rows = {"dense": X, "sparse": sparse.csr_matrix(X), "precomputed": X @ X.T}[form]
    model = wm.SVC(kernel="precomputed" if form == "precomputed" else "rbf", probability=True)
    state = copy.deepcopy(model.fit(rows, y).__getstate__())
    attributes, plain = state["attributes"], state["attributes"]["_model"]
    name = random.choice(
        ["vectors", "support", "n_support", "coefficients", "intercepts", "sigmoids"]
    )
    if random.random() < 0.2:
        attributes["n_features_in_"] = random.choice([1, 0, -1] + [3000] * (form != "precomputed"))
    elif plain[name] is None:
        plain[name] = X
    else:
        changes = [lambda a: a[:-1], lambda a: a.reshape(1, -1), lambda a: "text"]
        changes += [lambda a: a + 1000, lambda a: -a - 1] * ("support" in name)
        changes += [lambda a: None] * (name != "sigmoids")
        plain[name] = changes[random.integers(len(changes))](plain[name])
    with pytest.raises(ValueError, match="not sound"):
        wm.SVC().__setstate__(pickle.loads(pickle.dumps(state)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sparse_input", "edited_state"])
def test_what_is_malformed_is_refused(kind):
    run = subprocess.run(
        [sys.executable, __file__, kind, "0", "120"], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (0, "120\n"), run.stderr[-2000:]


@pytest.mark.parametrize("model", [wm.SVC(), wm.SVR(kernel="linear"), wm.LinearSVC()])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_width_that_was_altered_is_refused(model, form):
    model.fit(form(X), y).n_features_in_ = 3000
    with pytest.raises(ValueError, match=r"altered|mismatch"):
        model.predict(form(np.ones((2, 3000))))


@pytest.mark.parametrize(
    "model", [wm.SVC(), wm.LinearSVC(), wm.SVCCV(Cs=1, gammas=1), wm.TableModel(wm.SVC())]
)
def test_a_shuffled_dask_frame_keeps_its_targets(model):
    import dask.dataframe as dd

    rows, labels = make_classification(800, 5, class_sep=3, flip_y=0, random_state=0)
    frame = pd.DataFrame(rows, columns=list("abcde"))
    lazy = dd.from_pandas(frame.assign(y=labels), npartitions=8).shuffle("a")
    model.fit(lazy[list("abcde")], lazy["y"])
    assert model.feature_names_in_.tolist() == list("abcde")
    assert model.score(lazy[list("abcde")], lazy["y"]) == model.score(frame, labels) > 0.99


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[2:])
    for seed in range(first, first + count):
        print(f"seed {seed}", file=sys.stderr)
        globals()[sys.argv[1]](np.random.default_rng(seed))
    print(count)
