"""Convert torch networks to ONNX, in a child process.

The exporter patches torch globally while it traces and keeps hundreds of megabytes afterwards, so a
server must not run it among its own threads. `onnx_runtime.convert` starts this module.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from gmie_core.vision.backbones import Backbone
from gmie_core.vision.fidelity import is_faithful, probe_images
from gmie_core.vision.onnx_graph import OPSET
from gmie_core.vision.onnx_runtime import open_session
from gmie_core.vision.torch_runtime import PixelNetwork


def convert_backbone(backbone: Backbone) -> onnx.ModelProto:
    """The fastest graph that matches torch, with its runtime's name as the `doc_string`."""
    from gmie_core.vision.int8_vit import build_int8_vit, is_plain_vit

    network = PixelNetwork(backbone)
    probes = probe_images(backbone.input_size)
    reference = torch.cat([network(torch.from_numpy(pixels)[None]) for pixels in probes]).numpy()

    def matches(model: onnx.ModelProto) -> bool:
        session = open_session(model.SerializeToString(), threads=1)
        embeddings = [session.run(None, {"pixels": pixels[None]})[0] for pixels in probes]
        return is_faithful(np.concatenate(embeddings), reference)

    if is_plain_vit(network.network) and matches(model := build_int8_vit(network, backbone.input_size)):
        model.doc_string = "onnx-int8"
        return model
    if not matches(model := trace_backbone(backbone)):
        raise ValueError("its ONNX graph gives other embeddings than torch")
    return model


def trace_backbone(backbone: Backbone) -> onnx.ModelProto:
    size = backbone.input_size
    model = trace(PixelNetwork(backbone), torch.zeros(1, size, size, 3, dtype=torch.uint8), "pixels")
    model.doc_string = "onnx-float32"
    return model


def trace(module: nn.Module, example: Tensor, input_name: str) -> onnx.ModelProto:
    program = torch.onnx.export(
        module.eval(), (example,), input_names=[input_name], opset_version=OPSET, verbose=False
    )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


def main() -> None:
    """Read the parent's call from standard input, and write its graph to the file named as the argument."""
    torch.set_num_threads(1)
    function, arguments = pickle.load(sys.stdin.buffer)
    with torch.no_grad():
        model = globals()[function](*arguments)
    Path(sys.argv[1]).write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
