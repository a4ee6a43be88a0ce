"""JPEGs that end early. Some cameras and transfers drop the last bytes, and viewers show them anyway."""

import io
import re
from collections import defaultdict

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

END_MARKER = b"\xff\xd9"
#: The share of the picture that may be missing.
MOST_MISSING = 0.03
#: The header of a progressive scan of one component: which, its first and last coefficient, and its bits.
_SCAN = re.compile(rb"\xff\xda\x00\x08\x01(.).([\x01-\x3f])([\x01-\x3f])(.)", re.DOTALL)


def is_nearly_whole(data: bytes) -> bool:
    image = JpegImageFile(io.BytesIO(data + END_MARKER))
    if image.info.get("progressive"):
        return _is_in_last_scan(data, [component for component, *_ in image.layer])
    return _missing_share(image) <= MOST_MISSING


def _missing_share(image: Image.Image) -> float:
    """The codec paints mid-grey the blocks for which it has no data. At an eighth, each is one pixel."""
    image.draft("L", (1, 1))
    grey = np.isin(np.asarray(image.getchannel(0)), (127, 128))
    return float(np.logical_and.accumulate(grey[::-1]).mean())


def _is_in_last_scan(data: bytes, components: list[int]) -> bool:
    """Each scan sharpens the whole picture, so only the finest detail is lost with the end of the last."""
    scans = [b"".join(fields) for fields in _SCAN.findall(data)]
    exact: dict[int, set[int]] = defaultdict(set)
    for component, first, last, bits in scans:
        if not bits & 0xF:
            exact[component].update(range(first, last + 1))
    has_outlines = any(component == components[0] and first == 1 for component, first, *_ in scans[:-1])
    return has_outlines and all(len(exact[component]) == 63 for component in components)
