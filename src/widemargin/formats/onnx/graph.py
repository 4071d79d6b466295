"""Building an ONNX graph one operator at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

#: Old enough for most runtimes, and new enough for every operator used to take float64.
_OPSET, _ML_OPSET, _IR_VERSION = 15, 2, 8
ML_DOMAIN = "ai.onnx.ml"
#: An ONNX file holds at most 2 GiB. This leaves room for the rest of it.
_MOST_BYTES = 1.9 * 2**30


def check_size(n_bytes: int) -> None:
    if n_bytes > _MOST_BYTES:
        raise ValueError(
            f"The model is too large for ONNX: as dense matrices its numbers take over "
            f"{n_bytes / 2**30:.1f} GiB, and the limit is {_MOST_BYTES / 2**30} GiB. Compress it."
        )


class Graph:
    """Calling it adds an operator. A `str` operand names a tensor, and any other is a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._n_bytes = 0

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [self._name(operand) for operand in operands]
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, dtype: Any, width: int) -> str:
        self._inputs.append(_described(name, dtype, width))
        return name

    def output(self, name: str, tensor: str, dtype: Any, *width: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_described(name, dtype, *width))

    def cast(self, tensor: str, dtype: Any) -> str:
        return self("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, tensor: str, places: Any, axis: int = 1) -> str:
        return self("Gather", tensor, np.asarray(places, np.int64), axis=axis)

    def sum(self, tensor: str, axis: int, *, keepdims: bool = False) -> str:
        return self("ReduceSum", tensor, np.array([axis], np.int64), keepdims=int(keepdims))

    def serialised(self, version: str, metadata: Mapping[str, str]) -> bytes:
        graph = helper.make_graph(self._nodes, "svm", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        if any(node.domain == ML_DOMAIN for node in self._nodes):
            opsets.append(helper.make_opsetid(ML_DOMAIN, _ML_OPSET))
        model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=_IR_VERSION,
            producer_name="widemargin",
            producer_version=version,
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())

    def _name(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        self._n_bytes += np.asarray(operand).nbytes
        check_size(self._n_bytes)
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name


def _described(name: str, dtype: Any, *width: int) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *width])
