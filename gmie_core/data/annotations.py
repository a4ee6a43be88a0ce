"""Tells data sets for detection and segmentation, whose labels are boxes, outlines or masks."""

import re
from collections.abc import Collection

from gmie_core.data.listing import ANNOTATION_SUFFIXES, DataError, FilePath, Listing, shown, stem, suffix
from gmie_core.data.names import is_container, split_role, words

_NUMBER = rb"-?[\d.]{1,25}(e-?\d+)?"
#: A line as YOLO, KITTI or DOTA write it.
_BOX_LINE = re.compile(rb"(\w{1,40}[ \t]+)?(%b[ \t,]+){3}%b" % (_NUMBER, _NUMBER))
#: COCO, LabelMe, Create ML, Label Studio, Pascal VOC, CVAT and VIA.
_BOX_MARKUP = re.compile(
    rb'"(bbox|segmentation|supercategory|coco_url|shapes|coordinates|(rectangle|polygon|brush)labels'
    rb'|shape_attributes|annotations)"\s*:|<(bndbox|annotation|box|polygon)[ >]'
)
_MASK_FOLDER = re.compile(r"(\w+ )?(masks?|labels?|annotations?|ground truth|gt|trimaps|segmentation( \w+)?)")
_MASK_ENDING = re.compile(r"(.+)[ _.-](mask|seg|segmentation|gt)", re.IGNORECASE)


def refusal(sign: str) -> DataError:
    return DataError(
        f"This is a data set for object detection or segmentation: {sign}. gmie gives one class to a whole "
        "image. Export the data for classification, or crop the objects into a folder for each class."
    )


def find_boxes(listing: Listing, anywhere: bool) -> str | None:
    """A clause that names a file of boxes or outlines: `anywhere`, or only in YOLO's folder `labels`."""
    stems = {stem(path) for path in listing.images}
    for path, (data, _) in listing.texts.items():
        if not anywhere and "labels" not in path[:-1]:
            continue
        if suffix(path) in ANNOTATION_SUFFIXES:
            found = _BOX_MARKUP.search(data)
        else:
            found = _BOX_LINE.match(data.lstrip(b"\xef\xbb\xbf \r\n")) if stem(path) in stems else None
        if found:
            return f"'{shown(path)}' holds boxes or outlines"
    return None


def find_masks(images: Collection[FilePath]) -> list[FilePath]:
    """`a_mask.png` where there is an `a.jpg`, and what is in `masks` where there is an `images`."""
    folders = {path[:-1] for path in images}
    wrapping = set.intersection(*map(set, folders)) if folders else set()
    of_masks = {
        folder
        for folder in folders
        if any(_MASK_FOLDER.fullmatch(words(part)) for part in set(folder) - wrapping)
    }
    of_photos = {folder for folder in folders - of_masks if any(map(is_container, folder[-1:]))}
    stems = {(path[:-1], stem(path)) for path in images}
    elsewhere = {name for folder, name in stems if folder not in of_masks}
    # Classes may be called "mask" and "no mask", so the photos must lie in a folder that is no class.
    unsorted = {name for folder, name in stems if folder in of_photos}
    parents = {folder[:-1] for folder in of_photos if not split_role(folder[-1])}

    def is_mask(path: FilePath) -> bool:
        if ending := _MASK_ENDING.fullmatch(stem(path)):
            return (path[:-1], ending[1]) in stems or (path[:-1] in of_masks and ending[1] in elsewhere)
        return path[:-1] in of_masks and (stem(path) in unsorted or path[:-2] in parents)

    return [path for path in images if is_mask(path)]
