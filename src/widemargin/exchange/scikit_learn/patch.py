"""`patch_sklearn` and `unpatch_sklearn`."""

import sys
from importlib.machinery import PathFinder
from typing import Any

import sklearn.svm

import widemargin
from widemargin.exchange.scikit_learn.internals import ORIGINALS

#: What `sklearn.svm` held before the patch. It is empty while there is no patch.
_replaced: dict[str, Any] = {}


class _BeforeConverters:
    """Lifts the patch while skl2onnx is imported, which files its converters by these classes."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "skl2onnx" and _replaced else None
        if spec:
            run = spec.loader.exec_module

            def run_unpatched(module: Any) -> None:
                unpatch_sklearn()
                try:
                    run(module)
                finally:
                    patch_sklearn()

            spec.loader.exec_module = run_unpatched
        return spec


def patch_sklearn() -> None:
    """Put widemargin's seven estimators in `sklearn.svm`, in place of scikit-learn's.

    Call it before importing the code that should use them: a name that was already imported from
    `sklearn.svm` stays as it is. So do existing models and their pickles.

    Examples
    --------
    >>> import widemargin
    >>> widemargin.patch_sklearn()
    >>> from sklearn.svm import SVC
    >>> SVC is widemargin.SVC
    True
    >>> widemargin.unpatch_sklearn()
    """
    if not any(isinstance(finder, _BeforeConverters) for finder in sys.meta_path):
        sys.meta_path.insert(0, _BeforeConverters())
    for name in ORIGINALS:
        _replaced.setdefault(name, getattr(sklearn.svm, name))
        setattr(sklearn.svm, name, getattr(widemargin, name))


def unpatch_sklearn() -> None:
    """Put back what `patch_sklearn` replaced. Without a patch, this does nothing."""
    while _replaced:
        setattr(sklearn.svm, *_replaced.popitem())
