"""The benchmarks' images, read from the layouts in which people have them."""

import csv
import io
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gmie_core.vision.decoding import ImageError, decode_image

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".gif",
        ".heic",
        ".heif",
        ".jfif",
        ".jpeg",
        ".jpg",
        ".mpo",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
    }
)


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
            return self.source.read_bytes()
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


def read_lines(path: Path) -> list[str]:
    """The non-blank lines of a text file, also as Windows saves it."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ProtocolError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    return [line.strip() for line in text.splitlines() if line.strip()]


def _locate(root: Path, usual_name: str, marker: str) -> Path:
    for folder in (root, root / usual_name):
        if (folder / marker).is_file():
            return folder
    raise ProtocolError(f"{root} holds neither {marker} nor {usual_name}/{marker}. Name the unpacked data.")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _class_folders(folder: Path) -> dict[str, list[Path]]:
    """Each class's images, at any depth below its folder, in alphabetical order."""
    classes = {}
    for child in sorted(folder.iterdir(), key=lambda path: path.name):
        if child.is_dir() and not _is_hidden(child.name):
            classes[child.name] = [
                path
                for path in sorted(child.rglob("*"), key=Path.as_posix)
                if path.suffix.lower() in IMAGE_SUFFIXES
                and not any(map(_is_hidden, path.parts[len(child.parts) :]))
            ]
    return classes


def _read_folders(name: str, root: Path) -> Dataset:
    """Class folders under `train/` and `test/`, or directly under `root` with no test images."""
    train_root = root / "train" if (root / "train").is_dir() else root
    train = _class_folders(train_root)
    test = _class_folders(root / "test") if train_root != root and (root / "test").is_dir() else {}
    if len(train) < 2:
        raise ProtocolError(f"{train_root} needs at least two class folders, each with that class's images.")
    if empty := [label for label, paths in train.items() if not paths]:
        raise ProtocolError(f"{train_root / empty[0]} holds no images. Add some, or remove the folder.")
    if untaught := [label for label in test if label not in train]:
        raise ProtocolError(f"{root / 'test' / untaught[0]} has no folder in {train_root}. Add or remove it.")

    def samples(folders: dict[str, list[Path]], parent: Path) -> list[Sample]:
        return [
            Sample("/".join(path.parts[len(parent.parts) :]), label, path)
            for label, folder in enumerate(train)
            for path in folders.get(folder, [])
        ]

    return Dataset(name, list(train), samples(train, train_root), samples(test, root / "test"))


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
    labels: dict[str, int] = {}

    def samples(split: str) -> list[Sample]:
        path = root / "split" / f"{split}.csv"
        rows = list(csv.reader(read_lines(path)))
        if rows[:1] != [["filename", "label"]] or any(len(row) != 2 for row in rows):
            raise ProtocolError(f"{path} must have the two columns filename,label under that header.")
        return [
            Sample(file, labels.setdefault(label, len(labels)), root / "images" / file)
            for file, label in rows[1:]
        ]

    train = samples("train")
    classes = list(labels)
    test = samples("test")
    if len(labels) > len(classes):
        raise ProtocolError(
            f"{root / 'split'} tests classes that it does not train, as the split for plain few-shot "
            "learning does. Use the FSCIL split, in which both files list all 100 classes."
        )
    return Dataset("miniimagenet", classes, train, test)


def _read_cub(root: Path) -> Dataset:
    def table(name: str) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for line in read_lines(root / name))

    classes: dict[int, str] = {}
    splits: dict[str, list[Sample]] = {"0": [], "1": []}
    try:
        labels, in_train = table("image_class_labels.txt"), table("train_test_split.txt")
        for image, path in table("images.txt").items():
            label = int(labels[image]) - 1
            classes[label] = path.partition("/")[0]
            splits[in_train[image]].append(Sample(path, label, root / "images" / path))
        return Dataset("cub200", [classes[label] for label in range(len(classes))], splits["1"], splits["0"])
    except (KeyError, ValueError) as error:
        raise ProtocolError(f"The lists in {root} do not agree ({error}). Unpack CUB200 again.") from error
