"""The two networks of `default` behind LitServe, on one of four engines. `benchmarks.serving` starts it."""

import io
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any

import litserve
import onnxruntime
import torch
import typer
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.vision.backbones import fetch_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.runtimes.graph_cache import network_graph

NETWORKS = "siglip-base+dinov2-small"
DIMENSION = 768 + 384


class Engine(StrEnum):
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"
    INT8 = "int8"
    OPENVINO = "openvino"


def stock_int8(network: Network) -> Path:
    """torch's export through ONNX Runtime's quantiser, kept beside it. Convolutions are faster left alone."""
    exported = network_graph(network, allow_int8=False)
    path = exported.with_suffix(".stock-int8")
    if not path.exists():
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(exported, path.with_suffix(".partial"), ["MatMul", "Gemm"], per_channel=True)
        path.with_suffix(".partial").replace(path)
    return path


def load_network(network: Network, engine: Engine, threads: int) -> Callable[[Tensor], Tensor]:
    """From pixels [n, 224, 224, 3] to embeddings. The two engines that run an export take one image."""
    if engine is Engine.INT8:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # two sessions take turns
        session = onnxruntime.InferenceSession(stock_int8(network), options)
        name = session.get_inputs()[0].name
        return lambda pixels: torch.from_numpy(session.run(None, {name: pixels.numpy()})[0])
    if engine is Engine.OPENVINO:
        sys.modules["openvino_telemetry"] = None  # else importing it reports to its maker
        import openvino

        # It picks bfloat16 where the CPU has it. Pinned, every worker would take the first core.
        settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        model = openvino.Core().compile_model(network_graph(network, allow_int8=False), "CPU", settings)
        return lambda pixels: torch.from_numpy(model(pixels.numpy())[0])
    return torch.autocast("cpu", torch.bfloat16, enabled=engine is Engine.BFLOAT16)(network.build())


class Classifier(litserve.LitAPI):
    def __init__(self, engine: Engine, threads: int, batch: int) -> None:
        super().__init__(batch, 0.01 if batch > 1 else 0.0, api_path="/v1/projects/default/predict")
        self.engine, self.threads = engine, threads

    def setup(self, device: str) -> None:
        torch.set_num_threads(self.threads if self.engine in (Engine.FLOAT32, Engine.BFLOAT16) else 1)
        self.networks = [load_network(each, self.engine, self.threads) for each in fetch_backbone(NETWORKS)]
        self.class_means = normalize(torch.randn(10, DIMENSION))

    def decode_request(self, request: litserve.Request) -> Tensor:
        image = Image.open(io.BytesIO(request["images"].file.read()))
        if self.engine is not Engine.FLOAT32:  # whoever tunes the networks also decodes at a reduced size
            image.draft("RGB", (224, 224))
        ImageOps.exif_transpose(image, in_place=True)
        return torch.from_numpy(resize(image if image.mode == "RGB" else image.convert("RGB"), 224))

    @torch.inference_mode()
    def predict(self, pixels: Tensor) -> Tensor:
        parts = [normalize(network(pixels.view(-1, 224, 224, 3)).float()) for network in self.networks]
        return (16 * torch.cat(parts, 1) @ self.class_means.T).softmax(1)

    def encode_response(self, probabilities: Tensor) -> dict[str, Any]:
        best = probabilities.flatten().topk(5)
        return {"labels": best.indices.tolist(), "probabilities": best.values.tolist()}


def main(port: int, engine: Engine, workers: int = 1, batch: int = 1) -> None:
    from starlette.formparsers import MultiPartParser

    # LitServe pickles an upload for its worker, which fails once the upload has spilled to disk at 1 MB.
    MultiPartParser.spool_max_size = 50_000_000
    if engine is Engine.INT8:  # before the workers would all make it
        for network in fetch_backbone(NETWORKS):
            stock_int8(network)
    classifier = Classifier(engine, available_cores() // workers, batch)
    server = litserve.LitServer(classifier, "cpu", devices=1, workers_per_device=workers, timeout=False)
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    typer.run(main)
