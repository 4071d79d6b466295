"""`widemargin-svm-scale`: LIBSVM's `svm-scale`."""

import sys

from widemargin.cli.libsvm.options import run_tool, split_arguments, warn
from widemargin.cli.outputs import check_outputs

USAGE = """\
Usage: widemargin-svm-scale [options] data_filename
options:
-l lower : what each feature's least value becomes (default -1)
-u upper : what each feature's greatest value becomes (default +1)
-y y_lower y_upper : scale the targets too, to these limits
-s save_filename : write the ranges to this file
-r restore_filename : use the ranges in this file
"""


def main(words: list[str] | None = None) -> int:
    return run_tool(USAGE, _run, words)


def _run(words: list[str]) -> None:
    arguments = split_arguments(words, dict.fromkeys("lusr", 1) | {"y": 2}, range(1, 2))
    limits = arguments.last("l", "-1").finite(), arguments.last("u", "1").finite()
    target_limits = arguments.last("y", "0", "1").finite(0), arguments.last("y", "0", "1").finite(1)
    if any(lower >= upper for lower, upper in (limits, target_limits)):
        raise ValueError("inconsistent lower/upper specification")
    if arguments.has("r") and arguments.has("s"):
        raise ValueError("cannot use -r and -s simultaneously")
    if arguments.has("s"):
        check_outputs(arguments.files, libsvm_range=arguments.last("s").values[0])
    import numpy as np

    from widemargin.formats.files import atomic_output
    from widemargin.formats.libsvm.data import format_rows, read_rows
    from widemargin.formats.libsvm.range import Ranges, Span, read_ranges, write_ranges
    from widemargin.kernels.rows import summarise

    (path,) = arguments.files
    X, y, _ = read_rows(path, first_index=0)
    if (X.indices == 0).any():
        warn("minimal feature index is 0, but indices should start from 1")
    columns = summarise(X, np.arange(len(y)))
    varying = np.flatnonzero(columns.low != columns.high)
    target = Span(*target_limits, y.min(), y.max()) if arguments.has("y") else None
    ranges = Ranges(varying, Span(*limits, columns.low, columns.high).of(varying), target)
    if arguments.has("r"):
        (range_path,) = arguments.last("r").values
        ranges = read_ranges(range_path)
        for index in np.setdiff1d(varying, ranges.indices):
            warn(
                f"feature index {index} appeared in file {path} was not seen in the scaling "
                f"factor file {range_path}. The feature is scaled to 0."
            )
    if arguments.has("s"):
        with atomic_output(arguments.last("s").values[0]) as file:
            write_ranges(file, ranges)

    if target := ranges.target or target:
        y = target.apply(y)
    written = 0
    for part, block in ranges.scaled_blocks(X):
        sys.stdout.buffer.writelines(format_rows(y[part], block, exact=False))
        written += block.nnz
    if written > X.nnz:
        warn(
            f"original #nonzeros {X.nnz}\n       > new      #nonzeros {written}\n"
            "If feature values are non-negative and sparse, use -l 0 rather than the default -l -1"
        )
