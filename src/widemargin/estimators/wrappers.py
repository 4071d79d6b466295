"""Finding the support vector machine inside a Pipeline, a fitted search or a table model."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from widemargin.estimators.table_model import TableModel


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
            inner = model.estimator
        elif hasattr(model, "best_estimator_"):
            inner = model.best_estimator_
        else:
            return Unwrapped(model, steps, wrappers)
        wrappers.append(model)
        model = inner
