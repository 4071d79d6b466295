"""Finding the support vector machine inside a Pipeline, a fitted search or a table model."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from widemargin.estimators.table_model import TableModel, assemble
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column


class Unwrapped(NamedTuple):
    #: What is left when no wrapper remains. It is not checked, so it may be anything.
    estimator: Any
    #: What rows pass through on their way to it, in order. Each has `transform`.
    steps: list[Any]
    #: The wrappers, outermost first.
    wrappers: list[Any]

    def transform(self, X: Any) -> Any:
        """A user's rows, as `estimator` receives them."""
        for step in self.steps:
            X = step.transform(X)
        return X


def unwrap(model: Any) -> Unwrapped:
    steps: list[Any] = []
    wrappers: list[Any] = []
    while True:
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            inner = model[-1]
        elif isinstance(model, TableModel):
            steps.append(model)
            inner = model.estimator_
        elif hasattr(model, "best_estimator_"):
            inner = model.best_estimator_
        else:
            return Unwrapped(model, steps, wrappers)
        wrappers.append(model)
        model = inner


def as_table_model(model: Any) -> TableModel:
    """Return a fitted model as a table model. One that was not gets columns of unscaled numbers."""
    if (steps := unwrap(model).steps) and isinstance(steps[0], TableModel):
        return steps[0]
    columns = tuple(Column(str(name)) for name in getattr(model, "feature_names_in_", ()))
    is_sparse = not columns and get_tags(model).input_tags.sparse
    return assemble(model, Encoder(columns, model.n_features_in_, is_sparse=is_sparse))
