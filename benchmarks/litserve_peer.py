"""The same backbone behind LitServe, on eager torch. `benchmarks.serving` starts it."""

import io
from typing import Any

import litserve
import torch
import typer
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.vision.backbones import fetch_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.torch_runtime import PixelNetwork


class Classifier(litserve.LitAPI):
    def __init__(self, threads: int, batch: int, draft: bool, bfloat16: bool) -> None:
        super().__init__(batch, 0.01 if batch > 1 else 0.0, api_path="/v1/projects/default/predict")
        self.threads, self.draft, self.bfloat16 = threads, draft, bfloat16

    def setup(self, device: str) -> None:
        torch.set_num_threads(self.threads)
        self.backbone = fetch_backbone("default")
        self.network = PixelNetwork(self.backbone).to(device)
        self.class_means = normalize(torch.randn(10, 384, device=device))

    def decode_request(self, request: litserve.Request) -> Tensor:
        image = Image.open(io.BytesIO(request["images"].file.read()))
        if self.draft:
            image.draft("RGB", (224, 224))
        ImageOps.exif_transpose(image, in_place=True)
        return torch.from_numpy(self.backbone.resize(image if image.mode == "RGB" else image.convert("RGB")))

    @torch.inference_mode()
    def predict(self, pixels: Tensor) -> Tensor:
        device = self.class_means.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
            embeddings = self.network(pixels.view(-1, 224, 224, 3).to(device)).float()
        return (16 * normalize(embeddings) @ self.class_means.T).softmax(1).cpu()

    def encode_response(self, probabilities: Tensor) -> dict[str, Any]:
        best = probabilities.flatten().topk(5)
        return {"labels": best.indices.tolist(), "probabilities": best.values.tolist()}


def main(port: int, workers: int = 1, batch: int = 1, draft: bool = False, bfloat16: bool = False) -> None:
    from starlette.formparsers import MultiPartParser

    # LitServe pickles an upload for its worker, which fails once the upload has spilled to disk at 1 MB.
    MultiPartParser.spool_max_size = 50_000_000
    classifier = Classifier(available_cores() // workers, batch, draft, bfloat16)
    server = litserve.LitServer(classifier, devices=1, workers_per_device=workers, timeout=False)
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    typer.run(main)
