"""What X may be for each kind of kernel, and the kernel that an estimator's parameters name."""

from typing import Any

from scipy import sparse
from sklearn import get_config

from widemargin.cluster.collections import sample_row
from widemargin.estimators.inputs import checked_rows
from widemargin.formats.sparse import checked_sparse
from widemargin.kernels.kernel import Kernel, row_count
from widemargin.kernels.kinds import kind_of
from widemargin.kernels.parameters import KernelParameters


def training_rows(estimator: Any, X: Any) -> Any:
    kind = kind_of(estimator.kernel)
    if kind.is_callable:
        for name in "n_features_in_", "feature_names_in_":
            vars(estimator).pop(name, None)
        return _any_rows(X)
    if kind.has_features:
        X = checked_rows(estimator, X, fitting=True)
        # The fitted attributes are of the same sparse type as these rows.
        wants_array = sparse.issparse(X) and get_config().get("sparse_interface") == "sparray"
        return sparse.csr_array(X) if wants_array else X
    K = checked_rows(estimator, _dense_only(X), fitting=True)
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {K.shape[0]}x{K.shape[1]} matrix."
        )
    return K


def check_dask_rows(estimator: Any, X: Any, *, fitting: bool) -> None:
    """Check all but the values, which the workers check."""
    if not kind_of(estimator.kernel).has_features:
        raise ValueError("A Dask collection needs a built-in kernel. Or pass X.compute().")
    if fitting and estimator.solver != "auto":
        raise ValueError("The textbook solvers are for small data. Pass X.compute().")
    checked_rows(estimator, sample_row(X), fitting=fitting)


def query_rows(estimator: Any, kernel: Kernel, X: Any) -> Any:
    if kernel.kind.is_callable:
        return _any_rows(X)
    return checked_rows(estimator, X if kernel.has_features else _dense_only(X), fitting=False)


def _dense_only(K: Any) -> Any:
    if sparse.issparse(K):
        raise TypeError("Sparse precomputed kernels are not supported. Pass K.toarray().")
    return K


def _any_rows(X: Any) -> Any:
    """A callable kernel gets rows as the user gave them, in a container that can be indexed."""
    if row_count(X) == 0:
        raise ValueError("X has no rows.")
    return checked_sparse(X)


def kernel_parameters(estimator: Any) -> KernelParameters:
    return KernelParameters(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0)
