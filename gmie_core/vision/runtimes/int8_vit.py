"""A plain vision transformer of timm's, such as DINOv2, as an int8 graph."""

from typing import Any

import numpy as np
import onnx
import torch
from timm import layers
from timm.models import vision_transformer
from torch import nn

from gmie_core.vision.encoders.pixels import PixelNetwork
from gmie_core.vision.runtimes import int8
from gmie_core.vision.runtimes.int8 import Block, Dense, Peaks
from gmie_core.vision.runtimes.onnx_graph import Graph


def is_plain_vit(network: Any) -> bool:
    """Whether `build_vit` knows every layer of this network."""
    known = (
        *(vision_transformer.VisionTransformer, vision_transformer.Block),
        *(layers.PatchEmbed, layers.Attention, layers.Mlp, layers.LayerScale, layers.LayerNorm, layers.GELU),
        *(nn.LayerNorm, nn.GELU, nn.Linear, nn.Conv2d, nn.Sequential, nn.Identity, nn.Dropout),
    )
    if not isinstance(network, known[0]) or any(type(part) not in known for part in network.modules()):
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


@torch.no_grad()
def build_vit(source: PixelNetwork, probes: np.ndarray) -> onnx.ModelProto:
    """A graph from `pixels`, uint8 [1, size, size, 3], to `embedding`, float32 [1, d]."""
    vit, size = source.network, probes.shape[1]
    peaks = int8.input_peaks(source, probes)
    black = vit._pos_embed(vit.patch_embed((torch.zeros(1, 3, size, size) - source.mean) / source.std))
    prefix, patches = black[:, : vit.num_prefix_tokens], black[:, vit.num_prefix_tokens :]

    graph = Graph("backbone")
    tokens = int8.patch_tokens(graph, "pixels", size, vit.patch_embed.proj.weight / source.std, patches)
    tokens = graph("Concat", prefix, tokens, axis=1)
    if isinstance(vit.norm_pre, nn.LayerNorm):
        tokens = int8.layer_norm(graph, tokens, vit.norm_pre)
    for block in vit.blocks[:-1]:
        tokens = int8.whole_block(graph, tokens, black.shape[1], _block(block, peaks))
    token = int8.one_token_block(graph, tokens, 0, _block(vit.blocks[-1], peaks))
    return graph.encoder("pixels", probes[:1], int8.layer_norm(graph, token, vit.norm), vit.embed_dim)


def _block(block: Any, peaks: Peaks) -> Block:
    return Block(
        norm1=block.norm1,
        qkv=Dense.of(peaks, block.attn.qkv),
        heads=block.attn.num_heads,
        projection=Dense.of(peaks, block.attn.proj, gain=getattr(block.ls1, "gamma", 1.0)),
        norm2=block.norm2,
        fc1=Dense.of(peaks, block.mlp.fc1),
        fc2=Dense.of(peaks, block.mlp.fc2, gain=getattr(block.ls2, "gamma", 1.0)),
        gelu="none",
    )
