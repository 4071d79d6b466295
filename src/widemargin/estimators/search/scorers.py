"""What a search must know of a scorer."""

import inspect
import warnings
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping


def takes_weights(scorer: Any, scoring: Any) -> bool:
    """Whether the sample weights go to the scorer, as they would in `GridSearchCV`."""
    if scorer is None:
        return True
    # A scorer that is given by its name has no way to make a request.
    if get_config()["enable_metadata_routing"] and not isinstance(scoring, str):
        mapping = MethodMapping().add(caller="fit", callee="score")
        router = MetadataRouter("the search").add(scorer=scorer, method_mapping=mapping)
        return bool(router.route_params(caller="fit", params={"sample_weight": 1}).scorer.score)
    if "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters:
        return True
    warnings.warn(
        f"The scoring {scoring} does not support sample_weight, so the fits are weighted and "
        "their scores are not.",
        stacklevel=5,
    )
    return False
