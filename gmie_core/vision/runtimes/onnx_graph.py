"""Write an ONNX graph as ordinary expressions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor

OPSET = 20
IR_VERSION = 10
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "MatMulIntegerToFloat", "MultiHeadAttention"}


class Graph:
    """Values are known by name. Any operand that is not a name becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *operands: Any, name: str | None = None, **attributes: Any) -> str:
        """Add one node, and return the name of its output."""
        output = name or f"{self._prefix}/{len(self._nodes)}"
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self._nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def include(self, model: onnx.ModelProto, *inputs: str) -> list[str]:
        """Apply another model, which this uses up, to `inputs`, and return the names of its outputs."""
        part = onnx.compose.add_prefix_graph(model.graph, f"{self._prefix}/{len(self._nodes)}/", inplace=True)
        for value, declared in zip(inputs, part.input, strict=True):
            self("Identity", value, name=declared.name)
        self._nodes += part.node
        self._constants += part.initializer
        return [output.name for output in part.output]

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, self._prefix, inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain == _RUNTIME_DOMAIN for node in self._nodes):
            opsets.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="gmie")

    def encoder(self, source: str, example: np.ndarray, embedding: str, dimension: int) -> onnx.ModelProto:
        """The model from the input `source`, which is like `example`, to `embedding` [1, dimension]."""
        self("Reshape", embedding, [1, dimension], name="embedding")
        kind = helper.np_dtype_to_tensor_dtype(example.dtype)
        return self.model(
            [helper.make_tensor_value_info(source, kind, example.shape)],
            [helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, dimension])],
        )

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, f"{self._prefix}/c{len(self._constants)}"))
        return self._constants[-1].name
