"""`to_c`."""

import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin import __version__
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.exchange.libsvm import linear_functions
from widemargin.exchange.preprocessing import Affine, Parts, Select, check_columns, take_apart
from widemargin.exchange.scikit_learn.internals import read_calibration
from widemargin.kernels.kernel import dense
from widemargin.models.probability import LEAST_PROBABILITY

#: A row's features are on the stack, and every vector is written in full.
_MOST_FEATURES, _MOST_NUMBERS = 100_000, 20_000_000
_DESTINATION = "A C file"


def to_c(model: Any, name: str = "model") -> str:
    """Return a fitted model, with its preprocessing and its threshold, as one file of C99.

    The file needs only `math.h`, and no heap. `double NAME_predict(const double *x)` gives a
    regression's value, or the class's position in `classes_`. Its first comment says what each
    input is, and names the other functions. Defining the macro `NAME_FLOAT` makes it use `float`.

    Parameters
    ----------
    model : a fitted model that `save` takes, with a built-in kernel and no free text or dates
    name : str, default="model"
        What every name in the file begins with.

    Examples
    --------
    >>> import widemargin
    >>> model = widemargin.SVC().fit([[0], [1]], ["low", "high"])
    >>> "level_predict" in widemargin.to_c(model, "level")
    True
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)):
        raise ValueError(f"{name!r} is no name for C. Use a letter, then letters, digits and _.")
    parts = take_apart(model, _DESTINATION)
    encoder, estimator = parts.encoder, parts.estimator
    check_columns(encoder, _DESTINATION)
    operations = [Affine(encoder.offset, encoder.factor)] * encoder.scales + parts.operations
    widths = [encoder.n_features]
    for operation in operations:
        widths.append(len(operation.kept) if isinstance(operation, Select) else widths[-1])
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"numbers": _numbers, "literal": _literal, "comment": _comment}
    return environment.from_string(Path(__file__).with_name("model.c.jinja").read_text()).render(
        name=name,
        version=__version__,
        encoder=encoder,
        steps=[(type(o).__name__, o, width) for o, width in zip(operations, widths, strict=False)],
        regresses=is_regressor(estimator),
        classes=model.classes_.tolist() if is_classifier(estimator) else [],
        threshold=parts.threshold,
        calibration=parts.calibration and parts.calibration.method,
        curves=read_calibration(parts.calibration) if parts.calibration else [],
        **_machine(parts),
    )


def _machine(parts: Parts) -> dict[str, Any]:
    """Return the machine as weights, or as vectors and their coefficients."""
    estimator = parts.estimator
    model = estimator._fitted if isinstance(estimator, KernelEstimator) else None
    if model and not model.kernel.has_features:
        raise ValueError(f"A model with a {model.kernel.name} kernel cannot be converted to C.")
    is_linear = model is None or model.kernel.kind.is_linear or not len(model.support)
    if model is None:
        rows, intercepts = linear_functions(estimator)
    else:
        rows, intercepts = model.linear_weights() if is_linear else model.vectors, model.intercepts
    if parts.encoder.n_features > _MOST_FEATURES or rows.shape[0] * rows.shape[1] > _MOST_NUMBERS:
        raise ValueError(
            f"The model is too large for C: the limits are {_MOST_FEATURES:,} features, and "
            f"{_MOST_NUMBERS:,} numbers in its vectors. Compress it, or select fewer features."
        )
    has_sigmoids = hasattr(estimator, "predict_proba") and not parts.calibration
    return {
        "model": model,
        "is_linear": is_linear,
        "rows": dense(rows),
        "intercepts": intercepts,
        "sigmoids": model.sigmoids if model and has_sigmoids else None,
        "least_probability": LEAST_PROBABILITY,
        "by_pair": getattr(estimator, "decision_function_shape", None) == "ovo",
        "breaks_ties": getattr(estimator, "break_ties", False),
        "by_probability": getattr(estimator, "predict_by_probability", False),
    }


def _numbers(values: Any, length: int | None = None) -> str:
    """Return an initialiser, whose numbers read back exactly."""
    values = np.asarray(values) if length is None else np.broadcast_to(values, length)
    if values.ndim == 0:
        return repr(values.item()).replace("inf", "INFINITY")
    if values.ndim > 1:
        return "{\n" + ",\n".join(map(_numbers, values)) + "\n}"
    texts = list(map(repr, values.tolist()))
    return "{" + ",\n ".join(", ".join(texts[n : n + 4]) for n in range(0, len(texts), 4)) + "}"


def _literal(value: Any) -> str:
    """Return a string in UTF-8, in which nothing can end it or make a trigraph."""
    plain = re.sub(
        rb"[^\w .,:+-]", lambda c: b"\\%03o" % ord(c[0]), str(value).encode(errors="replace")
    )
    return f'"{plain.decode()}"'


def _comment(value: Any) -> str:
    """Return quoted text that cannot end a comment, or start one."""
    return re.sub(r"(?<=[*?])/|/(?=\*)", r"\\x2f", repr(str(value)))
