"""Train on a real data set, and show the accuracy and the certificate."""

import argparse
from pathlib import Path

from widemargin.cli.outputs import check_outputs

#: With two columns, the report's player can draw the boundary as it moves.
_PLANE = ["worst radius", "worst concave points"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write an HTML page that replays a fit"
    )


def run(arguments: argparse.Namespace) -> None:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from widemargin import SVC, explain
    from widemargin.cli.summary import Summary, show

    check_outputs([], report=arguments.report)
    tumours = load_breast_cancer(as_frame=True)
    labels = tumours.target_names[tumours.target]
    X, X_new, y, y_new = train_test_split(tumours.data, labels, stratify=labels, random_state=0)
    show(
        "Data",
        [
            "Breast Cancer Wisconsin (Wolberg, Street and Mangasarian), from scikit-learn",
            f"{len(labels)} tumours, benign or malignant, with {X.shape[1]} measurements each",
        ],
    )
    show("Training", [f"on {len(y)} of them (the first run also compiles the solver)"])
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    Summary(as_json=False).model(model[-1])
    show("Score", [f"accuracy {model.score(X_new, y_new):.2%} on the other {len(y_new)}"])
    if arguments.report:
        traced = explain.trace(model.set_params(svc__solver="second-order"), X[_PLANE], y)
        title, steps = "Benign or malignant, from two measurements", len(traced.steps)
        explain.report(traced, X[_PLANE], y, arguments.report, title=title)
        show("Report", [f"{arguments.report} replays {steps} steps of SMO on two measurements"])
