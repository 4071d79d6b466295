"""Our tools beside LIBSVM's own executables."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from support.outside import program
from support.samples import blobs

pytestmark = pytest.mark.usefixtures("samples")

CASES = [
    "two",
    "-t 0 -c 3 two",
    "-t 1 -d 2 -r 1 -g 0.5 two",
    "-t 3 -g 0.02 -r -0.5 two",
    "-g 0 -h 0 -m 1 -w-1 5 -w+1 0.5 two",
    "-w30 4 -w30 0.5 -w99 2 four",
    "-t 0 four",
    "-s 1 -n 0.6 two",
    "-s 1 -n 0.7 -g 2 four",
    "-s 2 -n 0.25 two",
    "-s 3 -p 0.2 -c 2 real",
    "-s 3 -t 0 real",
    "-s 4 -n 0.35 real",
]
NUMBER = r"-?\d+\.?\d*(?:e[+-]?\d+)?"


def assert_alike(text, expected, tolerance):
    """The same words and spacing, and nearly the same numbers."""
    expected = expected.replace("-nan", "nan")  # C prints the sign of 0/0.
    assert re.sub(NUMBER, "#", text) == re.sub(NUMBER, "#", expected)
    found, wanted = (np.array(re.findall(NUMBER, each), float) for each in (text, expected))
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def without_progress(text):
    return re.sub(r"(?m)^[.*]+\n|#iter = \d+|\nWARNING: using -h 0 may be faster\n", "", text)


@pytest.mark.parametrize("case", CASES)
def test_training_prints_and_writes_what_libsvm_does(ours, theirs, case):
    found, wanted = ours(f"train -e 1e-7 {case} ours"), theirs(f"train -e 1e-7 {case} theirs")
    assert_alike(without_progress(found.stdout), without_progress(wanted.stdout), 1e-3)
    assert found.stderr == wanted.stderr
    assert_alike(Path("ours").read_text(), Path("theirs").read_text(), 2e-3)


@pytest.mark.parametrize("case", CASES)
def test_either_tool_predicts_the_same_from_either_model(ours, theirs, case):
    data = case.split()[-1]
    for trainer in ours, theirs:
        trainer(f"train {case} model")
        found, wanted = ours(f"predict {data} model ours"), theirs(f"predict {data} model theirs")
        # One-class rows on the boundary itself fall to either side by rounding.
        if "-s 2" not in case or trainer is ours:
            assert found.stdout == wanted.stdout
            assert_alike(Path("ours").read_text(), Path("theirs").read_text(), 1e-10)


@pytest.mark.parametrize("case", ["two", "-s 3 real"])
def test_probability_models_pass_both_ways(ours, theirs, case):
    data, outputs = case.split()[-1], []
    for trainer in ours, theirs:
        trainer(f"train -b 1 {case} model")
        for flag in 0, 1:
            found = ours(f"predict -b {flag} {data} model ours")
            assert found.stdout == theirs(f"predict -b {flag} {data} model theirs").stdout
            assert_alike(Path("ours").read_text(), Path("theirs").read_text(), 1e-6)
        outputs.append(np.loadtxt("ours", skiprows=1, ndmin=2))
    assert np.abs(outputs[0] - outputs[1])[:, -1].mean() < 0.02


def test_probabilities_of_several_classes_pass_both_ways(ours, theirs):
    """LIBSVM couples the pairs by an iteration that stops at 0.005, so near ties can differ."""
    for trainer in ours, theirs:
        trainer("train -b 1 four model")
        ours("predict -b 1 four model ours"), theirs("predict -b 1 four model theirs")
        assert Path("ours").read_text().startswith("labels 7 -1 30 1\n")
        found, wanted = (np.loadtxt(name, skiprows=1) for name in ("ours", "theirs"))
        np.testing.assert_allclose(found[:, 1:], wanted[:, 1:], atol=0.005)
        assert (found[:, 0] == np.array([7, -1, 30, 1])[found[:, 1:].argmax(axis=1)]).all()


def test_the_laplace_scale_is_libsvms(ours, theirs):
    found, wanted = (tool("train -e 1e-7 -s 4 -b 1 real model").stdout for tool in (ours, theirs))
    assert_alike(*(re.search("Prob.*\n.*", text)[0] for text in (found, wanted)), 1e-5)


@pytest.mark.parametrize(
    "case", ["-v 5 two", "-v 3 -c 8 four", "-v 4 -s 2 two", "-v 5 -s 3 real", "-v 7 -s 1 two"]
)
def test_cross_validation_has_libsvms_folds(ours, theirs, case):
    command = f"train -q -e 1e-7 {case}"
    assert_alike(ours(command).stdout, theirs(command).stdout, 1e-5)
    assert not list(Path().glob("*.model"))


def test_more_folds_than_rows_leaves_one_out(ours, theirs, write):
    write("few", *blobs(9, sep=2))
    found = ours("train -q -v 20 few")
    assert found.stdout == theirs("train -q -v 20 few").stdout
    assert "# folds (20) > # data (9)" in found.stderr


@pytest.mark.parametrize("options", ["", "-s 3", "-s 3 -p 10", "-s 1 -n 0.8"])
def test_precomputed_rows_are_matched_by_serial_number(ours, theirs, write, options):
    X, y = blobs(60, k=3)
    K = np.exp(-0.3 * ((X[:, None] - X) ** 2).sum(axis=2))
    some = np.random.default_rng(0).permutation(60)[:45]
    write("train", np.column_stack([some + 1, K[some]]), y[some], first_index=0)
    write("test", np.column_stack([np.full(60, 99), K]), y, first_index=0)
    command = f"train -t 4 -e 1e-7 {options}"
    ours(f"{command} train ours"), theirs(f"{command} train theirs")
    assert_alike(Path("ours").read_text(), Path("theirs").read_text(), 1e-3)
    found, wanted = ours("predict test theirs a"), theirs("predict test theirs b")
    assert_alike(found.stdout, wanted.stdout, 0)
    assert_alike(*(tool(f"{command} -q -v 3 train").stdout for tool in (ours, theirs)), 1e-4)


@pytest.mark.parametrize("options", ["", "-b 1", "-s 3 -p 10"])
def test_models_without_support_vectors(ours, theirs, write, options):
    write("same", blobs(12)[0], np.full(12, 3))
    ours(f"train {options} same ours"), theirs(f"train {options} same theirs")
    assert Path("ours").read_text() == Path("theirs").read_text()
    flag = options if "-b" in options else ""
    ours(f"predict {flag} two ours a"), theirs(f"predict {flag} two ours b")
    assert Path("a").read_text() == Path("b").read_text()


@pytest.mark.parametrize(
    "case",
    ["-w1 0 two", "-w-1 0 two", "-w1 0 -w-1 0 two", "-w-1 0 four", "-w7 0 -w30 0 -w1 3 four"],
)
def test_a_class_of_weight_zero_loses_every_pair(ours, theirs, case):
    data, command = case.split()[-1], f"train -q -e 1e-7 {case}"
    ours(f"{command} ours"), theirs(f"{command} theirs")
    assert_alike(Path("ours").read_text(), Path("theirs").read_text(), 2e-3)
    ours(f"predict {data} theirs a"), theirs(f"predict {data} ours b")
    assert Path("a").read_text() == Path("b").read_text()
    assert_alike(*(tool(f"train -q -e 1e-7 -v 3 {case}").stdout for tool in (ours, theirs)), 1e-5)
    ours(f"train -b 1 {case} ours")
    ours(f"predict -b 1 {data} ours a"), theirs(f"predict -b 1 {data} ours b")
    assert_alike(Path("a").read_text(), Path("b").read_text(), 0.005)


def test_a_space_after_the_colon_and_a_signed_index_are_read(ours, theirs):
    text = Path("two").read_text()
    Path("loose").write_text(text.replace("1:", "1: ").replace(" 2:", " +2:\t "))
    ours("train two a"), ours("train loose b")
    assert Path("a").read_text() == Path("b").read_text()
    assert ours("predict loose a out").stdout == theirs("predict loose a out").stdout


@pytest.mark.parametrize("kernel", range(4))
def test_features_that_only_one_side_has(ours, theirs, write, kernel):
    theirs(f"train -s 3 -t {kernel} -g 0.1 real model")
    for width in 1, 6:
        write("test", *blobs(20, width), first_index=width % 2)
        ours("predict test model a"), theirs("predict test model b")
        np.testing.assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-10)


@pytest.mark.parametrize("options", ["", "-l 0", "-l -3 -u 0.5 -y 0 10"])
def test_scaling_is_identical_to_the_byte(ours, theirs, options):
    Path("train").write_text(Path("four").read_text() + "2 1:0 6:1\n3\n")
    Path("test").write_text("5 1:9 2:-0.25 5:3 8:1\n-4 3:0.5\n")
    found, wanted = ours(f"scale {options} -s a train"), theirs(f"scale {options} -s b train")
    assert (found.stdout, found.stderr) == (wanted.stdout, wanted.stderr)
    assert Path("a").read_text() == Path("b").read_text()
    found, wanted = ours("scale -r b test"), theirs("scale -r a test")
    assert (found.stdout, found.stderr.replace(" b.", " a.")) == (wanted.stdout, wanted.stderr)


def test_svm_grid_drives_our_trainer():
    def search(trainer):
        options = ["-log2c", "0,2,2", "-log2g", "-3,-3,1", "-gnuplot", "null", "-out", "null"]
        command = [program("svm-grid"), *options, "-svmtrain", trainer, "-e", "1e-6", "two"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    found = search(os.fspath(Path(sysconfig.get_path("scripts"), "widemargin-svm-train")))
    assert found.count("rate=") == 2
    assert found == search(program("svm-train"))
