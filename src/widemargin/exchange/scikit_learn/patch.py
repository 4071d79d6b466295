"""`patch_sklearn` and `unpatch_sklearn`."""

from typing import Any

import sklearn.svm

import widemargin
from widemargin.exchange.scikit_learn.internals import ORIGINALS

#: What `sklearn.svm` held before the patch. It is empty while there is no patch.
_replaced: dict[str, Any] = {}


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
    for name in ORIGINALS:
        _replaced.setdefault(name, getattr(sklearn.svm, name))
        setattr(sklearn.svm, name, getattr(widemargin, name))


def unpatch_sklearn() -> None:
    """Put back what `patch_sklearn` replaced. Without a patch, this does nothing."""
    while _replaced:
        setattr(sklearn.svm, *_replaced.popitem())
