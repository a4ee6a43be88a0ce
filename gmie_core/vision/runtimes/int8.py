"""A transformer's layers as int8 nodes for ONNX Runtime.

Against a generic export and quantisation, these fuse attention, fold the layer scales into weights, and have
about half the error. Scales of activations are taken from each input as it runs, so none affects another.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from gmie_core.vision.runtimes.onnx_graph import Graph

_SMOOTHING = 0.6  # the share of an input channel's range that moves into the weights (SmoothQuant's alpha)
_GELU_ZERO = 38  # GELU is never below -0.17, which leaves this many of 255 steps when its peak is 1

Peaks = dict[nn.Module, Tensor]


@dataclass(frozen=True)
class Dense:
    weight: Tensor  # [inputs, outputs]
    bias: Tensor
    peak: Tensor  # the largest magnitude seen in each input

    @classmethod
    def of(cls, peaks: Peaks, *layers: Any, gain: Tensor | float = 1.0) -> "Dense":
        """Linear layers that read the same input, side by side."""
        biases = [torch.zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
        weight = torch.cat([layer.weight for layer in layers]).T
        return cls(weight * gain, torch.cat(biases) * gain, peaks[layers[0]])

    def thirds(self) -> Iterator["Dense"]:
        for weight, bias in zip(self.weight.chunk(3, 1), self.bias.chunk(3), strict=True):
            yield replace(self, weight=weight, bias=bias)

    def smoothed(self) -> tuple[Tensor, "Dense"]:
        """A divisor for each input, so that a few loud ones do not take all 255 steps; the layer for that."""
        spread = self.weight.square().mean(1).sqrt()
        divisor = (self.peak + 1e-6) ** _SMOOTHING / (spread + 1e-8) ** (1 - _SMOOTHING)
        return divisor, replace(self, weight=self.weight * divisor[:, None])


@dataclass(frozen=True)
class Block:
    """Attention and then an MLP, each after a norm and added to its input."""

    norm1: nn.LayerNorm
    qkv: Dense
    heads: int
    projection: Dense
    norm2: nn.LayerNorm
    fc1: Dense
    fc2: Dense
    gelu: str  # ONNX's `approximate`: "none" or "tanh"
    #: Whether to scale down the loud channels after the GELU, which costs a pass over them.
    damp_hidden: bool = False
    #: Whether the projection stays in float32.
    exact_projection: bool = False


def input_peaks(network: nn.Module, probes: np.ndarray) -> Peaks:
    """The largest magnitude in each input channel of each linear layer."""
    peaks: Peaks = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [part.register_forward_pre_hook(record) for part in network.modules() if type(part) is nn.Linear]
    for probe in torch.from_numpy(probes).split(1):
        network(probe)
    for hook in hooks:
        hook.remove()
    return peaks


def quantise_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Float [inputs, outputs] to int8 and one scale for each output.

    Without VNNI, x86 adds the products of two adjacent inputs in 16 bits, which saturates when their two
    weights sum past 128. Bounding those sums is exact there, and finer than the usual cut to 7 bits.
    """
    pairs = weight[0::2] + weight[1::2]
    scale = torch.cat([weight, pairs]).abs().amax(0).clamp_min(1e-12) / 127
    return (weight / scale).round().to(torch.int8), scale


def patch_tokens(graph: Graph, pixels: str, size: int, weight: Tensor, black: Tensor) -> str:
    """uint8 [1, size, size, 3] to tokens [1, patches, d], for a convolution's `weight` on raw pixels.

    Everything that does not depend on the pixels is in `black`, the tokens of a black image.
    """
    patch = weight.shape[-1]
    side = size // patch
    patches = graph("Transpose", graph("Reshape", pixels, [side, patch, side, -1]), perm=[0, 2, 1, 3])
    patches = graph("Cast", graph("Reshape", patches, [1, side * side, -1]), to=TensorProto.FLOAT)
    return graph("Add", graph("MatMul", patches, weight.permute(2, 3, 1, 0).flatten(0, 2)), black)


