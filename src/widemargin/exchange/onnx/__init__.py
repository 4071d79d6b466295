"""Fitted estimators as ONNX graphs. This module loads without the optional packages."""

from importlib.util import find_spec
from typing import Any


def to_onnx(model: Any) -> bytes:
    """Return a fitted model, with its preprocessing, as the content of an ONNX file.

    The graph computes in float64. Its input is `X`, and its outputs are `prediction` and, if the
    model has them, `scores` and `probabilities`. It is run in onnxruntime and compared with the
    model before it is returned. A step or a kernel that it cannot hold is refused by name.

    Parameters
    ----------
    model : a fitted model that `save` takes, with no free text or dates

    Examples
    --------
    >>> import onnxruntime, widemargin
    >>> model = widemargin.SVC().fit([[0], [1]], ["low", "high"])
    >>> session = onnxruntime.InferenceSession(widemargin.to_onnx(model))
    >>> session.run(["prediction"], {"X": [[0.9]]})[0].tolist()
    ['high']
    """
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise ImportError("ONNX needs the extra 'onnx': pip install 'widemargin[onnx]'")
    from widemargin.exchange.onnx.export import checked_graph

    return checked_graph(model)
