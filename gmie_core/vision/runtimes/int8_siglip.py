"""SigLIP's towers as int8 graphs."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper

from gmie_core.vision.encoders.pixels import PixelNetwork
from gmie_core.vision.runtimes import int8
from gmie_core.vision.runtimes.int8 import Block, Dense, Peaks
from gmie_core.vision.runtimes.onnx_graph import Graph


@torch.no_grad()
def build_image_tower(source: PixelNetwork, probes: np.ndarray) -> onnx.ModelProto:
    """A graph from `pixels`, uint8 [1, size, size, 3], to `embedding`, float32 [1, d].

    A second output, `patches` [1, count, d], is what the embedding is pooled from. Heat maps start there.
    """
    model, size = source.network.model, probes.shape[1]
    peaks = int8.input_peaks(source, probes)
    black = model.embeddings((torch.zeros(1, 3, size, size) - source.mean) / source.std)

    graph = Graph("backbone")
    tokens = int8.patch_tokens(
        graph, "pixels", size, model.embeddings.patch_embedding.weight / source.std, black
    )
    for index, layer in enumerate(model.encoder.layers):
        # Most of the rounding error arises in these two places, above all on blurred and drawn images.
        block = replace(_block(layer, peaks), damp_hidden=True, exact_projection=index == 0)
        tokens = int8.whole_block(graph, tokens, black.shape[1], block)
    tokens = graph("Identity", int8.layer_norm(graph, tokens, model.post_layernorm), name="patches")
    token = _pool(graph, tokens, model.head)
    mlp = Dense.of(peaks, model.head.mlp.fc1), Dense.of(peaks, model.head.mlp.fc2)
    token = int8.float_mlp(graph, token, model.head.layernorm, *mlp, gelu="tanh")
    tower = graph.encoder("pixels", probes[:1], token, model.config.hidden_size)
    tower.graph.output.append(helper.make_tensor_value_info(tokens, TensorProto.FLOAT, black.shape))
    return tower


@torch.no_grad()
def build_text_tower(source: Any, probes: np.ndarray) -> onnx.ModelProto:
    """A graph from `tokens`, int64 [1, length], to `embedding`, float32 [1, d]."""
    model, length = source.model, probes.shape[1]
    peaks = int8.input_peaks(source, probes)

    graph = Graph("text")
    words = graph("Gather", model.embeddings.token_embedding.weight.half(), "tokens")
    tokens = graph(
        "Add", graph("Cast", words, to=TensorProto.FLOAT), model.embeddings.position_embedding.weight
    )
    *layers, last = model.encoder.layers
    for layer in layers:
        tokens = int8.whole_block(graph, tokens, length, _block(layer, peaks))
    token = int8.one_token_block(graph, tokens, length - 1, _block(last, peaks))
    token = int8.linear(
        graph, int8.layer_norm(graph, token, model.final_layer_norm), Dense.of(peaks, model.head)
    )
    return graph.encoder("tokens", probes[:1], token, model.head.out_features)


def _block(layer: Any, peaks: Peaks) -> Block:
    attention = layer.self_attn
    return Block(
        norm1=layer.layer_norm1,
        qkv=Dense.of(peaks, attention.q_proj, attention.k_proj, attention.v_proj),
        heads=attention.num_heads,
        projection=Dense.of(peaks, attention.out_proj),
        norm2=layer.layer_norm2,
        fc1=Dense.of(peaks, layer.mlp.fc1),
        fc2=Dense.of(peaks, layer.mlp.fc2),
        gelu="tanh",
    )


def _pool(graph: Graph, tokens: str, head: Any) -> str:
    """The learned query's attention over tokens [1, count, d], as [1, d].

    The query is fixed, so it folds into the keys' weights, and each head can mix the tokens before it makes
    its values. That is a small part of the arithmetic, and needs no rounding.
    """
    attention = head.attention
    for_query, for_keys, for_values = attention.in_proj_weight.view(
        3, attention.num_heads, attention.head_dim, -1
    )
    query_bias, _, value_bias = attention.in_proj_bias.view(3, attention.num_heads, -1)
    query = (for_query @ head.probe.flatten() + query_bias) / attention.head_dim**0.5
    logits = graph("MatMul", tokens, torch.einsum("hc,hcd->dh", query, for_keys))
    mixed = graph("MatMul", graph("Softmax", graph("Transpose", logits, perm=[0, 2, 1])), tokens)
    values = graph("MatMul", graph("Reshape", mixed, [attention.num_heads, 1, -1]), for_values.mT)
    projection = attention.out_proj
    return graph(
        "Gemm", graph("Reshape", values, [1, -1]), projection.weight.T, projection(value_bias.flatten())
    )
