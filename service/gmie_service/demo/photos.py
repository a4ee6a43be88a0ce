"""The demo's photos, drawn or copied from a user's folder, laid out as sessions to teach.

Each session is a folder of `train/<class>/` and `test/<class>/`. `new/` holds the photos to classify.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gmie_client.cli.terminal import UsageError
from gmie_core.data.directory import list_directory
from gmie_core.data.listing import DataError, FilePath
from gmie_core.data.names import portable_name
from gmie_core.data.reader import label_images
from gmie_service.demo import drawings

MOST_CLASSES = 10
LATER_CLASSES = 3
SHOTS = 5
TESTS = 5

Photo = tuple[str, bytes]


class Lesson(NamedTuple):
    name: str
    shots: Sequence[Photo]
    #: Photos that are not learned. The first is kept back to classify; the others measure accuracy.
    unseen: Sequence[Photo]


def draw(target: Path) -> list[Path]:
    """Fill `target` with drawings of fruit and give the sessions' folders."""

    def lesson(name: str) -> Lesson:
        photos = [(f"{number}.jpg", drawings.draw(name, number)) for number in range(SHOTS + 1 + TESTS)]
        return Lesson(name, photos[:SHOTS], photos[SHOTS:])

    return _lay_out([lesson(name) for name in drawings.FRUIT], target)


def borrow(folder: Path, target: Path) -> list[Path]:
    """Fill `target` from some of the classes in `folder`."""
    lessons = list(islice(_lessons(folder), MOST_CLASSES))
    if len(lessons) < 2 or not any(lesson.unseen for lesson in lessons):
        raise UsageError(
            f"The demo needs two class folders of a few photos each in '{folder}', or in its train folder."
        )
    return _lay_out(lessons, target)


def _lessons(folder: Path) -> Iterator[Lesson]:
    try:
        labels = label_images(list_directory(folder), "top").labels
    except DataError as error:
        raise UsageError(str(error)) from error
    classes: dict[str, dict[str, list[FilePath]]] = defaultdict(lambda: defaultdict(list))
    for path, label in labels.items():
        if label.name is not None:
            classes[label.name][label.role].append(path)

    def read(paths: Sequence[FilePath], most: int) -> list[Photo]:
        return [
            (
                "-".join(inner[1:] if (inner := labels[path].inner) else path),
                folder.joinpath(*path).read_bytes(),
            )
            for path in paths[:most]
        ]

    names = sorted(name for name, by_role in classes.items() if by_role["shot"])
    # Neighbours in the alphabet are often one brand's look-alikes, which is no fair sample.
    for name in names[:: max(1, len(names) // MOST_CLASSES)]:
        unseen = read(classes[name]["test"], 1 + TESTS)
        photos = read(classes[name]["shot"], SHOTS if unseen else SHOTS + 1 + TESTS)
        shots = SHOTS if unseen else min(SHOTS, max(1, len(photos) - 1))
        yield Lesson(portable_name(name), photos[:shots], unseen or photos[shots:])


def _lay_out(lessons: Sequence[Lesson], target: Path) -> list[Path]:
    """One first session, as in the paper, then the last few classes one at a time."""
    first = max(2, len(lessons) - LATER_CLASSES)
    sessions = [target / f"session-{max(1, index - first + 2)}" for index in range(len(lessons))]
    files = {target / "new" / "never taught.jpg": drawings.draw(drawings.NO_FRUIT, 0)}
    for session, (name, shots, unseen) in zip(sessions, lessons, strict=True):
        files |= {session / "train" / name / filename: data for filename, data in shots}
        files |= {session / "test" / name / filename: data for filename, data in unseen[1:]}
        files |= {target / "new" / f"{name}{Path(filename).suffix}": data for filename, data in unseen[:1]}
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return list(dict.fromkeys(sessions))
