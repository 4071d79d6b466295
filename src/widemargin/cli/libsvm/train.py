"""`widemargin-svm-train`: LIBSVM's `svm-train`, on this package's solver."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from widemargin.cli.libsvm.options import Arguments, UsageError, run_tool, split_arguments, warn
from widemargin.cli.outputs import check_outputs

if TYPE_CHECKING:
    from widemargin.formats.libsvm.data import Rows
    from widemargin.training.libsvm.trainer import Trainer

USAGE = """\
Usage: widemargin-svm-train [options] training_set_file [model_file]
options:
-s svm_type : the machine (default 0)
	0 -- C-SVC, for two or more classes
	1 -- nu-SVC, for two or more classes
	2 -- one-class SVM
	3 -- epsilon-SVR, for regression
	4 -- nu-SVR, for regression
-t kernel_type : the kernel (default 2)
	0 -- linear: u'*v
	1 -- polynomial: (gamma*u'*v + coef0)^degree
	2 -- radial basis function: exp(-gamma*|u-v|^2)
	3 -- sigmoid: tanh(gamma*u'*v + coef0)
	4 -- precomputed: each row is 0:serial, then its kernel values
-d degree : of the polynomial kernel (default 3)
-g gamma : of the kernel (default, or 0: 1/num_features)
-r coef0 : of the polynomial and sigmoid kernels (default 0)
-c cost : C of C-SVC, epsilon-SVR and nu-SVR (default 1)
-n nu : of nu-SVC, one-class SVM and nu-SVR (default 0.5)
-p epsilon : half the width of epsilon-SVR's tube (default 0.1)
-m cachesize : memory for kernel values, in MB (default 100)
-e epsilon : the KKT violation at which to stop (default 0.001)
-h shrinking : 1 to set settled rows aside while solving, 0 not to (default 1)
-b probability_estimates : 1 to fit a model of probabilities too (default 0)
-wi weight : multiply C by weight for the class labelled i, in C-SVC (default 1)
-v n : print the score of n-fold cross validation, and write no model
-q : print no progress
"""
_N_VALUES = dict.fromkeys("stdgrcnpmehbwv", 1) | {"q": 0}


def main(words: list[str] | None = None) -> int:
    return run_tool(USAGE, _run, words)


def _run(words: list[str]) -> None:
    arguments = split_arguments(words, _N_VALUES, range(1, 3))
    if arguments.has("v") and arguments.last("v").whole() < 2:
        raise UsageError("n-fold cross validation: n must >= 2")
    from widemargin.cli.libsvm.scores import accuracy, regression_scores
    from widemargin.formats.files import atomic_output
    from widemargin.formats.libsvm.data import read_rows
    from widemargin.formats.libsvm.model import write_model

    trainer, (path, *named) = _trainer(arguments), arguments.files
    model_path = None if arguments.has("v") else named[0] if named else f"{Path(path).name}.model"
    check_outputs([path], libsvm_model=model_path)
    rows = read_rows(path, first_index=0)
    X, y = rows.X, rows.leading[:, 0]
    if trainer.machine.classifies:
        _check_labels(rows, path)
    if not trainer.kernel.has_features:
        _check_kernel_matrix(rows, path)
    if trainer.kernel.gamma == 0 and X.shape[1] > 1:
        trainer = replace(trainer, kernel=replace(trainer.kernel, gamma=1 / (X.shape[1] - 1)))

    if model_path is not None:
        # Opened first, so that a folder that cannot be written is found before the work is done.
        with atomic_output(model_path) as file:
            write_model(file, trainer.fit(X, y))
        return
    predictions = trainer.cross_validate(X, y, arguments.last("v").whole())
    regresses = trainer.machine.regresses
    for line in regression_scores(predictions, y) if regresses else accuracy(predictions, y)[:1]:
        print(f"Cross Validation {line}")


def _trainer(arguments: Arguments) -> "Trainer":
    from widemargin.formats.libsvm.model import KERNEL_TYPES
    from widemargin.kernels.kernel import Kernel
    from widemargin.runtime.threads import thread_count
    from widemargin.solvers.dual.formulations import FORMULATIONS, Machine
    from widemargin.solvers.dual.limits import Limits
    from widemargin.training.libsvm.trainer import Trainer

    given = arguments.last
    formulation = _numbered(FORMULATIONS, given("s", "0").whole(), "svm type")
    kernel_name = _numbered(KERNEL_TYPES.values(), given("t", "2").whole(), "kernel type")
    C, nu, epsilon = given("c", "1").number(), given("n", ".5").finite(), given("p", ".1").finite()
    gamma, degree = given("g", "0").finite(), given("d", "3").whole()
    tol, megabytes = given("e", "0.001").finite(), given("m", "100").finite()
    shrinking, probability = given("h", "1").whole(), given("b", "0").whole()
    machine = Machine(formulation, C, nu, epsilon)
    kernel = Kernel(kernel_name, gamma, degree, given("r", "0").finite())
    faults = {
        "gamma < 0": gamma < 0 and "gamma" in kernel.kind.parameters,
        "degree of polynomial kernel < 0": degree < 0 and "degree" in kernel.kind.parameters,
        "cache_size <= 0": megabytes <= 0,
        "eps <= 0": tol <= 0,
        "C <= 0": C <= 0 and machine.uses("C"),
        "nu-SVR needs a finite C": math.isinf(C) and machine.uses("C") and machine.uses("nu"),
        "nu <= 0 or nu > 1": not 0 < nu <= 1 and machine.uses("nu"),
        "p < 0": epsilon < 0 and machine.uses("epsilon"),
        "shrinking != 0 and shrinking != 1": shrinking not in (0, 1),
        "probability != 0 and probability != 1": probability not in (0, 1),
    }
    for message, found in faults.items():
        if found:
            raise ValueError(message)
    weights = _class_weights(arguments)
    if weights and not (machine.classifies and machine.uses("C")):
        weights = []
        warn("-w has no effect, because it applies to C-SVC only")
    return Trainer(
        machine,
        kernel,
        Limits(tol=tol, shrinking=bool(shrinking), cache_bytes=megabytes * 2**20),
        weights,
        bool(probability),
        thread_count(None),
        None if arguments.has("q") else partial(print, end="", flush=True),
        warn,
    )


def _numbered(names: Collection[str], number: int, subject: str) -> str:
    if not 0 <= number < len(names):
        raise ValueError(f"unknown {subject}")
    return list(names)[number]


def _class_weights(arguments: Arguments) -> list[tuple[int, float]]:
    weights = []
    for option in arguments.options:
        if option.flag[1] != "w":
            continue
        if not (label := re.fullmatch(r"-w([+-]?\d+)(\.0*)?", option.flag)):
            raise ValueError(f"{option.flag} must end in a class label, as in -w1 5 or -w-1 5.")
        if option.finite() < 0:
            raise ValueError(f"{option.flag} needs a weight of at least 0.")
        weights.append((int(label[1]), option.finite()))
    return weights


def _check_labels(rows: "Rows", path: str) -> None:
    from widemargin.formats.limits import check_class_count
    from widemargin.models.libsvm import LARGEST_LABEL, are_labels

    y, remedy = rows.leading[:, 0], "For regression, use -s 3 or -s 4."
    if not (fitting := are_labels(y)).all():
        row = fitting.argmin()
        raise ValueError(
            f"{path}, line {rows.lines[row]}: the label {y[row]} cannot name a class, because "
            f"LIBSVM's model format holds only whole numbers up to ±{LARGEST_LABEL:,}. "
            f"Number the classes. {remedy}"
        )
    check_class_count(len(set(y.tolist())), path, remedy)


def _check_kernel_matrix(rows: "Rows", path: str) -> None:
    from widemargin.formats.libsvm.data import serial_numbers

    K = rows.X[:, serial_numbers(rows, path, rows.X.shape[1] - 1)]
    if abs(K - K.T).max() > 1e-4 * abs(K).max():
        raise ValueError(
            f"{path} is not a symmetric kernel matrix. Index j of each row must hold its kernel "
            "value with the row whose serial number is j."
        )
