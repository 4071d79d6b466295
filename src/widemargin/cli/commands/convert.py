"""Convert a model to or from LIBSVM's format, or to ONNX or C."""

import argparse
import re
from pathlib import Path
from typing import Any

from widemargin.cli.outputs import check_outputs

_SUFFIXES = {".wm": "widemargin", ".model": "libsvm", ".onnx": "onnx", ".c": "c"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin convert model.wm model.onnx"
    parser.add_argument(
        "model", metavar="MODEL", help="a widemargin model file, or one of LIBSVM's"
    )
    parser.add_argument(
        "output", metavar="OUTPUT", help="the file to write: NAME.wm, .model, .onnx or .c"
    )
    parser.add_argument(
        "--to", choices=_SUFFIXES.values(), help="the format, if the output's name does not say"
    )
    parser.add_argument(
        "--range",
        metavar="FILE",
        help="svm-scale's range file: written beside a LIBSVM model, or read with one",
    )
    parser.add_argument(
        "--features",
        type=int,
        metavar="N",
        help="from LIBSVM: how many features rows have (default: the largest index in the model)",
    )
    parser.add_argument(
        "--drop-preprocessing",
        action="store_true",
        help="to LIBSVM: leave out the encoding, filling or scaling that its files cannot hold",
    )
    parser.add_argument(
        "--number-labels",
        action="store_true",
        help="to LIBSVM: number the classes from 0 if their labels are not whole numbers",
    )


def run(arguments: argparse.Namespace) -> None:
    from widemargin.formats.files import atomic_output, open_input

    with open_input(arguments.model) as file:
        source = "widemargin" if file.readline(80).startswith(b"widemargin") else "libsvm"
    target = _target_format(arguments)
    _check_arguments(arguments, source, target)
    read, written = (arguments.range, None) if source == "libsvm" else (None, arguments.range)
    kind = {"widemargin": "model", "libsvm": "libsvm_model"}.get(target, target)
    check_outputs([arguments.model, read], **{kind: arguments.output}, libsvm_range=written)
    from widemargin.exchange.storage import load, save

    model = _read_libsvm(arguments) if source == "libsvm" else load(arguments.model)
    if target == "widemargin":
        save(model, arguments.output)
    elif target == "libsvm":
        _write_libsvm(model, arguments)
    elif target == "c":
        from widemargin.exchange.c_source import to_c

        name = re.sub(r"\W", "_", Path(arguments.output).name.partition(".")[0], flags=re.ASCII)
        content = to_c(model, name if name[:1].isalpha() else f"model_{name}")
        with atomic_output(arguments.output) as file:
            file.write(content.encode())
    else:
        from widemargin.exchange.onnx import to_onnx

        with atomic_output(arguments.output) as file:
            file.write(to_onnx(model))


def _target_format(arguments: argparse.Namespace) -> str:
    from widemargin.formats.files import COMPRESSIONS

    suffixes = [s for s in Path(arguments.output.lower()).suffixes if s not in COMPRESSIONS]
    if target := arguments.to or _SUFFIXES.get("".join(suffixes[-1:])):
        return target
    raise ValueError(
        f"The name {arguments.output} does not say which format to write. End it in .wm, .model, "
        ".onnx or .c, or pass --to."
    )


def _check_arguments(arguments: argparse.Namespace, source: str, target: str) -> None:
    from widemargin.formats.limits import MAX_FEATURES

    if source == target == "widemargin":
        raise ValueError(f"{arguments.model} is a widemargin model file already.")
    if source == target:
        raise ValueError(f"{arguments.model} is not a widemargin model file.")
    if arguments.range and "libsvm" not in (source, target):
        raise ValueError("--range goes with a LIBSVM model. ONNX and C hold their own scaling.")
    if arguments.features is not None and source != "libsvm":
        raise ValueError("--features applies only when a LIBSVM model is read.")
    if (arguments.features or 0) > MAX_FEATURES:
        raise ValueError(f"--features is above the limit of {MAX_FEATURES:,}.")
    if (arguments.drop_preprocessing or arguments.number_labels) and target != "libsvm":
        raise ValueError("--drop-preprocessing and --number-labels apply only to LIBSVM's format.")


def _read_libsvm(arguments: argparse.Namespace) -> Any:
    from widemargin.exchange.libsvm import from_libsvm
    from widemargin.formats.libsvm.model import read_model
    from widemargin.formats.libsvm.range import read_ranges

    ranges = read_ranges(arguments.range) if arguments.range else None
    return from_libsvm(read_model(arguments.model), ranges, arguments.features)


def _write_libsvm(model: Any, arguments: argparse.Namespace) -> None:
    from widemargin.exchange.libsvm import has_whole_labels, ranges_of, to_libsvm
    from widemargin.exchange.preprocessing import take_apart
    from widemargin.formats.files import atomic_output
    from widemargin.formats.libsvm.model import write_model
    from widemargin.formats.libsvm.range import write_ranges

    encoder, operations, estimator, *decision = take_apart(model, "LIBSVM's model format")
    losses = [] if arguments.drop_preprocessing else _lost_preprocessing(encoder, arguments.range)
    if operations and (arguments.range or not arguments.drop_preprocessing):
        losses.append(
            "it has a Normalizer, a selector or clip=True, which svm-scale cannot do. Pass "
            "--drop-preprocessing without --range, to do all the scaling yourself."
        )
    if any(decision):
        losses.append("a threshold or a calibration decides its labels. Convert it to ONNX or C.")
    if not (has_whole_labels(estimator) or arguments.number_labels):
        losses.append("its labels are not whole numbers. Pass --number-labels to number them.")
    if losses:
        heading = f"LIBSVM's model format cannot hold all of {arguments.model}:"
        raise ValueError("\n- ".join([heading, *losses]))

    with atomic_output(arguments.output) as file:
        write_model(file, to_libsvm(estimator, encoder.first_index))
        if arguments.range:
            with atomic_output(arguments.range) as range_file:
                write_ranges(range_file, ranges_of(encoder))
    for index, name in enumerate(encoder.feature_names or (), 1):
        print(f"feature {index}: {name}")
    if not has_whole_labels(estimator):
        for number, label in enumerate(estimator.classes_):
            print(f"label {number}: {label}")


def _lost_preprocessing(encoder: Any, range_path: str | None) -> list[str]:
    from widemargin.tables.table import listed

    losses = []
    if encoder.scales and not range_path:
        losses.append("it scales its features. Pass --range FILE to write that for svm-scale -r.")
    remedy = "Pass --drop-preprocessing to do that yourself."
    if texts := [column.name for column in encoder.columns if column.kind != "number"]:
        losses.append(f"it encodes the text or dates of {listed(texts, 3)} as numbers. {remedy}")
    if filled := [column.name for column in encoder.columns if column.n_filled]:
        losses.append(f"it fills the empty cells of {listed(filled, 3)}. {remedy}")
    return losses
