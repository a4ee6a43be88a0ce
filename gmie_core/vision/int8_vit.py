"""Write a plain vision transformer as an int8 graph for ONNX Runtime.

Against a generic export and quantisation, this graph fuses attention, folds the input normalisation and
the layer scales into weights, computes the last block for the class token alone, and has about half the
error. Scales of activations are taken from each image as it runs, so no image affects another.
"""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from timm import layers
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from gmie_core.vision.fidelity import probe_images
from gmie_core.vision.onnx_graph import Graph
from gmie_core.vision.torch_runtime import PixelNetwork

_SMOOTHING = 0.6  # the share of an input channel's range that moves into the weights (SmoothQuant's alpha)
_GELU_ZERO = 38  # GELU is never below -0.17, which leaves this many of 255 steps when its peak is 1


def is_plain_vit(network: Any) -> bool:
    """Whether `build_int8_vit` knows every layer of this network."""
    known = (
        *(VisionTransformer, Block, layers.PatchEmbed, layers.Attention, layers.Mlp, layers.LayerScale),
        *(layers.LayerNorm, layers.GELU, nn.LayerNorm, nn.GELU, nn.Linear, nn.Conv2d),
        *(nn.Sequential, nn.Identity, nn.Dropout),
    )
    if type(network) is not VisionTransformer or any(type(part) not in known for part in network.modules()):
        return False
    extras = [network.patch_embed.norm, network.fc_norm]
    block: Any
    for block in network.blocks:
        extras += [block.attn.q_norm, block.attn.norm, block.mlp.norm, block.attn.gate or nn.Identity()]
    return (
        network.global_pool == "token"
        and network.pos_embed is not None
        and not network.dynamic_img_size
        and all(isinstance(part, nn.Identity) for part in extras)
    )


def quantise_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Float [inputs, outputs] to int8 and one scale for each output.

    Without VNNI, x86 adds the products of two adjacent inputs in 16 bits, which saturates when their two
    weights sum past 128. Bounding those sums is exact there, and finer than the usual cut to 7 bits.
    """
    pairs = weight[0::2] + weight[1::2]
    scale = torch.cat([weight, pairs]).abs().amax(0).clamp_min(1e-12) / 127
    return (weight / scale).round().to(torch.int8), scale


@torch.no_grad()
def build_int8_vit(source: PixelNetwork, size: int) -> onnx.ModelProto:
    """A graph from `pixels`, uint8 [1, size, size, 3], to `embedding`, float32 [1, d]."""
    vit = source.network
    peaks = _input_peaks(source, size)
    graph = Graph("backbone")
    tokens, count = _tokens(graph, source, size)
    if isinstance(vit.norm_pre, nn.LayerNorm):
        tokens = _norm(graph, tokens, vit.norm_pre)
    for block in vit.blocks[:-1]:
        tokens = _block(graph, tokens, count, block, peaks)
    token = _norm(graph, _class_token_block(graph, tokens, vit.blocks[-1], peaks), vit.norm)
    graph("Reshape", token, [1, -1], name="embedding")
    return graph.model(
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, size, size, 3])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [1, vit.embed_dim])],
    )


def _input_peaks(source: PixelNetwork, size: int) -> dict[nn.Module, Tensor]:
    """The largest magnitude in each input channel of each linear layer, on drawn images."""
    peaks: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().amax((0, 1))
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [part.register_forward_pre_hook(record) for part in source.modules() if type(part) is nn.Linear]
    for pixels in probe_images(size, seed=1):
        source(torch.from_numpy(pixels)[None])
    for hook in hooks:
        hook.remove()
    return peaks


def _tokens(graph: Graph, source: PixelNetwork, size: int) -> tuple[str, int]:
    """The first block's input [1, count, d], and count."""
    vit = source.network
    patch = vit.patch_embed.patch_size[0]
    side = size // patch
    weight = vit.patch_embed.proj.weight / source.std
    # Everything that does not depend on the pixels is in the tokens of a black image.
    black = vit._pos_embed(vit.patch_embed((torch.zeros(1, 3, size, size) - source.mean) / source.std))
    prefix = vit.num_prefix_tokens

    patches = graph("Transpose", graph("Reshape", "pixels", [side, patch, side, -1]), perm=[0, 2, 1, 3])
    patches = graph("Cast", graph("Reshape", patches, [1, side * side, -1]), to=TensorProto.FLOAT)
    patches = _linear(graph, patches, weight.permute(2, 3, 1, 0).flatten(0, 2), black[:, prefix:])
    return graph("Concat", black[:, :prefix], patches, axis=1), black.shape[1]


