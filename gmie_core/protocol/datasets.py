"""The benchmarks' images, read from the layouts in which people have them."""

import io
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gmie_core.data import text
from gmie_core.data.directory import list_directory
from gmie_core.data.listing import DataError, FilePath, Label, Labelling, Listing, Text, shown
from gmie_core.data.names import is_system_file
from gmie_core.data.reader import label_images
from gmie_core.vision.decoding import ImageError, decode_image


class ProtocolError(ValueError):
    """The data or the settings of an experiment cannot be used. The message says what to do."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image. `name` is what a list of shots calls it; `source` is a file or pixels [h, w, 3]."""

    name: str
    label: int
    source: Path | np.ndarray

    def read(self) -> bytes:
        if isinstance(self.source, Path):
            try:
                return self.source.read_bytes()
            except OSError as error:
                raise ProtocolError(
                    f"Cannot read the image {self.source}: {error.strerror}. Put it back."
                ) from error
        file = io.BytesIO()
        Image.fromarray(self.source).save(file, "BMP")
        return file.getvalue()

    def decode(self, size: int | None = None) -> Image.Image:
        try:
            return decode_image(self.read(), size)
        except ImageError as error:
            raise self.unreadable(error) from error

    def unreadable(self, error: ImageError) -> ProtocolError:
        return ProtocolError(f"Cannot read {self.source}: {error}. Replace or remove it.")


@dataclass(frozen=True)
class Dataset:
    """Labels index `classes`, whose order is the order of teaching."""

    name: str
    classes: list[str]
    train: list[Sample]
    test: list[Sample]
    #: Images and rows of label files that were left out, and why.
    notes: Sequence[str] = ()


def load_dataset(name: str, root: Path) -> Dataset:
    """Read `cifar100`, `miniimagenet`, `cub200` or `folders`. `root` may be the data's parent folder."""
    if not root.is_dir():
        raise ProtocolError(f"{root} is not a folder. Name the folder that holds the data.")
    if name == "miniimagenet":
        return _read_mini_imagenet(_locate(root, "miniimagenet", "split/train.csv"))
    if name == "cub200":
        return _read_cub(_locate(root, "CUB_200_2011", "images.txt"))
    if name == "cifar100" and not (root / "train").is_dir():
        return _read_cifar(_locate(root, "cifar-100-python", "meta"))
    return _read_folders(name, root)


def group_by_label(samples: Iterable[Sample]) -> dict[int, list[Sample]]:
    groups: dict[int, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.label, []).append(sample)
    return groups


def _locate(root: Path, usual_name: str, marker: str) -> Path:
    for folder in (root, root / usual_name):
        if (folder / marker).is_file():
            return folder
    raise ProtocolError(f"{root} holds neither {marker} nor {usual_name}/{marker}. Name the unpacked data.")


def _label(listing: Listing, root: Path) -> Labelling:
    try:
        return label_images(listing, "top")
    except DataError as error:
        raise ProtocolError(f"In {root}: {error}") from error


def _read_folders(name: str, root: Path) -> Dataset:
    """Class folders or a label file, as the service reads them. Subfolders belong to the class above."""
    listing = list_directory(root)
    labelling = _label(listing, root)
    labels = dict(sorted(labelling.labels.items(), key=lambda item: "/".join(item[0])))
    classes = sorted({label.name for label in labels.values() if label.role == "shot" and label.name})
    if len(classes) < 2:
        raise ProtocolError(f"{root} needs at least two class folders, each with that class's images.")
    _refuse_empty_folders(root, labels, listing)
    numbers = {each: number for number, each in enumerate(classes)}
    samples: dict[str, list[Sample]] = {"shot": [], "test": []}
    for path, label in labels.items():
        if label.name is None:
            continue
        if label.name not in numbers:
            raise ProtocolError(f"{root / shown(path)} is of a class with no training images. Add some.")
        samples[label.role].append(
            Sample("/".join(label.inner or path), numbers[label.name], root.joinpath(*path))
        )
    train, test = (sorted(each, key=lambda sample: sample.label) for each in samples.values())
    strays = set(listing.others)
    return Dataset(name, classes, train, test, [n.message for n in labelling.notes if n.path not in strays])


