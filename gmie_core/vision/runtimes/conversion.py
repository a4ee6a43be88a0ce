"""From torch to ONNX. A server calls these functions through `child.convert_in_child`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from onnxruntime.capi import onnxruntime_pybind11_state as onnxruntime_errors
from torch import Tensor, nn

from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.siglip import Siglip, SiglipText
from gmie_core.vision.errors import ConversionError
from gmie_core.vision.runtimes.fidelity import is_faithful
from gmie_core.vision.runtimes.onnx_runtime import open_session, run_graph

if TYPE_CHECKING:
    import onnx

_REFUSALS = (onnxruntime_errors.NotImplemented, onnxruntime_errors.InvalidGraph, onnxruntime_errors.Fail)


@torch.no_grad()
def convert_network(source: Network | SiglipText, allow_int8: bool) -> onnx.ModelProto:
    """The fastest graph that matches torch, with its runtime's name as the `doc_string`."""
    network, probes = source.build(), source.probes()
    reference = torch.cat([network(probe) for probe in torch.from_numpy(probes).split(1)]).numpy()

    def matches(model: onnx.ModelProto) -> bool:
        try:
            session = open_session(model.SerializeToString(), threads=1)
            return is_faithful(np.stack([run_graph(session, probe) for probe in probes]), reference)
        except _REFUSALS as error:
            raise ConversionError(f"ONNX Runtime cannot run its graph ({str(error)[:200]})") from error

    if allow_int8 and (build_int8 := _int8_builder(source, network)):
        model = build_int8(network, source.probes(seed=1))
        model.doc_string = "onnx-int8"
        if matches(model):
            return model

    model = export_module(network, torch.from_numpy(probes[:1]))
    model.doc_string = "onnx-float32"
    if not matches(model):
        raise ConversionError("its ONNX graph gives other embeddings than torch")
    return model


def export_module(module: nn.Module, example: Tensor) -> onnx.ModelProto:
    """A float32 graph in standard operators, for inputs of the example's shape."""
    from gmie_core.vision.runtimes.onnx_graph import OPSET

    try:
        program = torch.onnx.export(module.eval(), (example,), opset_version=OPSET, verbose=False)
    except torch.onnx.OnnxExporterError as error:
        cause = error.__cause__ or error
        if isinstance(cause, MemoryError | OSError):  # the machine's fault, not the network's
            raise
        raise ConversionError(f"torch cannot export it ({str(cause)[:200]})") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _int8_builder(source: Network | SiglipText, network: Any) -> Callable[..., onnx.ModelProto] | None:
    from gmie_core.vision.runtimes import int8_siglip

    if isinstance(source, SiglipText):
        return int8_siglip.build_text_tower
    if isinstance(source, Siglip):
        return int8_siglip.build_image_tower

    from gmie_core.vision.runtimes import int8_vit

    return int8_vit.build_vit if int8_vit.is_plain_vit(network.network) else None
