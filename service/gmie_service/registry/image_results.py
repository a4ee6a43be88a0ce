"""What a version answered for each image that it was measured on."""

from dataclasses import dataclass

import numpy as np

from gmie_service.registry.array_codec import pack, unpack


@dataclass(frozen=True)
class ImageResults:
    """Image ids, and class ids. Each array is int64 [n]."""

    images: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray

    @classmethod
    def none(cls) -> "ImageResults":
        return cls(*np.empty((3, 0), np.int64))

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: np.ndarray) -> "ImageResults":
        return ImageResults(self.images[rows], self.actual[rows], self.predicted[rows])

    @property
    def correct(self) -> np.ndarray:
        return self.actual == self.predicted

    @property
    def accuracy(self) -> float | None:
        return float(self.correct.mean()) if len(self) else None

    def to_bytes(self) -> bytes:
        """As differences, which are small and deflate well."""
        images, actual = np.diff([self.images, self.actual], prepend=0)
        return pack(images=images, actual=actual, error=self.predicted - self.actual)

    @classmethod
    def from_bytes(cls, data: bytes) -> "ImageResults":
        arrays = unpack(data)
        actual = arrays["actual"].cumsum()
        return cls(arrays["images"].cumsum(), actual, actual + arrays["error"])
