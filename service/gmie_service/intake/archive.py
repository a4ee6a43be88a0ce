"""Turns an archive into an upload, in two passes: one lists it, and one stores the images that have a class.

So an archive that is past a limit, or whose classes are unclear, is refused before any image is decoded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from gmie_core.data.folders import EXPECTED
from gmie_core.data.listing import (
    TABLE_SUFFIXES,
    DataError,
    DataTooLargeError,
    FilePath,
    Label,
    Labelling,
    Level,
    Listing,
    NestedFoldersError,
    Note,
    NotUnicodeError,
    Role,
    Text,
    shown,
    skipped,
    split_path,
    suffix,
)
from gmie_core.data.names import IMAGE_SUFFIXES, is_system_file
from gmie_core.data.reader import NOT_AN_IMAGE, label_images
from gmie_core.data.text import recode
from gmie_core.vision.decoding import SIGNATURE_BYTES, ImageError, image_format
from gmie_service.errors import InvalidError, TooLargeError
from gmie_service.intake.formats.code_pages import decode_names
from gmie_service.intake.formats.entries import (
    LISTING_BYTES_PER_ENTRY,
    DamagedEntryError,
    Entry,
    too_many_entries,
    too_much_unpacked,
)
from gmie_service.intake.formats.tars import Tar, is_tar
from gmie_service.intake.formats.zips import Zip
from gmie_service.intake.staging import Stage, clean_filename, printable, refusal, too_many_bytes
from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.names import clean_name
from gmie_service.registry.plans import Finding
from gmie_service.registry.teaching import Example, Upload
from gmie_service.settings import Settings

MAX_DEPTH = 100
DAMAGED = "it is damaged in the archive"
_TABLE_ADVICE = (
    "Or, if the names of the archive's files are plain ASCII or marked as Unicode, set `encoding` to the "
    "spreadsheet's code page, such as cp1252 (western Europe), cp1250 (central Europe) or cp1251 (Cyrillic)."
)
_OTHER_ARCHIVES = {b"Rar!": "RAR", b"7z\xbc\xaf": "7z", b"\x28\xb5\x2f\xfd": "Zstandard"}


class _File(NamedTuple):
    #: Its place among the archive's entries.
    number: int
    size: int
    is_image: bool = False
    text: Text | None = None
    #: Why it cannot be read.
    fault: str | None = None


def stage_archive(
    stage: Stage,
    settings: Settings,
    file: BinaryIO,
    encoding: str | None,
    classes: Level | None = None,
    labelled: bool = True,
    role: Role | None = None,
    admit: Callable[[int], None] = lambda count: None,
) -> Upload:
    """`role` is given to every image that has a class. Without `labelled`, all are taken and none has one.

    `admit` is told the number of images before any is stored, and may refuse.
    """
    archive = _open(file, settings)
    listing, images, notes = _list(archive, settings, encoding)
    with _as_refusals():
        labelling = label_images(listing, classes) if labelled else _without_classes(listing)
    names = {name: clean_name(name) for name, *_ in labelling.labels.values() if name is not None}
    details = {names[name]: ClassDetails(**fields) for name, fields in labelling.details.items()}

    admit(len(labelling.labels))
    examples: dict[FilePath, list[Example]] = defaultdict(list)
    faults = []
    for number, entry in enumerate(archive if labelling.labels else ()):
        if (path := images.get(number)) is None or (label := labelling.labels.get(path)) is None:
            continue
        try:
            stored = stage.add(clean_filename(label.original_name or shown(path)), entry.read(entry.size))
        except (ImageError, DamagedEntryError) as error:
            faults.append(skipped(path, str(error) if isinstance(error, ImageError) else DAMAGED))
        else:
            name = label.name and names[label.name]
            examples[path].append(Example(stored, role if role and name else label.role, name))
    stage.flush()

    notes = [*sorted(faults), *notes, *labelling.notes]
    if not examples:
        why = f" {printable(notes[0].message)}" if notes else ""
        if faults or not labelled:
            raise InvalidError(f"The archive holds no image that can be used.{why}")
        raise InvalidError(f"The archive holds no image in a class folder. {EXPECTED}{why}")
    # A report names only so many files. What concerns them all comes first, then lost photos, then strays.
    notes.sort(key=lambda note: note.kind != "notice" or note.path is not None)
    in_order = [example for path in labelling.labels for example in examples.get(path, ())]
    return Upload(stage.folder, in_order, list(map(_finding, notes)), details=details, leave_out_clashes=True)


def _open(file: BinaryIO, settings: Settings) -> Iterable[Entry]:
    file.seek(0)
    start = file.read(512)
    if not start.startswith(b"PK\3\4") and is_tar(start):
        return Tar(file, settings)
    if kind := _OTHER_ARCHIVES.get(start[:4]):
        raise InvalidError(f"This is a {kind} archive, which cannot be read. Pack it as ZIP or tar.")
    if image_format(start):
        raise InvalidError("This is one image, not an archive. Send it among the images of a class.")
    return Zip(file, settings)


def _list(
    archive: Iterable[Entry], settings: Settings, encoding: str | None
) -> tuple[Listing, dict[int, FilePath], list[Note]]:
    """The user's own files, the path of each entry that is an image, and notes on what cannot be read."""
    listing, raw_names, files = Listing(), [], []
    for number, entry in enumerate(_within_limits(archive, settings)):
        # The names of system files and the suffixes of label files are the same in every encoding.
        path = split_path(entry.name if isinstance(entry.name, str) else entry.name.decode(errors="replace"))
        if len(path) > MAX_DEPTH:
            raise TooLargeError(f"The archive has folders more than {MAX_DEPTH} deep. Pack the inner ones.")
        if path and not entry.is_folder and not is_system_file(path):
            raw_names.append(entry.name)
            files.append(_look_into(entry, number, listing.bytes_to_keep(path, entry.size)))

    names, notes = decode_names(raw_names, encoding)
    images = {}
    for name, (number, size, is_image, text, fault) in zip(names, files, strict=True):
        path = split_path(name) or (name,)
        named_like_image = suffix(path) in IMAGE_SUFFIXES
        if any(folder.startswith(".") for folder in path[:-1]):
            notes.append(skipped(path, "it is in a folder whose name starts with a dot"))
        elif size > settings.max_image_bytes and (is_image or named_like_image):
            raise refusal(clean_filename(shown(path)), too_many_bytes(size, settings.max_image_bytes))
        elif fault and text:
            raise InvalidError(
                f"'{clean_filename(shown(path))}' may hold labels, but {fault}. Pack it again."
            )
        elif fault:
            notes.append(skipped(path, fault))
        elif is_image or named_like_image:
            images[number] = path
        else:
            listing.others.append(path)
            listing.texts |= {path: text} if text else {}
    # One PC has different code pages for a ZIP's names and for a spreadsheet, so `encoding` serves only one.
    if encoding and all(isinstance(name, str) or name.isascii() for name in raw_names):
        for path, table in listing.texts.items():
            if suffix(path) in TABLE_SUFFIXES:
                listing.texts[path] = table._replace(data=recode(table.data, encoding))
    listing.images = list(dict.fromkeys(images.values()))
    return listing, images, notes


