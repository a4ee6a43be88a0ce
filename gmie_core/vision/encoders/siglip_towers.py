"""SigLIP's towers as transformers builds them."""

from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import SiglipTextModel, SiglipVisionModel
from transformers.utils import logging

from gmie_core.vision.errors import BackboneError

# Loading one tower would report every weight of the other as unexpected.
logging.set_verbosity_error()
logging.disable_progress_bar()


class _Tower(nn.Module):
    model_class: ClassVar[Any]

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    @classmethod
    def load(cls, folder: Path) -> Self:
        problem = f"The weights in {folder} do not load into SigLIP (%s). Download them again."
        try:
            model, report = cls.model_class.from_pretrained(
                folder,
                dtype=torch.float32,
                attn_implementation="sdpa",  # a folder's config may name a kernel to download
                use_safetensors=True,
                local_files_only=True,
                output_loading_info=True,
            )
        except Exception as error:
            raise BackboneError(problem % str(error)[:200]) from error
        if report["missing_keys"]:
            raise BackboneError(problem % f"{min(report['missing_keys'])} is missing")
        return cls(model)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model(inputs).pooler_output


class ImageTower(_Tower):
    model_class = SiglipVisionModel


class TextTower(_Tower):
    model_class = SiglipTextModel
