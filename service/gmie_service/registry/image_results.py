"""What a version answered for each image that it was measured on."""

from dataclasses import dataclass

import numpy as np

from gmie_service.registry.array_codec import pack, unpack

#: In `suggested`, for an image that is like no class.
NO_CLASS = -1


@dataclass(frozen=True)
class ImageResults:
    """Each array is [n], in the order of the image ids."""

    images: np.ndarray
    actual: np.ndarray
    #: The top class, also where the image is unknown.
    predicted: np.ndarray
    #: The highest strictness at which the image is not unknown. NaN where release 0.1.0 measured it.
    tolerance: np.ndarray
    #: The id of the first image of its scene.
    scenes: np.ndarray
    #: False for a copy of a shot, and for a shot that could not be held out with its whole scene.
    counted: np.ndarray
    #: Above 0 where the image may be misfiled, and the class that it then seems to be.
    suspicion: np.ndarray
    suggested: np.ndarray

    @classmethod
    def of_top_answers(cls, images: np.ndarray, actual: np.ndarray, predicted: np.ndarray) -> "ImageResults":
        """Where nothing else is known, each image is a scene and each mistake is suspect."""
        tolerance, counted = np.full(len(images), np.nan, np.float32), np.ones(len(images), bool)
        suspicion = (actual != predicted).astype(np.float32)
        return cls(images, actual, predicted, tolerance, images, counted, suspicion, predicted)

    @classmethod
    def none(cls) -> "ImageResults":
        return cls.of_top_answers(*np.empty((3, 0), np.int64))

    @classmethod
    def joined(cls, *parts: "ImageResults") -> "ImageResults":
        both = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        return both[both.images.argsort(kind="stable")]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: np.ndarray) -> "ImageResults":
        return ImageResults(*(array[rows] for array in vars(self).values()))

    @property
    def correct(self) -> np.ndarray:
        return self.actual == self.predicted

    def unknown(self, strictness: float) -> np.ndarray:
        return self.tolerance < np.float32(strictness)

    def named(self, strictness: float) -> np.ndarray:
        """Where predict's `label` is right."""
        return self.correct & ~self.unknown(strictness)

    def to_bytes(self) -> bytes:
        """Ids are stored as differences, which are small and deflate well."""
        images, actual = np.diff([self.images, self.actual], prepend=0)
        return pack(
            images=images,
            actual=actual,
            error=self.predicted - self.actual,
            tolerance=self.tolerance,
            scenes=self.images - self.scenes,
            counted=self.counted,
            suspicion=self.suspicion,
            suggested=self.suggested - self.predicted,
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "ImageResults":
        arrays = unpack(data)
        images, actual = arrays["images"].cumsum(), arrays["actual"].cumsum()
        predicted = actual + arrays["error"]
        if "tolerance" not in arrays:
            return cls.of_top_answers(images, actual, predicted)
        return cls(
            images=images,
            actual=actual,
            predicted=predicted,
            tolerance=arrays["tolerance"],
            scenes=images - arrays["scenes"],
            counted=arrays["counted"],
            suspicion=arrays["suspicion"],
            suggested=predicted + arrays["suggested"],
        )