def _within_limits(archive: Iterable[Entry], settings: Settings) -> Iterator[Entry]:
    name_bytes = unpacked = 0
    for count, entry in enumerate(archive, 1):
        name_bytes, unpacked = name_bytes + len(entry.name), unpacked + entry.size
        if max(count, name_bytes // LISTING_BYTES_PER_ENTRY) > settings.max_archive_entries:
            raise too_many_entries(settings.max_archive_entries)
        if unpacked > settings.max_archive_bytes:
            raise too_much_unpacked(settings.max_archive_bytes)
        yield entry


def _look_into(entry: Entry, number: int, text_bytes: int) -> _File:
    unread = Text(b"") if text_bytes else None
    if entry.is_link:
        return _File(number, 0, fault="it is a link, not a file")
    try:
        start = entry.read(min(entry.size, max(text_bytes, SIGNATURE_BYTES)))
    except DamagedEntryError:
        return _File(number, entry.size, text=unread, fault=DAMAGED)
    if image_format(start):
        return _File(number, entry.size, is_image=True)
    return _File(number, entry.size, text=Text(start, len(start) == entry.size) if text_bytes else None)


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except NestedFoldersError as error:
        examples = {level: list(map(printable, names)) for level, names in error.examples.items()}
        raise InvalidError(printable(str(error)), code="classes_needed", examples=examples) from error
    except NotUnicodeError as error:
        raise InvalidError(f"{printable(str(error))} {_TABLE_ADVICE}", code="encoding_needed") from error
    except DataError as error:
        kind = TooLargeError if isinstance(error, DataTooLargeError) else InvalidError
        raise kind(printable(str(error))) from error


def _without_classes(listing: Listing) -> Labelling:
    labels = dict.fromkeys(sorted(listing.images), Label(None, "shot"))
    return Labelling(labels, notes=[skipped(path, NOT_AN_IMAGE) for path in sorted(listing.others)])


def _finding(note: Note) -> Finding:
    return Finding(
        kind="notice" if note.kind == "notice" else "skipped",
        message=printable(note.message),
        filename=note.path and clean_filename(shown(note.path)),
    )
