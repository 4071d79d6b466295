"""Store one of everything in a new folder, once for each format version: make_fixtures.py FOLDER"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import widemargin as wm
from widemargin.cli.main import main

X = np.sin(np.arange(1, 91).reshape(30, 3) ** 2.0).round(3)
LABELS = np.array(["ash", "elm", "øk"])[np.argsort(np.argsort(X[:, 0])) // 10]
TARGETS = X[:, 0] - X[:, 1] * X[:, 2]
TABLE = pd.DataFrame({"height": X[:, 0], "soil": np.where(X[:, 1] > 0, "clay", "sand")})
TABLE.loc[3, "height"] = np.nan
NOTES = TABLE.assign(
    note=[f"tall {name} by the {'road' if k % 2 else 'river'}" for k, name in enumerate(LABELS)],
    planted=pd.date_range("2020-01-15", periods=30, freq="41D").strftime("%Y-%m-%d"),
)

#: A name, its estimator, and what it is fitted on.
MODELS = {
    "svc": (wm.SVC(probability=True, class_weight={"elm": 2}), X, LABELS),
    "svc-sparse-linear": (wm.SVC(kernel="linear"), sparse.csr_matrix(X), LABELS == "ash"),
    "svc-precomputed": (wm.SVC(kernel="precomputed"), X @ X.T, LABELS),
    "nusvc-frame": (wm.NuSVC(nu=0.3), pd.DataFrame(X, columns=["a", "b", "c"]), LABELS),
    "svr": (wm.SVR(kernel="poly", coef0=1), X, TARGETS),
    "nusvr": (wm.NuSVR(kernel="sigmoid", gamma=0.1), X, TARGETS),
    "oneclass": (wm.OneClassSVM(nu=0.2), X, None),
    "linearsvc": (wm.LinearSVC(), X, LABELS),
    "linearsvr": (wm.LinearSVR(), X, TARGETS),
    "svccv": (wm.SVCCV(Cs=2, gammas=2, cv=2, probability=True), X, LABELS),
    "svrcv": (wm.SVRCV(Cs=2, gammas=1, epsilons=1, cv=2), X, TARGETS),
    "laplacian": (wm.SVR(kernel="laplacian"), X, TARGETS),
    "pipeline": (make_pipeline(StandardScaler(), wm.SVC(probability=True)), X, LABELS),
    "pipeline-chi2": (make_pipeline(MinMaxScaler(clip=True), wm.SVC(kernel="chi2")), X, LABELS),
    "text-and-date": (wm.TableModel(wm.SVC(), text=["note"], date=["planted"]), NOTES, LABELS),
    "quantile": (wm.SVR(quantile=0.8), X, TARGETS),
    "anomalies": (wm.TableModel(wm.OneClassSVM(nu=0.2)), TABLE, None),
    "threshold": (FixedThresholdClassifier(wm.SVC(), threshold=0.3), X, LABELS == "ash"),
    "calibrated": (CalibratedClassifierCV(wm.SVC(), cv=2, ensemble=False), X, LABELS),
    "adaptive": (wm.SVCCV(cv=2, transformer=StandardScaler()), X, LABELS),
}
#: Options of `train`, for the models that it makes.
TRAINED = {
    "table": "--target tree --ignore plot --ignore yield --probability",
    "table-decision": "--target is_ash --ignore tree --ignore yield --group plot "
    "--positive yes --threshold 0.2",
    "table-interval": "--target yield --ignore tree --ignore plot",
}
ROWS = {name: rows for name, (_, rows, _) in MODELS.items()} | dict.fromkeys(TRAINED, TABLE)
ROWS["compressed"] = X


def behaviour(model, rows):
    methods = "predict", "decision_function", "predict_proba"
    found = {
        name: getattr(model, name)(rows)[:4].tolist() for name in methods if hasattr(model, name)
    }
    model = model[-1] if hasattr(model, "steps") else model
    if not getattr(model, "certificate_", None):  # A wrapper, or a compressed model.
        return found | {"parameters": {}}
    parameters = getattr(model, "estimator", model).get_params()
    return found | {
        "certificate": repr([model.certificate_, *model.certificate_.pairs]),
        "parameters": {name: repr(value) for name, value in parameters.items()},
        "best": repr([getattr(model, name, None) for name in ("best_params_", "best_score_")]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir()
    for name, (estimator, rows, y) in MODELS.items():
        wm.save(estimator.fit(rows, y), folder / f"{name}.wm")
    models = {name: model for name, (model, _, _) in MODELS.items()}
    models["compressed"] = wm.compress(models["svr"], X, 4)
    wm.save(models["compressed"], folder / "compressed.wm")
    more = {"tree": LABELS, "plot": np.arange(30) % 10, "yield": TARGETS}
    for name, options in TRAINED.items():
        more |= {"is_ash": np.where(LABELS == "ash", "yes", "no")} if "is_ash" in options else {}
        TABLE.assign(**more).to_csv(table := folder / "table.csv", index=False)
        more.pop("is_ash", None)
        assert not main(["train", str(table), *options.split(), "-o", str(folder / f"{name}.wm")])
        table.unlink()
        models[name] = wm.load(folder / f"{name}.wm")
    (folder / "models.pickle").write_bytes(pickle.dumps(models, protocol=4))
    expected = {name: behaviour(model, ROWS[name]) for name, model in models.items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    wm.SVC(gamma=1, max_iter=3, checkpoint=folder / "svc.checkpoint").fit(X, LABELS)
