"""The demo's photos, drawn or copied from a user's folder, laid out as sessions to teach.

Each session is a folder of `train/<class>/` and `test/<class>/`. `new/` holds the photos to classify.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gmie_client.cli.photos import is_stray
from gmie_client.cli.terminal import UsageError
from gmie_client.uploads import files_under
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

    def pending(name: str) -> Lesson:
        photos = [(f"{number}.jpg", drawings.draw(name, number)) for number in range(SHOTS + 1 + TESTS)]
        return Lesson(name, photos[:SHOTS], photos[SHOTS:])

    return _lay_out([pending(name) for name in drawings.FRUIT], target)


def borrow(folder: Path, target: Path) -> list[Path]:
    """Fill `target` from some classes of `<class>/*`, or of `train/<class>/*` and `test/<class>/*`."""
    lessons = list(islice(_lessons(folder), MOST_CLASSES))
    if len(lessons) < 2 or not any(pending.unseen for pending in lessons):
        raise UsageError(
            f"The demo needs two class folders of a few photos each in '{folder}', or in its train folder."
        )
    return _lay_out(lessons, target)


def _lessons(folder: Path) -> Iterator[Lesson]:
    children = {child.name.lower(): child for child in _subfolders(folder)}
    # A class may be called "train": only one with folders of its own is a split.
    is_split = "train" in children and bool(_subfolders(children["train"]))
    classes = _subfolders(children["train"] if is_split else folder)
    # Neighbours in the alphabet are often one brand's look-alikes, which is no fair sample.
    for each in classes[:: max(1, len(classes) // MOST_CLASSES)]:
        tests = children["test"] / each.name if is_split and "test" in children else None
        unseen = _read(tests, 1 + TESTS) if tests and tests.is_dir() else []
        photos = _read(each, SHOTS if unseen else SHOTS + 1 + TESTS)
        shots = SHOTS if unseen else min(SHOTS, max(1, len(photos) - 1))
        if photos:
            yield Lesson(each.name, photos[:shots], unseen or photos[shots:])


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _read(folder: Path, most: int) -> list[Photo]:
    photos = islice((path for path in files_under(folder) if not is_stray(path)), most)
    return [("-".join(path.relative_to(folder).parts), path.read_bytes()) for path in photos]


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
