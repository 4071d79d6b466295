"""The parts of their documentation that the kernel estimators share."""

from inspect import cleandoc

from widemargin.estimators.base import Class

_PARTS = {
    "{kernel parameters}": """\
kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto" or
        "precomputed". A callable takes two blocks of rows and returns their matrix of values.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features * X.var()), with rows counted by their weight. For
        "laplacian" and "chi2", a feature's typical distance replaces the variance. "auto" is
        1 / n_features.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT violation that counts as optimal.
    shrinking : bool, default=True
        Whether settled rows are set aside until the next check of all rows.
    cache_size : float, default=200
        Megabytes for stored kernel values.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most steps (two-variable or Newton) for each binary problem; -1 is no limit.
    solver : str, default="auto"
        "auto" is SMO on working sets, with a Newton finish. `SVC` also has the textbook solvers
        "platt", "simplified", "worst-violator" and "second-order", for up to 5,000 rows in each
        pair of classes.
    n_jobs : int, optional
        Threads for fitting and predicting. None is every usable core.
    warm_start : bool, default=False
        Whether a fit starts from the last one's multipliers, matched by row number.
    max_time : float, optional
        Seconds after which the solver stops. A check that would take long is left out.
    checkpoint : path, optional
        A file that keeps the fit's progress, and from which the same fit resumes. It is deleted
        when the fit is solved.""",
    "{classifier parameters}": """\
probability : bool, default=False
        Whether to calibrate `predict_proba` on five inner folds.
    predict_by_probability : bool, default=False
        Whether `predict` is the most probable class. Needs `probability=True`.
    class_weight : dict or "balanced", optional
        A factor on each class's bounds. "balanced" counts rows by their weight.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, a column for each class or for each pair.
    break_ties : bool, default=False
        Whether tied votes go to the more confident class, rather than the first.
    random_state : int or RandomState, optional
        Seeds the inner folds and the textbook solvers. None is a fixed seed.""",
    "{attributes}": """\
certificate_ : Certificate
        How near the model is to the optimum.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        The model, as in scikit-learn. They are read-only.
    n_iter_ : int or array
        The steps taken; for a classifier, one count for each pair of classes.
    fit_status_ : int
        0 if the certificate says "optimal" or "stationary", else 1.""",
    "{search parameters}": """\
gammas : int or list of float, optional
        The values of gamma, or how many to take from 2⁻⁶ to 2⁴ times `gamma="scale"` (2⁻⁴ to 2
        for "poly" and "sigmoid", 2⁻⁴ to 2⁶ for "chi2"). If it is left out, the search finds its
        own, within 2⁻¹⁶ and 2¹⁰ times that. Other kernels have no gamma.
    transformer : scikit-learn transformer, optional
        A clone is fitted on each fold's training rows, and one on all rows for the refit.
    cv : int, splitter or iterable of (train, test), default=5
        As for `GridSearchCV`.
    scoring : str or callable, optional
        As for `GridSearchCV`. None is the estimator's own `score`.
    kernel, degree, coef0, tol
        As for `SVC`. `kernel` may also be a list of the built-in kernels' names.
    max_time : float, optional
        Seconds for all the folds of one cell, and for the refit.
    cache_size : float, default=1024
        Megabytes for the kernel values that folds and values of C share.
    n_jobs : int, optional
        Threads. None is every usable core.
    distributed : bool, default=False
        Whether the cells go to the workers of the current Dask client.
    verbose : bool, default=False
        Whether to show a progress bar.""",
    "{search attributes}": """\
cv_results_ : dict of columns
        As in `GridSearchCV`, with each cell's worst `status` and `kkt_violation`. Cells that were
        not solved to `tol` rank below all that were. One that was `dropped` has no mean score.
    held_out_values_ : array
        The best cell's `decision_function`, or prediction, for each row from the fold that held
        it out. A model file does not keep them.
    best_params_, best_score_, best_index_, n_splits_
        As in `GridSearchCV`.
    best_estimator_
        The best cell, refitted on all rows. Its fitted attributes, such as `certificate_` and
        `support_`, are the search's too. With a transformer, it is a `Pipeline` of the two.""",
}


def with_shared_parts(estimator: Class) -> Class:
    text = cleandoc(estimator.__doc__ or "")
    for name, part in _PARTS.items():
        text = text.replace(name, part.replace("\n    ", "\n"))
    estimator.__doc__ = text
    return estimator
