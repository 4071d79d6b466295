"""Each format holds a kernel exactly, or refuses it by name."""

import math
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from support.samples import blobs

import widemargin as wm
from widemargin.formats.model_file import read_model_file, write_model_file
from widemargin.kernels.kinds import BUILT_IN

IN_LIBSVM = "linear", "poly", "rbf", "sigmoid"
IN_ONNX = *IN_LIBSVM, "cosine", "tanimoto"
X, Y = blobs(60, 5, 3)
X, QUERIES = X.clip(0), np.random.default_rng(1).normal(1, 2, size=(100, 5)).clip(0)
X[:, 3] = X[:3] = QUERIES[0] = 0


def reloaded(model):
    wm.save(model, "model.wm")
    return wm.load("model.wm")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", BUILT_IN)
def test_every_kernel_in_every_format(command, kernel, container):
    model = wm.SVC(kernel=kernel, decision_function_shape="ovo").fit(container(X), Y)
    wanted, loaded = model.decision_function(QUERIES), reloaded(model)
    np.testing.assert_array_equal(loaded.decision_function(QUERIES), wanted)
    assert loaded.certificate_ == model.certificate_

    found = []
    if kernel in IN_ONNX:
        found += onnxruntime.InferenceSession(wm.to_onnx(model)).run(["scores"], {"X": QUERIES})
    else:
        assert f"{kernel} kernel" in command("convert model.wm m.onnx", 1).stderr
    if kernel in IN_LIBSVM:
        command("convert model.wm m.model")
        command("convert m.model back.wm --features 5")
        back = wm.load("back.wm").set_params(decision_function_shape="ovo")
        found += [other.decision_function(QUERIES) for other in (back, wm.to_sklearn(model))]
    else:
        assert f"no {kernel} kernel" in command("convert model.wm m.model", 1).stderr
        assert list(Path().iterdir()) == [Path("model.wm")]
        with pytest.raises(ValueError, match=f"no {kernel} kernel"):
            wm.to_sklearn(model)
    for values in found:
        np.testing.assert_allclose(values, wanted, rtol=0, atol=1e-9)


def test_a_stationary_certificate_is_kept():
    search = wm.SVCCV(kernel="sigmoid", Cs=1, gammas=1, cv=2)
    for model in wm.SVC(kernel="sigmoid"), wm.SVR(kernel="poly", coef0=-1), search:
        certificate = reloaded(model.fit(X, Y)).certificate_
        assert certificate == model.certificate_
        assert (certificate.status, certificate.gap) == ("stationary", math.inf)


def test_a_chi2_model_with_a_negative_support_vector_is_refused():
    wm.save(wm.SVR(kernel="chi2").fit(X, Y), "model.wm")
    content = read_model_file("model.wm")
    content["estimator"]["attributes"]["_model"]["vectors"][0, 0] = -1
    write_model_file("model.wm", content)
    with pytest.raises(ValueError, match=r"damaged.*at least 0"):
        wm.load("model.wm")
