"""SigLIP, whose two towers put a photo and the words for it close together (Zhai et al., 2023).

transformers takes seconds to import, so it is imported only to build a tower.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gmie_core.vision.encoders.hub import hub_file
from gmie_core.vision.encoders.network import CONFIG, WEIGHTS, Network
from gmie_core.vision.errors import BackboneError

if TYPE_CHECKING:
    from torch import nn

NAME = "siglip-base"
REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
TOKENIZER = "tokenizer.json"

_TEXT_LENGTH = 64
_PADDING = 1  # also the end of a text
_PROBE_NAMES = (
    "ripe mango, sparrow, M8 hex bolt, carton of oat milk, scratched steel plate, SKU 4711, oak tree, tram",
    "dog, blue running shoe with white laces, Gurke, cracked weld, A 17, tulip, jar of honey, sea at night",
)


@dataclass(frozen=True, kw_only=True)
class Siglip(Network):
    """The image tower. Its weights lie beside the text tower's, in a folder in transformers' layout."""

    weight: ClassVar[float] = 1.0
    unrelated: ClassVar[float] = 0.45

    def _structure(self) -> tuple[str, dict[str, Any]]:
        return "siglip", {}

    def _load(self) -> nn.Module:
        from gmie_core.vision.encoders.siglip_towers import ImageTower

        return ImageTower.load(self.weights.parent)


@dataclass(frozen=True)
class SiglipText:
    """The text tower that belongs to an image tower."""

    image: Siglip

    @property
    def name(self) -> str:
        return f"the text tower of {self.image.name}"

    @property
    def fingerprint(self) -> str:
        return f"{self.image.fingerprint}-text"

    def build(self) -> nn.Module:
        """The frozen float32 network, from tokens [n, 64] to embeddings [n, d]."""
        from gmie_core.vision.encoders.siglip_towers import TextTower

        return TextTower.load(self.image.weights.parent).eval().requires_grad_(False)

    def probes(self, seed: int = 0) -> np.ndarray:
        return self.tokenise(_PROBE_NAMES[seed].split(", "))

    def tokenise(self, names: Sequence[str]) -> np.ndarray:
        """The prompt for each name or description: int64 [n, 64]. A long one loses its end."""
        prompts = (f"a photo of {as_words(name)}" for name in names)
        return np.array([self._tokenizer.encode(prompt).ids for prompt in prompts], np.int64)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        path = self.image.weights.with_name(TOKENIZER)
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # it raises nothing more specific
            raise BackboneError(f"{path} cannot be read ({error}). Download it again.") from error
        tokenizer.enable_truncation(_TEXT_LENGTH)
        tokenizer.enable_padding(length=_TEXT_LENGTH, pad_id=_PADDING)
        return tokenizer


def as_words(name: str) -> str:
    """`Golden-Delicious`, `pickup_truck` and `RedOnion` as two words each.

    The tokenizer drops punctuation, which would run them together.
    """
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return " ".join(re.sub(r"[-_/\\|+,;:&()<>\[\]]|(?<!\d)\.|\.(?!\d)", " ", spaced).split())


def fetch() -> Siglip:
    *_, weights = (hub_file(REPOSITORY, filename, REVISION) for filename in (CONFIG, TOKENIZER, WEIGHTS))
    return _siglip(NAME, weights.parent, licence="apache-2.0", revision=REVISION)


def read_folder(folder: Path) -> Siglip:
    (folder / TOKENIZER).stat()
    return _siglip(str(folder), folder)


def _siglip(name: str, folder: Path, licence: str | None = None, revision: str | None = None) -> Siglip:
    config = json.loads((folder / CONFIG).read_text(encoding="utf-8-sig"))
    return Siglip(
        name=name,
        weights=folder / WEIGHTS,
        input_size=config["vision_config"].get("image_size", 224),
        mean=[0.5] * 3,
        std=[0.5] * 3,
        licence=licence,
        revision=revision,
    )
