"""Which photos were taken in one scene, and which are copies, going by their signatures.

A signature comes from `gmie_core.vision.signature`. One of zeros, for an unreadable file, matches nothing.
"""

from collections.abc import Iterator
from itertools import groupby

import torch
from torch import Tensor

SIDE = 16  # of a signature's thumbnail
LEVELS = 5  # of each colour in its histogram
SIZE = SIDE**2 + LEVELS**3 + 1

SAME_COLOURS = 0.97  # the cosine between the histograms of two photos of one scene
COLOURED = 0.5  # the share of a picture that must have colour, for its colours to tell its scene
COPY = 8 / 255  # the most that resizing or saving again changes a cell of the thumbnail
COPY_COLOURS = 0.9  # the least cosine that it leaves between the histograms
COPY_SPACING = 1 / 4  # a copy is this much closer to its original than different photos of the class are
STILL = 3 / 255  # the usual change of a cell of the background between two frames of a fixed camera
SAME_PICTURE = 0.8  # the share of the frame that is still, when the subject is too small in it
BLOCK = 1024  # photos that are compared with each other; a burst lies together in the order of upload

_BORDER = torch.nn.functional.pad(torch.zeros(SIDE - 4, SIDE - 4), (2, 2, 2, 2), value=1).flatten().bool()


def _parts(signatures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Thumbnails [n, SIDE²], histograms of unit length [n, LEVELS³], and coloured shares [n]."""
    return signatures[:, : SIDE**2], signatures[:, SIDE**2 : -1], signatures[:, -1]


def rows_by_class(labels: Tensor) -> Iterator[Tensor]:
    """The rows of each class in `labels` [n], ascending."""
    ordered, order = labels.sort(stable=True)
    yield from order.split(ordered.unique_consecutive(return_counts=True)[1].tolist())


def find_scenes(signatures: Tensor, labels: Tensor) -> Tensor:
    """For each photo, the row [n] of the first photo of its class that was taken in the same scene.

    Photos of one scene have the same colours. That says nothing where pictures are grey, or where the
    background is that of other classes too, as in front of a fixed camera. There only copies share a scene.
    """
    thumbnails, colours, coloured = _parts(signatures)
    telling = (coloured > COLOURED) & ~_shares_background(signatures, labels)
    scenes = torch.arange(len(labels))
    for rows in _batches(labels):
        cells, alike = thumbnails[rows], colours[rows] @ colours[rows].mT
        linked = (alike > SAME_COLOURS) & telling[rows][:, None] & telling[rows][..., None]
        centred = cells - cells.mean(1, keepdim=True)
        distances = torch.cdist(centred, centred)
        distances.diagonal(0, 1, 2).fill_(torch.inf)
        nearest = distances.argmin(2, keepdim=True)
        gaps = _gap(cells, cells.take_along_dim(nearest, 1))
        usual = _gap(cells, cells.roll(1, 1)).quantile(0.75, 1, keepdim=True)
        copied = _is_copy(gaps, alike.gather(2, nearest)[..., 0], usual)
        linked |= torch.zeros_like(linked).scatter_(2, nearest, copied[..., None])
        scenes[rows] = rows.gather(1, _leaders(linked | linked.mT))
    return scenes


def _batches(labels: Tensor) -> Iterator[Tensor]:
    """Rows [b, m]: in each line m photos of one class, at least two."""
    blocks = sorted((block for own in rows_by_class(labels) for block in own.split(BLOCK)), key=len)
    for size, alike in groupby(blocks, len):
        if size > 1:
            yield from torch.stack(list(alike)).split(BLOCK // size)


def find_copies(signatures: Tensor, originals: Tensor) -> Tensor:
    """For each photo, the row [n] of the one among `originals` [m, SIZE] that it is a copy of, or -1.

    Frames of a fixed camera can be as close as copies are. But then the originals are as close to each other.
    """
    (thumbnails, colours, _), (known, known_colours, _) = _parts(signatures), _parts(originals)
    nearest, gaps = _nearest(thumbnails, known)
    if not (gaps <= COPY).any():
        return torch.full_like(nearest, -1)
    usual = _nearest(known[:BLOCK])[1].quantile(0.5) if len(known) > 1 else torch.tensor(1.0)
    return nearest.where(_is_copy(gaps, torch.linalg.vecdot(colours, known_colours[nearest]), usual), -1)


def nearly_one_picture(signatures: Tensor, labels: Tensor) -> bool:
    """Whether most photos differ from one of another class in only a small part of the frame."""
    if len(labels.unique()) < 2:
        return False
    thumbnails, colours, _ = _parts(signatures)
    changes = _changes(thumbnails, thumbnails[_nearest(thumbnails, groups=labels)[0]])
    same = ((changes < COPY).float().mean(1) > SAME_PICTURE) & colours.any(1)
    return bool(same.float().mean() > SAME_PICTURE)


def _is_copy(gaps: Tensor, alike: Tensor, usual_gap: Tensor) -> Tensor:
    return (gaps <= COPY) & (gaps <= COPY_SPACING * usual_gap) & (alike > COPY_COLOURS)


def _shares_background(signatures: Tensor, labels: Tensor) -> Tensor:
    """Whether each photo [n] has the border of a photo of another class; of any photo, with one class."""
    if len(labels) < 2:
        return torch.zeros(len(labels), dtype=torch.bool)
    borders = _parts(signatures)[0][:, _BORDER]
    groups = labels if len(labels.unique()) > 1 else None
    nearest, _ = _nearest(borders - borders.mean(1, keepdim=True), groups=groups)
    return _changes(borders, borders[nearest]).median(1).values < STILL


def _changes(first: Tensor, second: Tensor) -> Tensor:
    """How much each cell [n, s] differs, apart from a change of brightness."""
    difference = first - second
    return (difference - difference.median(1, keepdim=True).values).abs()


def _gap(first: Tensor, second: Tensor) -> Tensor:
    """The largest difference of a cell [n], so that a small thing which has moved counts in full."""
    return (first - second).abs().amax(-1)


def _nearest(
    cells: Tensor, among: Tensor | None = None, *, groups: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each row's nearest row [n] and its gap [n]: of `among`, or else of `cells` outside its own group.

    In the latter case at most BLOCK evenly spaced rows are searched.
    """
    if among is None:
        groups = torch.arange(len(cells)) if groups is None else groups
        searched = groups.argsort(stable=True)[
            torch.linspace(0, len(cells) - 1, min(len(cells), BLOCK)).round().long()
        ]
        among = cells
    else:
        searched = torch.arange(len(among))
    centre = among.mean(0)  # keeps the products precise
    others, found = among[searched] - centre, []
    for block in torch.arange(len(cells)).split(BLOCK):
        distances = torch.cdist(cells[block] - centre, others)
        if groups is not None:
            distances.masked_fill_(groups[block, None] == groups[searched], torch.inf)
        found.append(searched[distances.argmin(1)])
    nearest = torch.cat(found)
    return nearest, _gap(cells, among[nearest])


def _leaders(linked: Tensor) -> Tensor:
    """Each row's scene [b, m]: that of the first earlier row that it is linked to [b, m, m], or its own."""
    leaders = (linked | torch.eye(linked.shape[1], dtype=torch.bool)).byte().argmax(2)
    while not torch.equal(leaders, further := leaders.gather(1, leaders)):
        leaders = further
    return leaders
