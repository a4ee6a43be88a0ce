"""Small data sets in the benchmarks' real layouts. Each class is a colour, under noise."""

import pickle

import numpy as np
from PIL import Image


def picture(label, number, size=32):
    colour = np.random.default_rng(label).uniform(30, 225, 3)
    noise = np.random.default_rng([label, number]).normal(0, 12, (size, size, 3))
    return (colour + noise).clip(0, 255).astype(np.uint8)


def save_picture(path, label, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(label, number)).save(path)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_folders(root, names="abcdef", train=8, test=3):
    for label, name in enumerate(names):
        for number in range(train + test):
            save_picture(
                root / ("train" if number < train else "test") / name / f"{number}.png", label, number
            )
    return root


def write_cifar(root, classes=6):
    """Rows cycle through the classes. The index list teaches the last two, from rows 10, 16 and 11, 17."""
    folder = root / "cifar-100-python"
    folder.mkdir()
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": [f"c{n}" for n in range(classes)]}))
    for name, numbers in (("train", range(6)), ("test", range(6, 8))):
        pairs = [(label, number) for number in numbers for label in range(classes)]
        data = np.stack([picture(*pair).transpose(2, 0, 1).ravel() for pair in pairs])
        batch = {"data": data, "fine_labels": [label for label, _ in pairs]}
        (folder / name).write_bytes(pickle.dumps(batch, protocol=4))
    write_lines(root / "index_list/session_2.txt", [10, 16])
    write_lines(root / "index_list/session_3.txt", [11, 17])
    return root


def write_mini_imagenet(root, classes=6, base=4):
    """WordNet ids fall, so that the order of first appearance is not the alphabet's."""
    rows = {"train": [], "test": []}
    sessions = {1: [], 2: []}
    for label in range(classes):
        wnid = f"n{900 - label:08}"
        for number in range(8):
            file = f"{wnid}{number:08}.jpg"
            save_picture(root / "miniimagenet/images" / file, label, number)
            rows["train" if number < 6 else "test"].append(f"{file},{wnid}")
            if number < (6 if label < base else 5):
                sessions[1 if label < base else 2].append(f"MINI-ImageNet/train/{wnid}/{file}")
    for split, lines in rows.items():
        write_lines(root / f"miniimagenet/split/{split}.csv", ["filename,label", *lines])
    for number, lines in sessions.items():
        write_lines(root / f"index_list/session_{number}.txt", lines)
    return root


def write_cub(root, classes=6, base=4):
    folder = root / "CUB_200_2011"
    rows = []
    sessions = {1: [], 2: []}
    for label in range(classes):
        for number in range(8):
            path = f"{label + 1:03}.Bird_{label}/Bird_{label}_{number:04}.jpg"
            save_picture(folder / "images" / path, label, number)
            rows.append((path, label + 1, int(number >= 2)))
            if number >= (2 if label < base else 3):
                sessions[1 if label < base else 2].append(f"CUB_200_2011/images/{path}")
    for column, name in enumerate(["images.txt", "image_class_labels.txt", "train_test_split.txt"]):
        write_lines(folder / name, [f"{image + 1} {row[column]}" for image, row in enumerate(rows)])
    for number, lines in sessions.items():
        write_lines(root / f"index_list/session_{number}.txt", lines)
    return root
