"""Turns an estimator's own numpy code into ONNX, so that no formula is written twice.

A Tensor stands in for the array of rows, and records each operation on it as a node. Estimators
from scikit-learn are converted by skl2onnx and set into the same graph.
"""

from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.base import is_classifier

# onnx.helper would default to versions that the machine's onnxruntime refuses.
IR_VERSION = 10
OPSETS = {"": 18, "ai.onnx.ml": 3}

_UFUNCS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul",
    "negative": "Neg", "log": "Log", "exp": "Exp", "sqrt": "Sqrt", "maximum": "Max",
    "minimum": "Min", "greater_equal": "GreaterOrEqual",
}  # fmt: skip


class Trace:
    """The graph so far. Names count up, so the same estimator gives the same bytes."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> "Tensor":
        names = [self._name_of(one) for one in inputs]
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return Tensor(self, output)

    def embed(self, estimator: Any, rows: "Tensor", method: str) -> "Tensor":
        """Classifiers and clusterers give the label first, and then probabilities or distances."""
        example = np.zeros((1, estimator.n_features_in_), rows.dtype)
        options = {"zipmap": False} if is_classifier(estimator) else None
        model = to_onnx(estimator, example, target_opset=OPSETS, options=options)
        for place, node in enumerate(model.graph.node):
            node.name = f"node{place}"
        graph = onnx.compose.add_prefix_graph(model.graph, f"s{len(self._nodes)}_")
        self._nodes += [helper.make_node("Identity", [rows.name], [graph.input[0].name])]
        self._nodes += graph.node
        self._constants += graph.initializer
        return Tensor(self, graph.output[0 if method == "predict" else -1].name).astype(np.float64)

    def to_bytes(self, width: int, outputs: dict[str, "Tensor"]) -> bytes:
        def matrix(name: str, columns: int | None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, columns])

        named = [helper.make_node("Identity", [one.name], [name]) for name, one in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "tbm-edge",
            [matrix("inputs", width)],
            [matrix(name, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid(*one) for one in OPSETS.items()]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        content: bytes = model.SerializeToString(deterministic=True)
        return content

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return value.name
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class Tensor(NDArrayOperatorsMixin):
    """The part of numpy's interface that the estimators use. Anything else raises."""

    def __init__(self, trace: Trace, name: str, dtype: type = np.float64) -> None:
        self.trace, self.name, self.dtype = trace, name, dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        operands = [x if isinstance(x, Tensor) else np.asarray(x, np.float64) for x in inputs]
        return self.trace.node(_UFUNCS[ufunc.__name__], *operands)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not np.hstack:
            return NotImplemented
        return self.trace.node("Concat", *args[0], axis=1)

    def __getitem__(self, key: tuple[slice, int | list[int]]) -> "Tensor":
        """Columns, as in `rows[:, 0]` and `rows[:, [0, 2]]`."""
        return self.trace.node("Gather", self, np.asarray(key[1], np.int64), axis=1)

    def astype(self, dtype: type) -> "Tensor":
        cast = self.trace.node("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        return Tensor(self.trace, cast.name, dtype)

    def reshape(self, *shape: int) -> "Tensor":
        return self.trace.node("Reshape", self, np.array(shape, np.int64))

    def sum(self, axis: int, keepdims: bool) -> "Tensor":
        return self.trace.node("ReduceSum", self, np.array([axis]), keepdims=int(keepdims))

    def min(self, axis: int, keepdims: bool) -> "Tensor":
        return self.trace.node("ReduceMin", self, np.array([axis]), keepdims=int(keepdims))

    def argmax(self, axis: int, keepdims: bool) -> "Tensor":
        return self.trace.node("ArgMax", self, axis=axis, keepdims=int(keepdims))
