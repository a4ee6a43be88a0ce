"""Check and time the presets' networks on a GPU, with random weights, so that nothing is downloaded."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from transformers import SiglipVisionConfig, SiglipVisionModel

from gmie_core.method import Head, run_session
from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.encoders import siglip, timm_network
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.siglip_towers import ImageTower
from gmie_core.vision.runtimes.cuda_runtime import CudaRuntime
from gmie_core.vision.runtimes.fidelity import is_faithful
from gmie_core.vision.runtimes.torch_runtime import CUDA_BATCH, TorchRuntime
from gmie_core.vision.tools.explanation import heat_map

_seeding = threading.Lock()  # torch has one generator for all threads


@dataclass(frozen=True)
class Report:
    encoder: str
    runtime: str
    #: What was checked, and whether it held.
    checks: dict[str, bool]
    #: For the runtime, and for eager torch: milliseconds for a lone image, and images a second under load.
    tuned: tuple[float, float]
    eager: tuple[float, float]


class _RandomWeights:
    """Every build gives the same weights."""

    fingerprint = "random"

    def _load(self) -> nn.Module:
        with _seeding, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self._create()

    def _create(self) -> nn.Module:
        raise NotImplementedError


class _RandomSiglip(_RandomWeights, siglip.Siglip):
    def _create(self) -> nn.Module:
        return ImageTower(SiglipVisionModel(SiglipVisionConfig()))


class _RandomTimm(_RandomWeights, timm_network.TimmNetwork):
    def _create(self) -> nn.Module:
        if "dinov2" in self.model:  # whose layer scales start near zero, which would hide the image
            return timm.create_model(self.model, num_classes=0, img_size=self.input_size, init_values=1.0)
        network = timm.create_model(self.model, num_classes=0)
        # Without statistics for its batch norms, the image would fade from layer to layer.
        torch.optim.swa_utils.update_bn([torch.from_numpy(self.probes()).movedim(3, 1) / 127.5 - 1], network)
        return network


def random_networks() -> list[Network]:
    common: dict[str, Any] = {"weights": Path(), "input_size": 224, "mean": [0.5] * 3, "std": [0.5] * 3}
    return [
        _RandomSiglip(name=siglip.NAME, **common),
        *(
            _RandomTimm(name=name, architecture=pin.model, model=pin.model, **common)
            for name, pin in timm_network.PINS.items()
        ),
    ]


def check_gpu(device: torch.device, threads: int, seconds: float) -> Iterator[Report]:
    """The networks load at once, as when several projects get their first request together."""
    networks = random_networks()
    with ThreadPoolExecutor(len(networks)) as pool:
        encoders = list(pool.map(lambda each: Encoder(each, CudaRuntime(each, device, threads)), networks))
    for network, encoder in zip(networks, encoders, strict=True):
        yield check_encoder(network, Embedder([encoder], device), threads, seconds)


def check_encoder(network: Network, tuned: Embedder, threads: int, seconds: float) -> Report:
    """`tuned` is `network` on the runtime under test."""
    probes = network.probes(seed=2)
    images = [Image.fromarray(pixels) for pixels in probes]
    reference = network.build()(torch.from_numpy(probes))
    alone = torch.cat([tuned.embed([image]) for image in images])
    crowded = tuned.embed(images * CUDA_BATCH).view(CUDA_BATCH, *alone.shape)
    labels = torch.arange(len(images))
    head = Head(run_session(None, alone, labels, device=tuned.device).state)
    heat = heat_map(tuned, images[0], lambda embedding: head.scores(embedding)[0, 0])
    checks = {
        "replays a CUDA graph": tuned.runtime.endswith("-graph"),
        "matches float32 on the CPU": is_faithful(alone.numpy(), reference.numpy()),
        "is the same alone and in a batch": bool((crowded - alone).abs().max() <= 1e-3 * alone.abs().max()),
        "learns a session": torch.equal(head.classify(alone), labels),
        "draws a heat map": bool(heat.max() == 1),
    }
    eager = Embedder([Encoder(network, TorchRuntime(network.build(), tuned.device, threads))], tuned.device)
    return Report(
        network.name, tuned.runtime, checks, _time(tuned, images, seconds), _time(eager, images, seconds)
    )


def _time(embedder: Embedder, images: list[Image.Image], seconds: float) -> tuple[float, float]:
    many = images * embedder.streams
    lone = _median_seconds(lambda: embedder.embed(images[:1]), seconds)
    return 1000 * lone, len(many) / _median_seconds(lambda: embedder.embed(many), seconds)


def _median_seconds(action: Callable[[], object], seconds: float) -> float:
    action()
    times: list[float] = []
    while sum(times) <= seconds:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return float(np.median(times))
