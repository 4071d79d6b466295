"""What the three tools promise, where no other program is needed to check it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import OneClassSVM
from support.outside import posix_only
from support.samples import blobs

from widemargin import SVC
from widemargin.formats.libsvm.data import read_libsvm
from widemargin.formats.libsvm.model import read_model

pytestmark = pytest.mark.usefixtures("samples")


def test_the_practical_guides_recipe_gives_its_published_accuracies(ours, unpack):
    unpack("svmguide1"), unpack("svmguide1.t")
    Path("train").write_text(ours("scale -l -1 -u 1 -s range svmguide1").stdout)
    Path("test").write_text(ours("scale -r range svmguide1.t").stdout)

    def score(training, test):
        ours(f"train {training} model")
        return ours(f"predict {test} model out").stdout.split()[2]

    assert score("svmguide1", "svmguide1.t") == "66.925%"
    assert score("-c 2 -g 2 train", "test") == "96.875%"
    # The published 96.15% has one row more than the optimum, which misses it by 0.0002. That is
    # within the default -e, and LIBSVM too prints 96.125% from -e 0.0005 down.
    assert score("train", "test") in ("96.15%", "96.125%")
    assert score("-e 1e-6 train", "test") == "96.125%"


def test_a_column_far_from_zero_survives_the_model_file(ours, write):
    X, y = blobs()
    expected = SVC(gamma=0.5).fit(X, y)
    X[:, 0] += 1e7
    write("far", X, y)
    ours("train -g 0.5 far"), ours("predict far far.model out")
    np.testing.assert_array_equal(np.loadtxt("out"), expected.predict(blobs()[0]))
    vectors = read_model("far.model").model.vectors.toarray()[:, 1:]
    np.testing.assert_array_equal(vectors, X[expected.support_])


def test_fractional_labels_are_refused_rather_than_merged(ours, write):
    X, y = blobs(k=3)
    write("data", X, np.array([1.2, 1.7, 2.5])[y])
    error = ours("train data", 1).stderr
    assert "data, line 1: the label 1.2" in error and "whole numbers" in error
    assert sorted(set(read_libsvm("data")[1])) == [1.2, 1.7, 2.5]


def test_an_empty_first_column_shifts_nothing(ours, write):
    X, y = blobs()
    X[:, 0] = 0
    write("data", X, y)
    np.testing.assert_array_equal(read_libsvm("data")[0].toarray(), X)
    ours("train data")
    model = read_model("data.model").model
    assert (model.kernel.gamma, set(model.vectors.indices)) == (1 / 3, {2, 3})


@pytest.mark.parametrize(
    ("labels", "order"), [([-1, 1], "1 -1"), ([0, 1], "0 1"), ([-1, 5, 1], "-1 5 1")]
)
def test_the_order_of_labels(ours, write, labels, order):
    X, y = blobs(30, k=len(labels))
    write("data", X, np.array(labels)[y])
    ours("train data")
    assert f"\nlabel {order}\n" in Path("data.model").read_text()


def test_one_class_probabilities_step_through_tenths(ours):
    ours("train -s 2 -n 0.4 -b 1 two"), ours("predict -b 1 two two.model out")
    assert Path("out").read_text().startswith("label normal outlier\n")
    labels, normal, outlier = np.loadtxt("out", skiprows=1).T
    X = read_libsvm("two")[0].toarray()
    values = OneClassSVM(nu=0.4, gamma=1 / 3, tol=1e-9).fit(X).decision_function(X)
    assert set(normal) == {0.001, *(np.arange(1, 10) / 10), 0.999}
    assert (np.diff(normal[np.argsort(values)]) >= 0).all()
    assert (normal[labels > 0] >= 0.5).all() and (normal[labels < 0] <= 0.5).all()
    np.testing.assert_allclose(normal + outlier, 1)

    assert "too few" in ours("train -s 2 -n 0.01 -b 1 two").stderr
    assert "Train with -b 1" in ours("predict -b 1 two two.model out", 1).stderr


def test_a_nu_that_suits_all_rows_is_lowered_for_a_fold_that_it_does_not_suit(ours, write):
    X, _ = blobs(45)
    y = np.arange(45) < 20
    write("data", X + 3 * y[:, None], 1 * y)
    score = ours("train -q -s 1 -n 0.888 -v 7 data").stdout
    assert float(score.removeprefix("Cross Validation Accuracy = ").rstrip("%\n")) > 90


@pytest.mark.parametrize("options", ["-t 3 -g 1.5 -r 1", "-t 1 -r -1", "-t 3 -s 3", "-t 3 -v 3"])
def test_a_stationary_fit_is_a_success(ours, options):
    result = ours(f"train {options} two")
    assert "optimization finished" in result.stdout and result.stderr == ""


def test_quiet_mode_and_the_default_model_name(ours):
    Path("folder").mkdir()
    Path("two").rename("folder/two")
    assert ours("train -q folder/two").stdout == ""
    assert ours("predict -q folder/two two.model out").stdout == ""
    assert len(np.loadtxt("out")) == 150


@posix_only
def test_predictions_can_go_to_standard_output(ours):
    ours("train two")
    *labels, score = ours("predict two two.model /dev/stdout").stdout.splitlines()
    assert (set(labels), len(labels), score[:8]) == ({"1", "-1"}, 150, "Accuracy")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train -c 0 two kept", "C <= 0"),
        ("train -c 1,5 two kept", "-c needs a number, but got '1,5'"),
        ("train -s 5 two kept", "unknown svm type"),
        ("train -t 0.5 two kept", "-t needs a whole number"),
        ("train -g -1 two kept", "gamma < 0"),
        ("train -g inf two kept", "finite"),
        ("train -s 1 -n 0 two kept", "nu <= 0 or nu > 1"),
        ("train -s 1 -n 1 four kept", "nu is infeasible"),
        ("train -h 2 two kept", "shrinking != 0"),
        ("train -wi 2 two kept", "must end in a class label"),
        ("train -w1 -2 two kept", "at least 0"),
        ("train -s 1 -n 1 -v 3 four", "nu is infeasible"),
        ("train -v 1 two", "n must >= 2"),
        ("train -z 1 two kept", "Unknown option: -z"),
        ("train two -c 4", "Options go before"),
        ("train absent kept", "absent: No such file"),
        ("train two absent/kept", "absent/kept: No such file"),
        ("train bad kept", "bad, line 2, column 3"),
        ("train huge kept", "huge, line 1, column 3: the index of '2000000000:1' is above"),
        ("predict huge model kept", "limit of 16,777,216 features"),
        ("scale -s kept huge", "limit of 16,777,216 features"),
        ("train many kept", "the limit is 1,000 classes"),
        ("train -t 4 two kept", "two, line 1: with a precomputed kernel"),
        ("train -t 4 lopsided kept", "not a symmetric"),
        ("predict bad model kept", "bad, line 2, column 3"),
        ("predict two two kept", "not the start of a LIBSVM model"),
        ("scale -l 1 -s kept two", "inconsistent"),
        ("scale -s kept -r range two", "simultaneously"),
        ("scale -s kept bad", "bad, line 2, column 3"),
        ("scale -r model two", "expected the line 'x'"),
    ],
)
def test_a_mistake_gets_a_message_and_costs_no_file(ours, command, message):
    precious = {"train": "svm_type c_svc\n", "predict": "1\n", "scale": "x\n-1 1\n"}[
        command.split()[0]
    ]
    Path("kept").write_text(precious)
    Path("bad").write_text("1 1:1\n2 1;1\n")
    Path("huge").write_text("1 2000000000:1\n2 1:1\n")
    Path("many").write_text("".join(f"{label} 1:1\n" for label in range(1001)))
    Path("lopsided").write_text("1 0:1 1:1 2:0.5\n2 0:2 1:0.1 2:1\n")
    ours("train two model")
    before = set(Path().iterdir())
    assert message in ours(command, 1).stderr
    assert (Path("kept").read_text(), set(Path().iterdir())) == (precious, before)


@pytest.mark.parametrize("tool", ["train", "predict", "scale"])
def test_usage(ours, tool):
    assert ours(tool, 1).stdout == ours(f"{tool} --help").stdout
    assert ours(f"{tool} --help").stdout.startswith(f"Usage: widemargin-svm-{tool} [options]")


def test_the_tools_load_nothing_heavy():
    script = """
import sys
from widemargin.cli.libsvm import predict as svm_predict
from widemargin.cli.libsvm import scale as svm_scale
from widemargin.cli.libsvm import train as svm_train
for tool in svm_predict, svm_scale, svm_train:
    assert (tool.main([]), tool.main(["--help"])) == (1, 0)
assert not {"numpy", "numba"} & set(sys.modules)
assert svm_train.main(["-b", "1", "two"]) == svm_scale.main(["two"]) == 0
assert svm_predict.main(["-b", "1", "two", "two.model", "out"]) == 0
assert not {"sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
