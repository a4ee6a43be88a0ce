"""A sample of a version's shots that keeps bursts together."""

import zlib
from collections import defaultdict

#: Of a class's shots, when not every class can be in the sample.
MIN_RUN = 20


def sample_runs(shots: dict[int, int], size: int) -> list[int]:
    """At most `size` image ids. A class gives a run of consecutive ones, as a burst is uploaded together."""
    by_class = defaultdict(list)
    for image, class_id in shots.items():
        by_class[class_id].append(image)
    run = max(size // max(len(by_class), 1), MIN_RUN)
    chosen: list[int] = []
    for class_id in sorted(by_class, key=_scrambled):
        if len(chosen) >= size:
            break
        images = by_class[class_id]
        start = _scrambled(class_id) % max(len(images) - run + 1, 1)
        chosen += images[start : start + run]
    return sorted(chosen[:size])


def _scrambled(class_id: int) -> int:
    return zlib.crc32(class_id.to_bytes(8))