def _refuse_empty_folders(root: Path, labels: Mapping[FilePath, Label], listing: Listing) -> None:
    """A class that is missing would shift all later ones into other sessions."""
    filled = {path[:depth] for path in listing.images for depth in range(len(path))}
    splits = {
        path[: -len(label.inner)] for path, label in labels.items() if label.inner and label.role == "shot"
    }
    for split in splits:
        for child in root.joinpath(*split).iterdir():
            hidden = child.name.startswith(".") or is_system_file((child.name,))
            if child.is_dir() and not hidden and (*split, child.name) not in filled:
                raise ProtocolError(f"{child} holds no images. Add some, or remove the folder.")


class _ArrayUnpickler(pickle.Unpickler):
    """CIFAR-100 is published as pickles. This reads their arrays, and refuses whatever could run code."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "_reconstruct" and module in ("numpy.core.multiarray", "numpy._core.multiarray"):
            return super().find_class("numpy._core.multiarray", name)
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype")):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it calls {module}.{name}")


def _read_cifar(root: Path) -> Dataset:
    def read(name: str) -> Any:
        with (root / name).open("rb") as file:
            return _ArrayUnpickler(file, encoding="latin1").load()

    def samples(name: str) -> list[Sample]:
        batch = read(name)
        images = batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return [Sample(str(row), label, images[row]) for row, label in enumerate(batch["fine_labels"])]

    try:
        return Dataset("cifar100", read("meta")["fine_label_names"], samples("train"), samples("test"))
    except (pickle.UnpicklingError, EOFError, KeyError) as error:
        raise ProtocolError(f"{root} is not CIFAR-100 as published ({error}). Download it again.") from error


def _read_mini_imagenet(root: Path) -> Dataset:
    """The classes are numbered in the order in which `train.csv` first names them."""
    tables: list[FilePath] = [("split", "train.csv"), ("split", "test.csv")]
    for needed in ("images", "split/test.csv"):
        if not (root / needed).exists():
            raise ProtocolError(f"{root} has no {needed}. Unpack miniImageNet again.")
    images: list[FilePath] = [("images", *path) for path in list_directory(root / "images").images]
    texts = {path: Text(root.joinpath(*path).read_bytes()) for path in tables}
    labelling = _label(Listing(images, tables, texts), root)
    for note in labelling.notes:
        if note.kind == "missing" or note.path in tables:
            raise ProtocolError(f"In {root}: {note.message} The benchmark needs all of its images.")

    labels: dict[str | None, int] = {}

    def samples(role: str) -> list[Sample]:
        return [
            Sample(path[-1], labels.setdefault(label.name, len(labels)), root.joinpath(*path))
            for path, label in labelling.labels.items()
            if label.role == role
        ]

    train = samples("shot")
    classes = list(map(str, labels))
    test = samples("test")
    if len(labels) > len(classes):
        raise ProtocolError(
            f"{root / 'split'} tests classes that it does not train, as the split for plain few-shot "
            "learning does. Use the FSCIL split, in which both files list all 100 classes."
        )
    return Dataset("miniimagenet", classes, train, test, [note.message for note in labelling.notes])


def _read_cub(root: Path) -> Dataset:
    def table(name: str) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for _, line in text.lines((root / name).read_bytes()))

    classes: dict[int, str] = {}
    splits: dict[str, list[Sample]] = {"0": [], "1": []}
    try:
        labels, in_train = table("image_class_labels.txt"), table("train_test_split.txt")
        for image, path in table("images.txt").items():
            label = int(labels[image]) - 1
            classes[label] = path.partition("/")[0]
            splits[in_train[image]].append(Sample(path, label, root / "images" / path))
        return Dataset("cub200", [classes[label] for label in range(len(classes))], splits["1"], splits["0"])
    except (KeyError, ValueError, FileNotFoundError) as error:
        raise ProtocolError(f"The lists in {root} do not agree ({error}). Unpack CUB200 again.") from error
