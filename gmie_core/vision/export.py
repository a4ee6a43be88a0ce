"""A whole classifier as one ONNX file: resizing, backbone, head and labels."""

import io
import json
import threading
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper

from gmie_core.vision.embedding import Embedder
from gmie_core.vision.onnx_graph import OPSET, Graph
from gmie_core.vision.onnx_runtime import backbone_graph

_FIXED_POINT = 2.0**22  # Pillow's, for resampling 8-bit images
_tracing = threading.Lock()


def export_classifier(
    embedder: Embedder, head: torch.nn.Module, labels: Sequence[str], metadata: dict[str, str]
) -> bytes:
    """A graph from `image`, uint8 RGB [height, width, 3], to `label`, `probabilities` and `unknown`.

    `labels` name the head's classes in order; `label` is empty for an unknown image. The backbone has the
    precision that `embedder` serves with. Raises ConversionError if ONNX cannot express it.
    """
    backbone = onnx.load(backbone_graph(embedder.backbone, allow_int8=embedder.runtime.startswith("onnx")))

    graph = Graph("classifier")
    pixels = resize_nodes(graph, "image", embedder.input_size)
    (embedding,) = graph.include(backbone, pixels)
    probabilities, similarity, unknown = graph.include(_trace(head, embedder.dimension), embedding)
    graph("Squeeze", probabilities, [0], name="probabilities")
    graph("Identity", similarity, name="similarity")
    graph("Identity", unknown, name="unknown")
    row = graph("Where", unknown, [len(labels)], graph("ArgMax", probabilities, axis=1, keepdims=0))
    graph("Gather", np.array([*labels, ""], dtype=object), row, name="label")

    model = graph.model(
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])],
        [
            helper.make_tensor_value_info("label", TensorProto.STRING, [1]),
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [len(labels)]),
            helper.make_tensor_value_info("unknown", TensorProto.BOOL, [1]),
            helper.make_tensor_value_info("similarity", TensorProto.FLOAT, [1]),
        ],
    )
    described = {
        "labels": json.dumps(list(labels), ensure_ascii=False),
        "threshold": str(head.threshold),
        "backbone": json.dumps(embedder.describe()),
    }
    helper.set_model_props(model, metadata | described)
    return model.SerializeToString()


def _trace(head: torch.nn.Module, dimension: int) -> onnx.ModelProto:
    """The TorchScript tracer leaves other threads' torch alone, which the newer exporter does not."""
    file = io.BytesIO()
    with _tracing:
        torch.onnx.export(head, (torch.ones(1, dimension),), file, opset_version=OPSET, dynamo=False)  # type: ignore[arg-type]
    return onnx.load_from_string(file.getvalue())


def resize_nodes(graph: Graph, image: str, size: int) -> str:
    """uint8 [height, width, 3] to [1, size, size, 3], equal to Pillow's bicubic resize in every bit.

    ONNX's own Resize rounds differently, and an int8 backbone turns that into other answers on close calls.
    """
    columns = _resize_last_axis(graph, graph("Transpose", image, perm=[2, 0, 1]), size)
    both = _resize_last_axis(graph, graph("Transpose", columns, perm=[0, 2, 1]), size)
    return graph("Unsqueeze", graph("Transpose", both, perm=[2, 1, 0]), [0])


def _resize_last_axis(graph: Graph, planes: str, size: int) -> str:
    length = graph("Cast", graph("Gather", graph("Shape", planes), 2), to=TensorProto.DOUBLE)
    # Each weight is split into three bytes around 128, so the image is never widened to more than 8 bits.
    rest = graph("Add", _bicubic_weights(graph, length, size), float(0x808080))
    total: str | float = _FIXED_POINT / 2
    for place in (1.0, 256.0, 65536.0):
        higher = graph("Floor", graph("Div", rest, 256.0))
        digit = graph("Cast", graph("Sub", rest, graph("Mul", higher, 256.0)), to=TensorProto.UINT8)
        product = graph("MatMulInteger", planes, digit, np.uint8(0), np.uint8(128))
        total = graph("Add", total, graph("Mul", graph("Cast", product, to=TensorProto.DOUBLE), place))
        rest = higher
    levels = graph("Clip", graph("Floor", graph("Div", total, _FIXED_POINT)), 0.0, 255.0)
    return graph("Cast", levels, to=TensorProto.UINT8)


def _bicubic_weights(graph: Graph, length: str, size: int) -> str:
    """Fixed-point weights [length, size], each column summing to one."""
    scale = graph("Div", length, float(size))
    sources = graph("Unsqueeze", graph("Range", 0.5, length, 1.0), [1])
    offsets = graph("Sub", sources, graph("Mul", np.arange(size) + 0.5, scale))
    distance = graph("Min", graph("Div", graph("Abs", offsets), graph("Max", scale, 1.0)), 2.0)

    def polynomial(leading: float, *coefficients: float) -> str:
        value = graph("Identity", leading)
        for coefficient in coefficients:
            value = graph("Add", graph("Mul", value, distance), coefficient)
        return value

    near, far = polynomial(1.5, -2.5, 0.0, 1.0), polynomial(-0.5, 2.5, -4.0, 2.0)
    kernel = graph("Where", graph("Less", distance, 1.0), near, far)
    weights = graph("Mul", graph("Div", kernel, graph("ReduceSum", kernel, [0])), _FIXED_POINT)
    return graph("Mul", graph("Sign", weights), graph("Floor", graph("Add", graph("Abs", weights), 0.5)))
