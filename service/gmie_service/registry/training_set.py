"""The record of which images a version learned, and as what."""

from collections import Counter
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
    #: The shots whose crops were learned with them.
    cropped: frozenset[int] = frozenset()
    #: Class id to a CRC of the name or description that was read for it.
    texts: dict[int, int] = field(default_factory=dict)
    #: The shots that were added or moved to a class that was known already, a few at a time.
    corrected: frozenset[int] = frozenset()

    @cached_property
    def shot_counts(self) -> Counter[int]:
        return Counter(self.shots.values())

    @cached_property
    def class_ids(self) -> frozenset[int]:
        return frozenset(self.shot_counts)

    def learned(self, image_id: int, class_id: int | None, role: str) -> bool:
        """Whether the image was learned in the place where it is now."""
        if role == "negative":
            return image_id in self.negatives
        return role == "shot" and self.shots.get(image_id) == class_id

    def differences(self, other: "TrainingSet") -> set[int]:
        """The images that only one of the two learned, or that they learned under different classes."""
        return {image for image, _ in self.shots.items() ^ other.shots.items()} | (
            self.negatives ^ other.negatives
        )

    def to_bytes(self) -> bytes:
        return pack(
            images=_steps(self.shots),
            classes=_steps(self.shots.values()),
            negatives=_steps(sorted(self.negatives)),
            cropped=_steps(sorted(self.cropped)),
            corrected=_steps(sorted(self.corrected)),
            named=_steps(self.texts),
            texts=_steps(self.texts.values()),
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "TrainingSet":
        """A version of format 1 has no crops, names or corrections."""
        columns = {name: steps.cumsum().tolist() for name, steps in unpack(data).items()}
        return cls(
            dict(zip(columns["images"], columns["classes"], strict=True)),
            frozenset(columns["negatives"]),
            frozenset(columns.get("cropped", ())),
            dict(zip(columns.get("named", ()), columns.get("texts", ()), strict=True)),
            frozenset(columns.get("corrected", ())),
        )


def pack_shot_counts(counts: Counter[int]) -> bytes:
    class_ids = sorted(counts)
    return pack(classes=_steps(class_ids), counts=np.array([counts[each] for each in class_ids], np.int64))


def unpack_shot_counts(data: bytes) -> dict[int, int]:
    """Class id to shots, oldest class first."""
    arrays = unpack(data)
    return dict(zip(arrays["classes"].cumsum().tolist(), arrays["counts"].tolist(), strict=True))


def _steps(ids: Iterable[int]) -> np.ndarray:
    """Ids as steps from the one before, which deflate to almost nothing."""
    return np.diff(np.fromiter(ids, np.int64), prepend=0)
