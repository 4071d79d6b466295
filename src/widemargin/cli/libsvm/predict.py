"""`widemargin-svm-predict`: LIBSVM's `svm-predict`."""

from widemargin.cli.libsvm.options import run_tool, split_arguments
from widemargin.cli.outputs import check_outputs

USAGE = """\
Usage: widemargin-svm-predict [options] test_file model_file output_file
options:
-b probability_estimates : 1 to write probabilities too, from a model trained with -b 1 (default 0)
-q : print no score
"""


def main(words: list[str] | None = None) -> int:
    return run_tool(USAGE, _run, words)


def _run(words: list[str]) -> None:
    arguments = split_arguments(words, {"b": 1, "q": 0}, range(3, 4))
    test_path, model_path, output_path = arguments.files
    check_outputs([test_path, model_path], libsvm_predictions=output_path)
    import numpy as np

    from widemargin.cli.libsvm.scores import accuracy, regression_scores
    from widemargin.formats.files import atomic_output
    from widemargin.formats.libsvm.data import iter_libsvm
    from widemargin.formats.libsvm.model import read_model
    from widemargin.models.libsvm import NOISE_MODEL
    from widemargin.runtime.threads import thread_count

    def say(line: str) -> None:
        if not arguments.has("q"):
            print(line, flush=True)

    fitted, asked = read_model(model_path), bool(arguments.last("b", "0").whole())
    if asked and not fitted.has_probabilities:
        raise ValueError(f"{model_path} does not support probability estimates. Train with -b 1.")
    if fitted.has_probabilities and not asked:
        say("Model supports probability estimates, but disabled in prediction.")
    if asked and fitted.regresses:
        say(f"{NOISE_MODEL}{fitted.noise_scale:g}")

    chunks = []
    with atomic_output(output_path) as file:
        if asked and not fitted.regresses:
            labels = " ".join(f"{label:.0f}" for label in fitted.labels)
            file.write(f"labels {labels}\n".encode() if labels else b"label normal outlier\n")
        for X, y in iter_libsvm(test_path, first_index=0):
            columns = fitted.predict(X, thread_count(None), probabilities=asked)
            line = b"%.17g" + b" %g" * (columns.shape[1] - 1) + b"\n"
            file.write(line * len(columns) % tuple(columns.ravel().tolist()))
            chunks.append(np.stack([columns[:, 0], y]))
    predictions, targets = np.hstack(chunks)
    if fitted.regresses:
        for score in regression_scores(predictions, targets):
            say(f"{score} (regression)")
    else:
        score, right = accuracy(predictions, targets)
        say(f"{score} ({right}/{len(targets)}) (classification)")
