"""Fast, certified support vector machines that show their work.

Names are loaded on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.estimators.certify import certify
    from widemargin.estimators.classifiers import SVC, NuSVC
    from widemargin.estimators.linear import LinearSVC, LinearSVR, l1_min_c
    from widemargin.estimators.one_class import OneClassSVM
    from widemargin.estimators.regressors import SVR, NuSVR
    from widemargin.estimators.search import SVCCV, SVRCV
    from widemargin.estimators.storage import load, save
    from widemargin.solvers.certificate import Certificate

__version__ = "1.0.0"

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
    "certify",
    "l1_min_c",
    "load",
    "save",
]

_HOMES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regressors",
    "NuSVR": "estimators.regressors",
    "OneClassSVM": "estimators.one_class",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "l1_min_c": "estimators.linear",
    "SVCCV": "estimators.search",
    "SVRCV": "estimators.search",
    "certify": "estimators.certify",
    "save": "estimators.storage",
    "load": "estimators.storage",
    "Certificate": "solvers.certificate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    return getattr(import_module(f"widemargin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
