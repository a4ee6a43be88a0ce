"""Which parts of an image raised a class's score."""

import threading
from collections.abc import Callable
from itertools import product
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.pixels import PixelNetwork, resize
from gmie_core.vision.encoders.siglip import Siglip
from gmie_core.vision.encoders.timm_network import TimmNetwork
from gmie_core.vision.runtimes.devices import cuda_faults
from gmie_core.vision.runtimes.onnx_runtime import OnnxRuntime

Score = Callable[[Tensor], Tensor]

_GRID = 8
_WINDOW = 3
_one_at_a_time = threading.Lock()  # the hooks are on shared networks, and this bounds the memory
_networks: WeakKeyDictionary[Encoder, PixelNetwork] = WeakKeyDictionary()


def heat_map(embedder: Embedder, image: Image.Image, score: Score) -> Tensor:
    """Evidence for `score` over the whole image: [rows, cols] in 0..1, all zero if there is none.

    `score` maps an embedding [1, d] on the CPU to a scalar, differentiably. Each encoder gives a map, which
    counts by how far the score falls when that encoder alone is shown plain grey.
    """
    image = image.convert("RGB")
    with _one_at_a_time, torch.inference_mode(False), torch.enable_grad(), cuda_faults(embedder.device):
        seen, grey = embedder.embed([image, Image.new("RGB", (1, 1), "grey")]).split(1)
        parts = embedder.split(seen)
        maps, shares = [], []
        for index, (encoder, blank) in enumerate(zip(embedder.encoders, embedder.split(grey), strict=True)):

            def score_of_part(part: Tensor, index: int = index) -> Tensor:
                return score(embedder.combine([*parts[:index], part, *parts[index + 1 :]])).sum()

            maps.append(_evidence(encoder, embedder.device, resize(image, encoder.input_size), score_of_part))
            shares.append(max(float(score_of_part(parts[index]) - score_of_part(blank)), 1e-6))
    side = max(len(evidence) for evidence in maps)
    total = torch.zeros(side, side)
    for evidence, share in zip(maps, shares, strict=True):
        spread = interpolate(evidence[None, None], side, mode="bilinear")[0, 0]
        total += share * spread / spread.sum().clamp_min(1e-12)
    return total / total.max().clamp_min(1e-30)


def _evidence(encoder: Encoder, device: torch.device, pixels: np.ndarray, score: Score) -> Tensor:
    source = encoder.source

    def network(source: Network) -> PixelNetwork:
        if encoder not in _networks:
            _networks[encoder] = source.build().to(device)
        return _networks[encoder]

    if isinstance(source, Siglip):
        return _pooling_evidence(network(source), encoder, pixels, score)
    if isinstance(source, TimmNetwork) and source.architecture.startswith(("vit_", "deit3_")):
        transformer = network(source)
        if _reads_class_token(transformer.network):
            return _class_token_evidence(transformer, pixels, score)
    return _occlusion_evidence(encoder, pixels, score)


def _reads_class_token(vit: Any) -> bool:
    from timm.layers import Attention
    from timm.models import VisionTransformer

    return (
        type(vit) is VisionTransformer
        and vit.global_pool == "token"
        and type(getattr(vit.blocks[-1], "attn", None)) is Attention
    )


def _class_token_evidence(network: PixelNetwork, pixels: np.ndarray, score: Score) -> Tensor:
    """The class token's last attention to each patch, times the score's gradient there."""
    vit = network.network
    attention = vit.blocks[-1].attn
    attention.fused_attn = False  # the fused kernel never forms the weights
    captured: list[Tensor] = []

    def capture(_layer: object, _inputs: object, weights: Tensor) -> Tensor:
        captured.append(weights.detach().requires_grad_())
        return captured[0]

    with attention.attn_drop.register_forward_hook(capture):
        embedding = network(torch.from_numpy(pixels)[None].to(network.mean.device))
    (gradient,) = torch.autograd.grad(score(embedding.cpu()), captured)
    return _as_grid((captured[0].detach() * gradient)[0, :, 0, vit.num_prefix_tokens :])


def _pooling_evidence(network: PixelNetwork, encoder: Encoder, pixels: np.ndarray, score: Score) -> Tensor:
    """How the score rises when SigLIP's learned query attends more to each patch."""
    model, device = network.network.model, network.mean.device
    attention = model.head.attention
    nudge = torch.zeros(attention.num_heads, 1, model.embeddings.num_patches, device=device).requires_grad_()

    def add_nudge(_layer: object, inputs: tuple, options: dict) -> tuple[tuple, dict]:
        return inputs, options | {"attn_mask": nudge}

    with attention.register_forward_pre_hook(add_nudge, with_kwargs=True):
        if isinstance(encoder.engine, OnnxRuntime) and encoder.runtime == "onnx-int8":
            # The float32 weights are mapped from their file, so the blocks' are then never read into memory.
            embedding = model.head(encoder.engine.run(pixels, alone=True, output="patches")[None])
        else:
            embedding = network(torch.from_numpy(pixels)[None].to(device))
    (gradient,) = torch.autograd.grad(score(embedding.cpu()), nudge)
    return _as_grid(gradient[:, 0])


def _as_grid(by_head: Tensor) -> Tensor:
    """Each head's evidence [heads, patches] as one smoothed square."""
    patches = by_head.relu().sum(0).cpu()
    side = round(len(patches) ** 0.5)
    return avg_pool2d(patches.view(1, side, side), 3, stride=1, padding=1, count_include_pad=False)[0]


@torch.no_grad()
def _occlusion_evidence(encoder: Encoder, pixels: np.ndarray, score: Score) -> Tensor:
    """For each cell, the mean fall of the score when a window over it is painted the image's mean colour."""
    edges = np.linspace(0, len(pixels), _GRID + 1).round().astype(int)
    whole = score(encoder.engine.run(pixels, alone=True)[None])
    falls, windows = torch.zeros(2, _GRID, _GRID)
    for row, col in product(range(_GRID - _WINDOW + 1), repeat=2):
        hidden = pixels.copy()
        hidden[edges[row] : edges[row + _WINDOW], edges[col] : edges[col + _WINDOW]] = pixels.mean((0, 1))
        cells = np.s_[row : row + _WINDOW, col : col + _WINDOW]
        falls[cells] += whole - score(encoder.engine.run(hidden, alone=True)[None])
        windows[cells] += 1
    return (falls / windows).relu()
