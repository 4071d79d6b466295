"""LIBSVM's model file: a header of `key values` lines, then `SV` and a line for each vector."""

import io
import warnings
from collections.abc import Collection
from typing import Any, BinaryIO, TextIO

import numpy as np
from scipy import sparse

from widemargin.formats.files import FilePath
from widemargin.formats.libsvm.data import Rows, format_rows, join_rows, parse_rows, serial_numbers
from widemargin.formats.libsvm.header import Line, exact, open_text, read_lines
from widemargin.formats.limits import MAX_CLASSES, MAX_FEATURES
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.kinds import KINDS
from widemargin.models.libsvm import LARGEST_LABEL, N_DENSITY_MARKS, LibsvmModel
from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.formulations import FORMULATIONS, Machine

#: The kernels that LIBSVM has, in the order of its `-t`: its name for each, and ours.
KERNEL_TYPES = {
    "linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}  # fmt: skip
#: LIBSVM writes an infinite rho if one side always wins. This predicts the same, and gives no NaN.
_INFINITE_RHO = 1e100
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv", "SV"),
}


def write_model(file: BinaryIO, fitted: LibsvmModel) -> None:
    """Write the model as LIBSVM does, except that support vectors keep every digit."""
    model, classifies = fitted.model, fitted.model.machine.classifies
    kernel_type = {ours: theirs for theirs, ours in KERNEL_TYPES.items()}.get(model.kernel.name)
    if kernel_type is None:
        raise ValueError(f"LIBSVM has no {model.kernel.name} kernel, so it cannot hold this model.")
    slopes, offsets = (None, None) if model.sigmoids is None else model.sigmoids
    numbers: dict[str, Any] = {
        **{name: [getattr(model.kernel, name)] for name in model.kernel.kind.parameters},
        "nr_class": [len(fitted.labels) if classifies else 2],
        "total_sv": [len(model.support)],
        "rho": 0.0 - model.intercepts,
        "label": fitted.labels + 0.0 if classifies else None,  # Adding zero turns −0 into 0.
        "probA": slopes if fitted.noise_scale is None else [fitted.noise_scale],
        "probB": offsets,
        "prob_density_marks": fitted.density_marks,
        "nr_sv": model.n_support if classifies else None,
    }
    lines = [f"svm_type {model.machine.formulation}", f"kernel_type {kernel_type}"]
    lines += [" ".join([key, *exact(row)]) for key, row in numbers.items() if row is not None]
    file.write("\n".join([*lines, "SV", ""]).encode())
    vectors = model.vectors
    if vectors is None:
        vectors = sparse.csr_array(model.support[:, None] + 1.0)
    file.writelines(format_rows(model.coefficients.T, vectors, exact=True))


def read_model(path: FilePath) -> LibsvmModel:
    with open_text(path) as file:
        header = _Header(file, path)
        machine, kernel = Machine(header.word("svm_type", FORMULATIONS)), _kernel(header)
        fewest, most = (1, MAX_CLASSES) if machine.classifies else (2, 2)
        n_classes = int(header.whole("nr_class", 1, fewest, most)[0])
        n_pairs = n_classes * (n_classes - 1) // 2
        rho = np.array(header["rho"].numbers(n_pairs, 1, finite=False))
        intercepts = 0.0 - np.nan_to_num(rho, posinf=_INFINITE_RHO, neginf=-_INFINITE_RHO)
        total = header.whole("total_sv", 1, 0, LARGEST_LABEL if n_pairs else 0)
        labels, n_support = np.empty(0, np.intp), total
        if machine.classifies:
            labels = header.whole("label", n_classes, -LARGEST_LABEL, LARGEST_LABEL)
            if len(set(labels)) < n_classes:
                raise header["label"].fault("two classes have the same label.")
            n_support = header.whole("nr_sv", n_classes, 0, LARGEST_LABEL)
        if n_support.sum() != total[0]:
            raise header["nr_sv"].fault(f"these counts do not add up to total_sv, {total[0]}.")
        rows = _vectors(file, header, n_classes - 1, int(total[0]))

    sigmoids = noise_scale = marks = None
    if machine.classifies:
        if "probA" in header or "probB" in header:
            sigmoids = np.stack([header.numbers(key, n_pairs) for key in ("probA", "probB")])
    elif machine.regresses:
        noise_scale = float(header.numbers("probA", 1)[0]) if "probA" in header else None
    elif "prob_density_marks" in header:
        marks = header.numbers("prob_density_marks", N_DENSITY_MARKS)
    support, vectors = np.arange(total[0]), rows.X
    if not kernel.has_features:
        support, vectors = serial_numbers(rows, path, MAX_FEATURES) - 1, None
    coefficients = np.ascontiguousarray(rows.leading.T)
    model = KernelModel(
        machine, kernel, support, vectors, n_support, coefficients, intercepts, sigmoids
    )
    return LibsvmModel(model, np.array(labels, np.float64), noise_scale, marks)


class _Header(dict[str, Line]):
    """The lines up to `SV`, by their first word."""

    def __init__(self, file: TextIO, path: FilePath) -> None:
        self.path = path
        for line in read_lines(file, path):
            key = line.words[0]
            if key not in _KEYS:
                known = "a key of" if self else "the start of"
                raise line.fault(f"{line.quoted(0)} is not {known} a LIBSVM model file.")
            if key in self:
                raise line.fault(f"{key} was already given on line {self[key].number}.")
            self[key] = line
            if key == "SV":
                return
        raise ValueError(f"{path} is not a whole LIBSVM model file: it ends before the line 'SV'.")

    def __missing__(self, key: str) -> Line:
        raise self["SV"].fault(f"the header ends here without a line for {key}.")

    def word(self, key: str, choices: Collection[str]) -> str:
        word = " ".join(self[key].words[1:])
        if word not in choices:
            raise self[key].fault(f"{key} must be one of {', '.join(choices)}.", 1)
        return word

    def numbers(self, key: str, count: int) -> Floats:
        return np.array(self[key].numbers(count, 1))

    def whole(self, key: str, count: int, least: int, most: int) -> Indices:
        self.numbers(key, count)
        return np.array([self[key].whole(1 + place, least, most) for place in range(count)])


def _kernel(header: _Header) -> Kernel:
    name = KERNEL_TYPES[header.word("kernel_type", KERNEL_TYPES)]
    keys = KINDS[name].parameters
    parameters: dict[str, Any] = {key: float(header.numbers(key, 1)[0]) for key in keys}
    if "degree" in keys:
        parameters["degree"] = header["degree"].whole(1, 0, LARGEST_LABEL)
    if parameters.get("gamma", 0) < 0:
        raise header["gamma"].fault("gamma cannot be negative.", 1)
    return Kernel(name, **parameters)


def _vectors(file: TextIO, header: _Header, n_coefficients: int, total: int) -> Rows:
    text, path = file.read().encode(), header.path
    chunks = parse_rows(
        io.BytesIO(text),
        path,
        n_leading=max(n_coefficients, 1),
        first_index=0,
        first_line=header["SV"].number + 1,
    )
    none = Rows(sparse.csr_array((0, 1)), np.empty((0, n_coefficients)), np.empty(0, np.intp))
    rows = join_rows(list(chunks) or [none])
    if len(rows.lines) != total:
        cause = f"total_sv is {total}, but {len(rows.lines)} support vectors follow."
        raise header["total_sv"].fault(cause, 1)
    if text.rpartition(b"\n")[2].partition(b"#")[0].strip():
        warnings.warn(f"{path} may be cut short: its last line has no line end.", stacklevel=3)
    return rows
