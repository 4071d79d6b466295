"""Fast, certified support vector machines that show their work.

Names are loaded on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.estimators.kernel.classifiers import SVC, NuSVC
    from widemargin.estimators.kernel.one_class import OneClassSVM
    from widemargin.estimators.kernel.regressors import SVR, NuSVR
    from widemargin.estimators.linear.machines import LinearSVC, LinearSVR, l1_min_c
    from widemargin.estimators.search.searches import SVCCV, SVRCV
    from widemargin.estimators.table_model import TableModel
    from widemargin.exchange.c_source import to_c
    from widemargin.exchange.certify import certify
    from widemargin.exchange.compress import compress
    from widemargin.exchange.onnx import to_onnx
    from widemargin.exchange.scikit_learn.convert import from_sklearn, to_sklearn
    from widemargin.exchange.scikit_learn.patch import patch_sklearn, unpatch_sklearn
    from widemargin.exchange.storage import load, save
    from widemargin.solvers.certificate import Certificate

__version__ = "1.2.0"

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "Certificate",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "TableModel",
    "certify",
    "compress",
    "from_sklearn",
    "l1_min_c",
    "load",
    "patch_sklearn",
    "save",
    "to_c",
    "to_onnx",
    "to_sklearn",
    "unpatch_sklearn",
]

_HOMES = {
    "SVC": "estimators.kernel.classifiers",
    "NuSVC": "estimators.kernel.classifiers",
    "SVR": "estimators.kernel.regressors",
    "NuSVR": "estimators.kernel.regressors",
    "OneClassSVM": "estimators.kernel.one_class",
    "LinearSVC": "estimators.linear.machines",
    "LinearSVR": "estimators.linear.machines",
    "l1_min_c": "estimators.linear.machines",
    "SVCCV": "estimators.search.searches",
    "SVRCV": "estimators.search.searches",
    "TableModel": "estimators.table_model",
    "certify": "exchange.certify",
    "compress": "exchange.compress",
    "to_c": "exchange.c_source",
    "save": "exchange.storage",
    "load": "exchange.storage",
    "to_onnx": "exchange.onnx",
    "to_sklearn": "exchange.scikit_learn.convert",
    "from_sklearn": "exchange.scikit_learn.convert",
    "patch_sklearn": "exchange.scikit_learn.patch",
    "unpatch_sklearn": "exchange.scikit_learn.patch",
    "Certificate": "solvers.certificate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    return getattr(import_module(f"widemargin.{_HOMES[name]}"), name)


def _blank(name: str) -> Any:
    """An empty instance of a public class. Pickles name this function, so it must stay here."""
    kind = __getattr__(name)
    return kind.__new__(kind)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
