"""A whole classifier as one ONNX file: region, resizing, encoders, head and labels."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper

from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.encoders.colour import Colour
from gmie_core.vision.runtimes.child import convert_in_child
from gmie_core.vision.runtimes.conversion import export_module
from gmie_core.vision.runtimes.graph_cache import network_graph
from gmie_core.vision.runtimes.onnx_graph import Graph
from gmie_core.vision.tools.preprocessing import crop_nodes, resize_nodes
from gmie_core.vision.views import Region


def export_classifier(
    embedder: Embedder,
    head: torch.nn.Module,
    labels: Sequence[str],
    metadata: dict[str, str],
    region: Region | None = None,
) -> bytes:
    """A graph from `image`, uint8 RGB [height, width, 3], to `label`, `probabilities` and `unknown`.

    `labels` name the head's classes in order; `label` is empty for an unknown image. The encoders have the
    precision that `embedder` serves with. Raises ConversionError if ONNX cannot express one.
    """
    exported_head = convert_in_child("the head", export_module, head, torch.ones(1, embedder.dimension))
    graph = Graph("classifier")
    embedding = _embedding_nodes(graph, crop_nodes(graph, "image", region) if region else "image", embedder)
    probabilities, similarity, unknown = graph.include(onnx.load_from_string(exported_head), embedding)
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
    del graph  # a copy of all the weights
    described = {
        "labels": json.dumps(list(labels), ensure_ascii=False),
        "threshold": str(head.threshold),
        "region": json.dumps(region),
        "backbone": json.dumps(embedder.describe()),
    }
    helper.set_model_props(model, metadata | described)
    return model.SerializeToString()


def _embedding_nodes(graph: Graph, image: str, embedder: Embedder) -> str:
    sizes = {encoder.input_size for encoder in embedder.encoders}
    pixels = {size: resize_nodes(graph, image, size) for size in sorted(sizes)}
    parts = [
        graph.include(_graph_of(encoder), pixels[encoder.input_size])[0] for encoder in embedder.encoders
    ]
    if len(parts) == 1:
        return parts[0]
    scaled = [
        graph("Mul", graph("LpNormalization", part), np.float32(weight))
        for part, weight in zip(parts, embedder.weights, strict=True)
    ]
    return graph("Concat", *scaled, axis=1)


def _graph_of(encoder: Encoder) -> onnx.ModelProto:
    if isinstance(encoder.source, Colour):
        return encoder.source.graph()
    return onnx.load(network_graph(encoder.source, allow_int8=encoder.runtime.startswith("onnx")))
