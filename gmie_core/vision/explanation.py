"""Which parts of an image raised a class's score."""

import threading
from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gmie_core.vision.embedding import Embedder
from gmie_core.vision.torch_runtime import PixelNetwork

Score = Callable[[Tensor], Tensor]

_GRID = 8
_WINDOW = 3
_one_at_a_time = threading.Lock()  # the hook is on a shared network, and this bounds the memory


def heat_map(embedder: Embedder, image: Image.Image, score: Score) -> Tensor:
    """Evidence for `score` over the whole image: [rows, cols] in 0..1, all zero if there is none.

    `score` maps an embedding [1, d] on the CPU to a scalar, differentiably.
    """
    pixels = embedder.backbone.resize(image.convert("RGB"))
    with _one_at_a_time, torch.inference_mode(False), torch.enable_grad():
        if _reads_class_token(embedder):
            evidence = _attention_evidence(embedder.network(), pixels, score)
        else:
            evidence = _occlusion_evidence(embedder, pixels, score)
    return evidence / evidence.max().clamp_min(1e-12)


def _reads_class_token(embedder: Embedder) -> bool:
    if not (embedder.backbone.architecture or "").startswith(("vit_", "deit3_")):
        return False
    from timm.layers import Attention
    from timm.models import VisionTransformer

    vit = embedder.network().network
    return (
        type(vit) is VisionTransformer
        and vit.global_pool == "token"
        and type(getattr(vit.blocks[-1], "attn", None)) is Attention
    )


def _attention_evidence(network: PixelNetwork, pixels: np.ndarray, score: Score) -> Tensor:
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
    (gradient,) = torch.autograd.grad(score(embedding.cpu()).sum(), captured)
    by_head = (captured[0].detach() * gradient)[0, :, 0, vit.num_prefix_tokens :]
    patches = by_head.relu().sum(0).cpu()
    side = round(len(patches) ** 0.5)
    return avg_pool2d(patches.view(1, side, side), 3, stride=1, padding=1, count_include_pad=False)[0]


@torch.no_grad()
def _occlusion_evidence(embedder: Embedder, pixels: np.ndarray, score: Score) -> Tensor:
    """For each cell, the mean fall of the score when a window over it is painted the image's mean colour."""
    edges = np.linspace(0, len(pixels), _GRID + 1).round().astype(int)
    corners = list(product(range(_GRID - _WINDOW + 1), repeat=2))
    images = [Image.fromarray(pixels)]
    for row, col in corners:
        hidden = pixels.copy()
        hidden[edges[row] : edges[row + _WINDOW], edges[col] : edges[col + _WINDOW]] = pixels.mean((0, 1))
        images.append(Image.fromarray(hidden))
    whole, *occluded = (float(score(embedding[None])) for embedding in embedder.embed(images))

    falls, windows = torch.zeros(2, _GRID, _GRID)
    for (row, col), value in zip(corners, occluded, strict=True):
        falls[row : row + _WINDOW, col : col + _WINDOW] += whole - value
        windows[row : row + _WINDOW, col : col + _WINDOW] += 1
    return (falls / windows).relu()
