"""Make a model smaller and faster, by fitting fewer vectors to its own decisions."""

import argparse
import timeit
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_file_options, dialect_of, whole_number
from widemargin.cli.outputs import check_outputs

#: One row in so many is held out.
_PARTS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin compress model.wm wine.csv --vectors 10 -o small.wm"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("file", type=Path, metavar="FILE", help="typical rows, such as the training file")
    add("--vectors", type=whole_number(1), metavar="N", required=True, help="how many to keep")
    add("--output", "-o", type=Path, metavar="MODEL", required=True, help="where to save it")
    add("--json", action="store_true", help="print the results as JSON")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np
    from sklearn.utils import _safe_indexing

    from widemargin import compress, load, save
    from widemargin.cli.summary import Summary
    from widemargin.estimators.wrappers import as_table_model, unwrap
    from widemargin.exchange.libsvm import as_wide_as
    from widemargin.tables.reading.examples import reread

    check_outputs([arguments.model, arguments.file], model=arguments.output)
    model = as_table_model(loaded := load(arguments.model))
    if not hasattr(unwrap(model).estimator, "support_"):
        raise ValueError(
            f"{arguments.model} is a linear machine, which has no vectors to compress."
        )
    reading = arguments.file, dialect_of(arguments), model.encoder_, None, None
    X, model = as_wide_as(reread(*reading, has_targets=False, is_new=True)[0], model)
    if X.shape[0] < _PARTS:
        raise ValueError(f"{arguments.file} needs {_PARTS} rows, so that one can be held out.")
    order = np.random.default_rng(0).permutation(X.shape[0])
    new, known = (_safe_indexing(X, rows) for rows in np.split(order, [len(order) // _PARTS]))
    small = compress(model, known, arguments.vectors)
    save(small.estimator_ if model.estimator_ is loaded else small, arguments.output)

    summary, features = Summary(arguments.json), model.transform(new)
    before, after = (unwrap(each).without_table() for each in (model, small))
    count, sizes = (
        len(model.support_),
        [p.stat().st_size for p in (arguments.model, arguments.output)],
    )
    line = f"{arguments.vectors:,} vectors of {count:,}; {sizes[1]:,} bytes of {sizes[0]:,}"
    summary.add("Size", [line], vectors=arguments.vectors, original_vectors=count, bytes=sizes[1])
    ratio = _seconds(before, features) / _seconds(after, features)
    summary.add("Speed-up", [f"{ratio:.1f} times, on {features.shape[0]:,} rows"], speed_up=ratio)
    line, agreement = _agreement(before, after, features)
    summary.add(
        "Agreement", [f"{line} on {features.shape[0]:,} held-out rows"], agreement=agreement
    )
    summary.add("Saved", [str(arguments.output)], output=str(arguments.output))
    summary.finish()


def _seconds(model: Any, X: Any) -> float:
    return min(timeit.repeat(lambda: model.predict(X), number=1, repeat=3))


def _agreement(before: Any, after: Any, X: Any) -> tuple[str, float]:
    from sklearn.base import is_regressor
    from sklearn.metrics import r2_score

    old, new = before.predict(X), after.predict(X)
    if is_regressor(before):
        score = float(r2_score(old, new))
        return f"R² {score:.4f} against the original's predictions", score
    return f"the same label for {(old == new).mean():.2%}", float((old == new).mean())
