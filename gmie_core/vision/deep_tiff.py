"""TIFFs that Pillow refuses or misreads: float colour, half and double floats, and 16-bit planes."""

import io
import zlib

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from gmie_core.vision.colour import black_and_white, to_bytes

_KINDS = {1: "u", 2: "i", 3: "f"}
_UNCOMPRESSED = 1
_DEFLATE = (8, 32946)
_ROWS = 128


class DeepTiff:
    """A TIFF's first page, as array libraries write it: grey or RGB, in plain or deflated strips."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._tags = tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
        file = io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        self.size: tuple[int, int] = tags[Tag.ImageWidth], tags[Tag.ImageLength]
        self._channels = tags.get(Tag.SamplesPerPixel, 1)
        self._kind = _KINDS[tags.get(Tag.SampleFormat, (1,))[0]]
        self._bytes = tags.get(Tag.BitsPerSample, (1,))[0] // 8
        self._planar = tags.get(Tag.PlanarConfiguration) == 2
        self.bytes_per_pixel = self._channels * self._bytes

    @property
    def is_beyond_pillow(self) -> bool:
        """Whether this class reads the file and Pillow does not."""
        tags = self._tags
        return (
            self._bytes > 1
            and (self._planar or (self._kind == "f" and (self._channels, self._bytes) != (1, 4)))
            and (tags.get(Tag.PhotometricInterpretation), self._channels) in ((1, 1), (2, 3), (2, 4))
            and tags.get(Tag.Compression, _UNCOMPRESSED) in (_UNCOMPRESSED, *_DEFLATE)
            and tags.get(Tag.Predictor, 1) == 1
            and Tag.StripOffsets in tags
        )

    def load(self) -> Image.Image:
        """The picture in 8 bits, with the file's orientation and colour profile."""
        width, height = self.size
        if self._planar:
            samples = self._samples().reshape(self._channels, height, width).transpose(1, 2, 0)
        else:
            samples = self._samples().reshape(height, width, self._channels)
        strips = np.split(samples, range(_ROWS, height, _ROWS))
        levels = black_and_white(strip[..., :3] for strip in strips)
        pixels = np.concatenate([to_bytes(strip, *levels) for strip in strips])
        if self._channels == 4:
            opaque = black_and_white(strip[..., 3] for strip in strips)
            pixels[..., 3] = np.concatenate([to_bytes(strip[..., 3], *opaque) for strip in strips])
        image = Image.fromarray(pixels[..., 0] if self._channels == 1 else pixels)
        image.getexif()[Tag.Orientation] = self._tags.get(Tag.Orientation, 1)
        image.info["icc_profile"] = self._tags.get(Tag.InterColorProfile)
        return image

    def _samples(self) -> np.ndarray:
        needed = self.size[0] * self.size[1] * self.bytes_per_pixel
        compressed = self._tags.get(Tag.Compression) in _DEFLATE
        offsets, lengths = self._tags[Tag.StripOffsets], self._tags[Tag.StripByteCounts]
        if sum(lengths) > len(self._data):
            raise ValueError("truncated")
        order = "<" if self._data[:2] == b"II" else ">"
        raw = bytearray()
        for offset, length in zip(offsets, lengths, strict=True):
            strip = self._data[offset : offset + length]
            raw += zlib.decompressobj().decompress(strip, needed - len(raw)) if compressed else strip
            if len(raw) >= needed:
                return np.frombuffer(raw, f"{order}{self._kind}{self._bytes}", needed // self._bytes)
        raise ValueError("truncated")