def whole_block(graph: Graph, tokens: str, count: int, block: Block) -> str:
    """Tokens [1, count, d] through a block."""
    normed, qkv = _smoothed_norm(graph, tokens, block.norm1, block.qkv)
    # Attention is linear in the values, so they can carry the smoothing of the projection after it.
    divisor, projection = block.projection.smoothed()
    queries, keys, values = qkv.thirds()
    values = replace(values, weight=values.weight / divisor, bias=values.bias / divisor)
    parts = (_int8_linear(graph, normed, part) for part in (queries, keys, values))
    mixed = graph("MultiHeadAttention", *parts, num_heads=block.heads)
    project = linear if block.exact_projection else _int8_linear
    tokens = graph("Add", tokens, project(graph, mixed, projection))

    hidden = _int8_linear(graph, *_smoothed_norm(graph, tokens, block.norm2, block.fc1))
    hidden, fc2 = graph("Gelu", hidden, approximate=block.gelu), block.fc2
    if block.damp_hidden:
        loudness = (fc2.peak / fc2.peak.median()).clamp_min(1).sqrt()
        hidden, fc2 = graph("Mul", hidden, 1 / loudness), replace(fc2, weight=fc2.weight * loudness[:, None])
    return graph("Add", tokens, _int8_linear_after_gelu(graph, hidden, count, fc2))


def one_token_block(graph: Graph, tokens: str, position: int, block: Block) -> str:
    """A last block, for the one token [1, 1, d] that is read. One row is cheap, so it stays in float32."""
    normed, qkv = _smoothed_norm(graph, tokens, block.norm1, block.qkv)
    queries, keys, values = qkv.thirds()
    query = linear(graph, graph("Slice", normed, [position], [position + 1], [1]), queries)
    key, value = _int8_linear(graph, normed, keys), _int8_linear(graph, normed, values)
    mixed = graph("MultiHeadAttention", query, key, value, num_heads=block.heads)
    token = graph("Slice", tokens, [position], [position + 1], [1])
    token = graph("Add", token, linear(graph, mixed, block.projection))
    return float_mlp(graph, token, block.norm2, block.fc1, block.fc2, block.gelu)


def float_mlp(graph: Graph, token: str, norm: nn.LayerNorm, fc1: Dense, fc2: Dense, gelu: str) -> str:
    hidden = graph("Gelu", linear(graph, layer_norm(graph, token, norm), fc1), approximate=gelu)
    return graph("Add", token, linear(graph, hidden, fc2))


def layer_norm(graph: Graph, value: str, norm: nn.LayerNorm, divisor: Tensor | float = 1.0) -> str:
    return graph("LayerNormalization", value, norm.weight / divisor, norm.bias / divisor, epsilon=norm.eps)


def linear(graph: Graph, value: str, layer: Dense) -> str:
    return graph("Add", graph("MatMul", value, layer.weight), layer.bias)


def _smoothed_norm(graph: Graph, value: str, norm: nn.LayerNorm, layer: Dense) -> tuple[str, Dense]:
    """The smoothed output of `norm`, and `layer` as it must then be."""
    divisor, layer = layer.smoothed()
    return layer_norm(graph, value, norm, divisor), layer


def _int8_linear(graph: Graph, value: str, layer: Dense) -> str:
    return graph("DynamicQuantizeMatMul", value, *quantise_weights(layer.weight), "", layer.bias)


def _int8_linear_after_gelu(graph: Graph, hidden: str, count: int, layer: Dense) -> str:
    """With a scale for each token: a few are ten times louder than the rest."""
    peak = graph("Max", graph("ReduceMax", hidden, [-1]), np.float32(1))
    step = graph("Div", peak, np.float32(255 - _GELU_ZERO))
    zeros = np.full(count, _GELU_ZERO, np.uint8)
    steps = graph("QuantizeLinear", hidden, graph("Reshape", step, [-1]), zeros, axis=1)
    integers, scale = quantise_weights(layer.weight)
    product = graph("MatMulIntegerToFloat", steps, integers, np.float32(1), scale, zeros[0])
    return graph("Add", graph("Mul", product, step), layer.bias)
