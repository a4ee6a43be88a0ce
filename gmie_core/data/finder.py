"""Finds the image that a cell of a label file names."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile

from gmie_core.data.listing import FilePath, split_path, stem, suffix
from gmie_core.data.names import IMAGE_SUFFIXES, key

#: A cell's path is compared on at most this many parts, unless it leads straight to an image.
_DEPTH = 4


class Finder:
    """Case, the direction of slashes and the way accents are stored do not matter."""

    def __init__(self, images: Collection[FilePath]) -> None:
        self._images, self._known = images, set(images)
        levels = zip(*{path[:-1] for path in images}, strict=False)
        self._shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        self._indexes: dict[int, dict[str, list[FilePath]]] = {}

    def near(self, cell: str, folder: FilePath = ()) -> Sequence[FilePath]:
        """The image at that path from `folder`, or those whose paths end so. The suffix may be left off."""
        parts = tuple(part for part in split_path(cell.strip()) if part != "..")
        if (*folder, *parts) in self._known:
            return [(*folder, *parts)]
        if not parts or key(parts[-1]) not in self._from(-1):
            return ()
        return self._from(-min(len(parts), _DEPTH)).get(_key(parts[-_DEPTH:]), ())

    def far(self, cell: str) -> Sequence[FilePath]:
        """The images that a longer path ends in, such as one from another computer."""
        parts = split_path(cell.strip())[-100:]
        if len(parts) < 2 or key(parts[-1]) not in self._from(-1):
            return ()
        inner = self._from(self._shared)
        return next((found for at in range(len(parts)) if (found := inner.get(_key(parts[at:])))), ())

    def _from(self, start: int) -> dict[str, list[FilePath]]:
        """The images by their paths from that part on. Most label files need only one such index."""
        if start not in self._indexes:
            index = self._indexes[start] = defaultdict(list)
            for path in self._images:
                for name in {path[-1], stem(path)}:
                    index[_key((*path[start:-1], name))].append(path)
        return self._indexes[start]

    def finds(self, cell: str) -> bool:
        return bool(self.near(cell) or self.far(cell))


def looks_like_image(cell: str) -> bool:
    return suffix((cell.strip(),)) in IMAGE_SUFFIXES


def _key(parts: FilePath) -> str:
    return key("/".join(parts))
