"""The record of which images a version learned, and as what."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gmie_service.registry.array_codec import pack, unpack


@dataclass(frozen=True)
class TrainingSet:
    #: Image id to class id, oldest image first.
    shots: dict[int, int] = field(default_factory=dict)
    negatives: frozenset[int] = frozenset()

    @cached_property
    def class_ids(self) -> frozenset[int]:
        return frozenset(self.shots.values())

    def learned(self, image_id: int, class_id: int | None, role: str) -> bool:
        """Whether the image was learned in the place where it is now."""
        if role == "negative":
            return image_id in self.negatives
        return role == "shot" and self.shots.get(image_id) == class_id

    def to_bytes(self) -> bytes:
        """Ids are stored as steps from the one before, which deflate to almost nothing."""
        columns: dict[str, Iterable[int]] = {
            "images": self.shots.keys(),
            "classes": self.shots.values(),
            "negatives": sorted(self.negatives),
        }
        return pack(**{name: np.diff(np.fromiter(ids, np.int64), prepend=0) for name, ids in columns.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "TrainingSet":
        columns = {name: steps.cumsum().tolist() for name, steps in unpack(data).items()}
        return cls(
            dict(zip(columns["images"], columns["classes"], strict=True)), frozenset(columns["negatives"])
        )
