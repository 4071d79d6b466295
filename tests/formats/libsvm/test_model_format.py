import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from widemargin.formats.libsvm.model import read_model, write_model
from widemargin.formats.libsvm.range import Ranges, Span, read_ranges, write_ranges
from widemargin.kernels.kernel import Kernel
from widemargin.models.libsvm import LibsvmModel
from widemargin.models.model import KernelModel
from widemargin.models.prediction import check_shapes
from widemargin.solvers.dual.formulations import Machine

MODEL = """svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.25 -1 0
label 4 2 9
probA -1 -2 -3
probB 0 0.5 0
nr_sv 1 1 1
SV
1 0.5 1:1 3:0.1 \n-1 2 2:-7 \n-0.5 -2 \n"""
finite = st.floats(allow_nan=False, allow_infinity=False)


def read(text):
    Path("model").write_bytes(text.encode())
    return read_model("model")


def written(fitted):
    write_model(file := io.BytesIO(), fitted)
    return file.getvalue().decode()


@st.composite
def models(draw):
    def floats(*shape):
        return draw(arrays(np.float64, shape, elements=finite))

    formulations = ["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]
    machine = Machine(draw(st.sampled_from(formulations)))
    gamma, coef0 = abs(draw(finite)), draw(finite)
    kernels = [Kernel("linear"), Kernel("precomputed"), Kernel("rbf", gamma)]
    kernels += [Kernel("poly", gamma, 5, coef0), Kernel("sigmoid", gamma, coef0=coef0)]
    kernel = draw(st.sampled_from(kernels))
    whole = st.integers(-(2**31) + 1, 2**31 - 1)
    labels = draw(st.lists(whole, min_size=2, max_size=4, unique=True)) * machine.classifies
    counts = np.array([draw(st.integers(0, 2)) for _ in labels or [0]])
    total, n_classes, extras = int(counts.sum()), max(2, len(labels)), draw(st.booleans())
    n_pairs = n_classes * (n_classes - 1) // 2
    model = KernelModel(
        machine,
        kernel,
        np.arange(total) * (1 if kernel.has_features else 3),
        sparse.csr_array(floats(total, 4)) if kernel.has_features else None,
        counts,
        floats(n_classes - 1, total),
        floats(n_pairs),
        floats(2, n_pairs) if extras and labels else None,
    )
    scale = draw(finite) if extras and machine.formulation.endswith("svr") else None
    marks = floats(10) if extras and machine.detects_novelty else None
    return LibsvmModel(model, np.array(labels, float), scale, marks)


def contents(fitted):
    vectors = fitted.model.vectors
    entries = None if vectors is None else (vectors.data, vectors.indices, vectors.indptr)
    return {**vars(fitted), "model": {**vars(fitted.model), "vectors": entries}}


@given(models())
def test_every_bit_of_a_model_comes_back(fitted):
    np.testing.assert_equal(contents(read(written(fitted))), contents(fitted))


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        MODEL.replace("\n", "\r\n"),
        MODEL.replace("\n", "\r"),
        MODEL.replace("\n", "\n\n").replace(" ", "\t"),
        "\ufeff# tuned by grid search\n" + MODEL + "# end",
    ],
)
def test_everyday_variants_read_as_the_clean_file(text):
    assert written(read(text)) == MODEL


@pytest.mark.filterwarnings("error")
def test_no_truncation_passes_in_silence():
    for end in range(len(MODEL)):
        with pytest.raises((ValueError, UserWarning), match=r"^model"):
            read(MODEL[:end])


def test_a_missing_line_end_is_only_a_warning():
    with pytest.warns(UserWarning, match="may be cut short"):
        assert written(read(MODEL.rstrip())) == MODEL


@pytest.mark.filterwarnings("ignore:model may be cut short")
@settings(max_examples=300)
@given(
    st.integers(0, len(MODEL)),
    st.integers(0, 3),
    st.sampled_from(["", " ", "\n", "0", "1", "-", ":", "x", "nan", "99999999999", "\0", "SV\n"]),
)
def test_a_damaged_model_is_refused_or_consistent(place, removed, inserted):
    try:
        fitted = read(MODEL[:place] + inserted + MODEL[place + removed :])
    except ValueError as error:
        assert str(error).startswith(("model, line ", "model is not a whole"))
    else:
        check_shapes(fitted.model)
        assert written(read(written(fitted))) == written(fitted)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma 0.5", "gamma 0,5", "line 4, column 7: '0,5' is not a finite number"),
        ("gamma 0.5\n", "", "without a line for gamma"),
        ("nr_class 3", "nr_class 2000000000", "line 6, column 10: .* from 1 to 1,000"),
        ("rho 0.25 -1 0", "rho 0.25 -1", "line 8, column 12: expected 3 numbers, but found 2"),
        ("label 4 2 9", "label 4 2 4", "same label"),
        ("nr_sv 1 1 1", "nr_sv 1 1 2", "do not add up"),
        ("polynomial", "laplace", "line 2, column 13: kernel_type must be one of"),
        ("-1 2 2:-7", "-1 2:-7", "line 15, column 4: a line must start with 2 coefficients"),
        ("2:-7", "2000000000:1", "line 15, column 6: .* limit"),
    ],
)
def test_errors_point_at_the_fault(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(MODEL.replace(old, new))


@given(st.lists(st.tuples(finite, finite).filter(lambda ends: ends[0] != ends[1])), st.booleans())
def test_every_bit_of_a_range_file_comes_back(ends, with_target):
    target = Span(0.1, 0.7, -1 / 3, 1e300) if with_target else None
    features = Span(-1 / 7, 1.0, *np.array(ends).reshape(-1, 2).T)
    ranges = Ranges(1 + 3 * np.arange(len(ends)), features, target)
    with Path("range").open("wb") as file:
        write_ranges(file, ranges)
    np.testing.assert_equal(read_ranges("range"), ranges)


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n\n"])
def test_a_range_file_may_have_any_line_ends(ending):
    Path("range").write_bytes(ending.join(["\ufeffx", "0 1", "2 -3 4"]).encode())
    np.testing.assert_equal(read_ranges("range"), Ranges([2], Span(0, 1, [-3], [4])))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y\n0 1\n", "not a whole range file"),
        ("x\n1 1\n", "line 2, column 1: the lower limit"),
        ("x\n0 1\n1 0\n", "line 3, column 4: expected 3 numbers"),
        ("x\n0 1\n2 0 1\n2 0 1\n", "line 4, column 1: expected a whole number from 3"),
        ("x\n0 1\n2000000000 0 1\n", "to 16,777,216"),
    ],
)
def test_a_bad_range_file_is_refused(text, message):
    Path("range").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_ranges("range")
