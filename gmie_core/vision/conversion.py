"""Convert a backbone to ONNX. `onnx_runtime.backbone_graph` runs this module as a child process.

torch's exporter patches torch globally while it traces and keeps hundreds of megabytes afterwards, so a
server must not run it among its own threads.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import torch

from gmie_core.vision.backbones import Backbone
from gmie_core.vision.fidelity import is_faithful, probe_images
from gmie_core.vision.int8_vit import build_int8_vit, is_plain_vit
from gmie_core.vision.onnx_graph import OPSET
from gmie_core.vision.onnx_runtime import open_session
from gmie_core.vision.torch_runtime import PixelNetwork


@torch.no_grad()
def convert(backbone: Backbone, allow_int8: bool) -> onnx.ModelProto:
    """The fastest graph that matches torch, with its runtime's name as the `doc_string`."""
    network = PixelNetwork(backbone)
    probes = torch.from_numpy(probe_images(backbone.input_size)).split(1)
    reference = torch.cat([network(pixels) for pixels in probes]).numpy()

    def matches(model: onnx.ModelProto) -> bool:
        session = open_session(model.SerializeToString(), threads=1)
        embeddings = [session.run(None, {"pixels": pixels.numpy()})[0] for pixels in probes]
        return is_faithful(np.concatenate(embeddings), reference)

    if allow_int8 and is_plain_vit(network.network):
        model = build_int8_vit(network, backbone.input_size)
        model.doc_string = "onnx-int8"
        if matches(model):
            return model

    program = torch.onnx.export(
        network, probes[:1], input_names=["pixels"], opset_version=OPSET, verbose=False
    )
    assert program is not None
    model = program.model_proto
    model.doc_string = "onnx-float32"
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    if not matches(model):
        raise ValueError("its ONNX graph gives other embeddings than torch")
    return model


if __name__ == "__main__":
    torch.set_num_threads(1)
    fields, allow_int8, output = json.load(sys.stdin)
    Path(output).write_bytes(convert(Backbone(**fields), allow_int8).SerializeToString())
