"""What the reader is given, and what it answers."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

#: A file's folders and name. It never becomes a path on a disk.
FilePath = tuple[str, ...]
Role = Literal["shot", "test", "negative"]
#: Which folder of a nested layout is the class.
Level = Literal["leaf", "top"]

CLASSES_FILE = "gmie-classes.json"
TABLE_SUFFIXES = frozenset({"csv", "tsv", "tab", "txt", "jsonl"})
ANNOTATION_SUFFIXES = frozenset({"json", "xml", "yaml", "yml"})
#: For all tables together, and again for all annotations.
MAX_TEXT_BYTES = 64_000_000
_ANNOTATION_BYTES = 16_000
_GLIMPSE_BYTES = 256


class DataError(ValueError):
    """The data cannot be read in one clear way. The message names the cause and what to do."""


class DataTooLargeError(DataError):
    """A label file is past a limit."""


class NotUnicodeError(DataError):
    """A label file holds a name that is not in UTF-8."""


class NestedFoldersError(DataError):
    """`examples` holds a few of the classes that each level would give."""

    def __init__(self, message: str, examples: dict[Level, list[str]]) -> None:
        super().__init__(message)
        self.examples = examples


class Text(NamedTuple):
    data: bytes
    #: False if `data` is only the start of the file.
    whole: bool = True


@dataclass
class Listing:
    images: list[FilePath] = field(default_factory=list)
    others: list[FilePath] = field(default_factory=list)
    #: The content of those other files that may hold labels.
    texts: dict[FilePath, Text] = field(default_factory=dict)
    _taken: Counter[bool] = field(default_factory=Counter, repr=False)

    def bytes_to_keep(self, path: FilePath, size: int) -> int:
        """How much of a file that is no image belongs in `texts`. Memory stays bounded, whatever is there."""
        in_full = suffix(path) in TABLE_SUFFIXES or path[-1] == CLASSES_FILE
        if not in_full and suffix(path) not in ANNOTATION_SUFFIXES:
            return 0
        wanted = [size] * in_full + [min(size, _ANNOTATION_BYTES)]
        room = MAX_TEXT_BYTES - self._taken[in_full]
        kept = next((count for count in wanted if count <= room), min(size, _GLIMPSE_BYTES))
        self._taken[in_full] += kept
        return kept


class Label(NamedTuple):
    #: None for a negative example.
    name: str | None
    role: Role
    #: The image's path from its class folder on, if a folder named its class.
    inner: FilePath | None = None
    #: What the file was called before it was exported.
    original_name: str | None = None


class Note(NamedTuple):
    #: `missing` is a row of a label file that finds no image.
    kind: Literal["skipped", "missing", "notice"]
    message: str
    path: FilePath | None = None


@dataclass
class Labelling:
    labels: dict[FilePath, Label] = field(default_factory=dict)
    #: By class name: any of `description`, `group` and `metadata`.
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def skip(self, path: FilePath, why: str) -> None:
        self.notes.append(skipped(path, why))


def skipped(path: FilePath, why: str) -> Note:
    return Note("skipped", f"Skipped '{shown(path)}': {why}.", path)


def shown(path: FilePath) -> str:
    return "/".join(path)[-255:]


def split_path(name: str) -> FilePath:
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def suffix(path: FilePath) -> str:
    _, dot, ending = path[-1].rpartition(".")
    return ending.lower() if dot else ""


def stem(path: FilePath) -> str:
    return path[-1].rpartition(".")[0] or path[-1]