def _block(graph: Graph, tokens: str, count: int, block: Any, peaks: dict[nn.Module, Tensor]) -> str:
    attention, mlp = block.attn, block.mlp
    normed, weight, bias = _smoothed_norm(graph, tokens, block.norm1, attention.qkv, peaks)
    out_weight, out_bias = _weights(attention.proj, block.ls1)
    # Attention is linear in the values, so they can carry the smoothing of the projection after it.
    smoothing = _smoothing(peaks[attention.proj], out_weight)
    divisor = torch.cat([torch.ones(2 * len(smoothing)), smoothing])
    parts = zip((weight / divisor).chunk(3, 1), (bias / divisor).chunk(3), strict=True)
    query, key, value = (_int8_linear(graph, normed, *part) for part in parts)
    mixed = graph("MultiHeadAttention", query, key, value, num_heads=attention.num_heads)
    tokens = graph("Add", tokens, _int8_linear(graph, mixed, out_weight * smoothing[:, None], out_bias))

    hidden = _int8_linear(graph, *_smoothed_norm(graph, tokens, block.norm2, mlp.fc1, peaks))
    return graph("Add", tokens, _int8_gelu_linear(graph, hidden, count, *_weights(mlp.fc2, block.ls2)))


def _class_token_block(graph: Graph, tokens: str, block: Any, peaks: dict[nn.Module, Tensor]) -> str:
    """The last block's class token [1, 1, d]. One row is cheap, so it stays in float32."""
    attention, mlp = block.attn, block.mlp
    normed, weight, bias = _smoothed_norm(graph, tokens, block.norm1, attention.qkv, peaks)
    for_query, *for_patches = zip(weight.chunk(3, 1), bias.chunk(3), strict=True)
    query = _linear(graph, graph("Slice", normed, [0], [1], [1]), *for_query)
    key, value = (_int8_linear(graph, normed, *part) for part in for_patches)
    mixed = graph("MultiHeadAttention", query, key, value, num_heads=attention.num_heads)
    token = graph("Slice", tokens, [0], [1], [1])
    token = graph("Add", token, _linear(graph, mixed, *_weights(attention.proj, block.ls1)))

    hidden = graph("Gelu", _linear(graph, _norm(graph, token, block.norm2), *_weights(mlp.fc1)))
    return graph("Add", token, _linear(graph, hidden, *_weights(mlp.fc2, block.ls2)))


def _weights(layer: nn.Linear, layer_scale: nn.Module | None = None) -> tuple[Tensor, Tensor]:
    """Weight [inputs, outputs] and bias [outputs]."""
    gain = getattr(layer_scale, "gamma", 1.0)
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return layer.weight.T * gain, bias * gain


def _smoothing(peak: Tensor, weight: Tensor) -> Tensor:
    """A divisor for each input channel, so that a few loud ones do not take all of the 255 steps."""
    spread = weight.square().mean(1).sqrt()
    return (peak + 1e-6) ** _SMOOTHING / (spread + 1e-8) ** (1 - _SMOOTHING)


def _norm(graph: Graph, value: str, norm: nn.LayerNorm, divisor: Tensor | float = 1.0) -> str:
    return graph("LayerNormalization", value, norm.weight / divisor, norm.bias / divisor, epsilon=norm.eps)


def _smoothed_norm(
    graph: Graph, value: str, norm: nn.LayerNorm, layer: nn.Linear, peaks: dict[nn.Module, Tensor]
) -> tuple[str, Tensor, Tensor]:
    """The smoothed output of `norm`, with the weight and bias that `layer` then needs."""
    weight, bias = _weights(layer)
    smoothing = _smoothing(peaks[layer], weight)
    return _norm(graph, value, norm, smoothing), weight * smoothing[:, None], bias


def _linear(graph: Graph, value: str, weight: Tensor, bias: Tensor) -> str:
    return graph("Add", graph("MatMul", value, weight), bias)


def _int8_linear(graph: Graph, value: str, weight: Tensor, bias: Tensor) -> str:
    return graph("DynamicQuantizeMatMul", value, *quantise_weights(weight), "", bias)


def _int8_gelu_linear(graph: Graph, value: str, count: int, weight: Tensor, bias: Tensor) -> str:
    """GELU, then a linear layer with a scale for each token: a few are ten times louder than the rest."""
    hidden = graph("Gelu", value)
    peak = graph("Max", graph("ReduceMax", hidden, [-1]), np.float32(1))
    step = graph("Div", peak, np.float32(255 - _GELU_ZERO))
    zeros = np.full(count, _GELU_ZERO, np.uint8)
    steps = graph("QuantizeLinear", hidden, graph("Reshape", step, [-1]), zeros, axis=1)
    integers, scale = quantise_weights(weight)
    product = graph("MatMulIntegerToFloat", steps, integers, np.float32(1), scale, zeros[0])
    return graph("Add", graph("Mul", product, step), bias)
