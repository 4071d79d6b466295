"""scikit-learn's own tests of `sklearn.svm`, as installed, with our classes in place of its own."""

import re
import subprocess
import sys
from collections import defaultdict
from xml.etree import ElementTree

import pytest
import sklearn
from packaging.version import Version
from sklearn.utils.estimator_checks import check_estimator

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

NOT_DEPRECATED = "documented: probability=True is not deprecated", "DID NOT WARN"

#: The test functions that fail: why, and the words that their failures must show.
EXPECTED = {
    "test_tweak_params": ("private API: writes to _dual_coef_", "Arrays are not equal"),
    "test_svr_errors": (
        "documented: a callable's result of the wrong shape is refused at fit, not at predict",
        "must return a matrix of shape",
    ),
    "test_custom_kernel_not_array_input": (
        "documented: a callable is asked for blocks, and this one fills them as if symmetric",
        "IndexError|Not equal|assert",
    ),
    "test_bad_input": ("documented: a dense model accepts sparse rows", "DID NOT RAISE"),
    "test_negative_weights_svc_leave_just_one_label": (
        "documented: a weightless class is dropped, so NuSVC reports one class, not a bad nu",
        "positive weights belong to the same class",
    ),
    "test_svc_ovr_tie_breaking": (
        "documented: f = 0 votes the same way in predict and decision_function",
        "assert not np.True_",
    ),
    "test_probability_raises_futurewarning": NOT_DEPRECATED,
    "test_svc_nusvc_probA_probB_deprecated": NOT_DEPRECATED,
}
IS_OLDER = Version(sklearn.__version__) < Version("1.9")
if IS_OLDER:  # These tests of its own were once tied to LIBSVM's and LIBLINEAR's very steps.
    EXPECTED |= {
        "test_negative_sample_weights_mask_all_samples": ("NuSVC's wording", "all samples have"),
        "test_svc_clone_with_callable_kernel": ("documented: fits differ within tol", "4 decimals"),
        "test_linear_svm_convergence_warnings": ("documented: it is optimal", "DID NOT WARN"),
    }

RUNNER = """
import sys, pytest, sklearn.svm, widemargin
for name in sklearn.svm.__all__:
    setattr(sklearn.svm, name, getattr(widemargin, name))
modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
options = ["-q", "--tb=line", "-p", "no:cacheprovider", "--junitxml=results.xml"]
sys.exit(pytest.main([*options, "--pyargs", *modules]))
"""


def test_only_the_listed_tests_of_scikit_learn_fail(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", RUNNER], cwd=tmp_path, capture_output=True, text=True, timeout=900
    )
    assert run.returncode in (0, 1), run.stdout + run.stderr
    ran, failures = set(), defaultdict(list)
    for case in ElementTree.parse(tmp_path / "results.xml").iter("testcase"):
        name = case.get("name").split("[")[0]
        if case.find("skipped") is None:
            ran.add(name)
        for failure in *case.iter("failure"), *case.iter("error"):
            failures[name].append(failure.get("message"))

    assert {name: found for name, found in failures.items() if name not in EXPECTED} == {}
    for name, messages in failures.items():
        reason, words = EXPECTED[name]
        assert [text for text in messages if not re.search(words, text)] == [], (name, reason)
    assert len(ran - set(failures)) >= (60 if IS_OLDER else 66)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:The solver stalled. nu=0.3 is too small")  # On random labels.
@pytest.mark.parametrize(
    "model",
    # The checks' classes are too unequal for NuSVC's default nu.
    [SVC(), SVC(probability=True), NuSVC(nu=0.3), SVR(), NuSVR(), OneClassSVM()],
    ids=repr,
)
def test_check_estimator(model):
    results = check_estimator(model.set_params(tol=1e-8), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if isinstance(model, NuSVC):  # It weights the classes 10⁷ to 1, which allows nu up to 2·10⁻⁷.
        assert "nu is infeasible" in str(failed.pop("check_class_weight_classifiers"))
    assert failed == {}
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")} <= passed
