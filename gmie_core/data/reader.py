"""The one place that decides each image's class and role."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from gmie_core.data import annotations
from gmie_core.data.finder import Finder
from gmie_core.data.folders import label_by_folders
from gmie_core.data.label_files import (
    SAMPLE_ROWS,
    BoxesError,
    LabelFile,
    UnclearTableError,
    divides_into_classes,
    open_label_file,
)
from gmie_core.data.listing import (
    CLASSES_FILE,
    TABLE_SUFFIXES,
    DataError,
    FilePath,
    Label,
    Labelling,
    Level,
    Listing,
    Note,
    Text,
    shown,
    stem,
    suffix,
)
from gmie_core.data.names import is_container, key, split_role, words
from gmie_core.data.rows import Claims, label_by_rows, match_rows

NOT_AN_IMAGE = "it is not an image"
_WORKBOOKS = {"xlsx", "xlsm", "xls", "ods", "numbers", "parquet", "mat"}
_NO_LABELS = re.compile(
    r"(.* )?(readme|licen[cs]e|copying|notice|credits|attributions?|submission|(check|md5|sha\d+)sums?)( .*)?"
)
_TEACHABLE_MACHINE = re.compile(r"(.+)-!-\d+\.\w+", re.DOTALL)
_DETAILS = {"description": str, "group": str, "metadata": dict}


def label_images(listing: Listing, level: Level | None = None) -> Labelling:
    """A label file decides if there is one, and otherwise the folders do. Every other file gets a note."""
    images, masks = sorted(set(listing.images)), annotations.find_masks(listing.images)
    photos = sorted(set(images) - set(masks))
    others = dict.fromkeys(sorted(listing.others), NOT_AN_IMAGE)
    # With two class folders, a file that is not understood is a stray. Without, it may be the labels.
    has_classes = len(_class_folders(photos)) > 1
    result = _by_label_files(listing, images, others, has_classes) or _teachable_machine(images, others)
    if result is None:
        if masks and not has_classes:
            raise annotations.refusal(f"'{shown(min(masks))}' is a mask")
        if sign := annotations.find_boxes(listing, anywhere=not has_classes):
            raise annotations.refusal(sign)
        _refuse_unread_labels(listing, photos, others, has_classes)
        result = label_by_folders(photos, level)
        others |= dict.fromkeys(sorted(masks), "it is the mask of another image")
    for path, content in listing.texts.items():
        if path[-1] == CLASSES_FILE:
            _add_details(result, path, content)
            del others[path]
    for path, why in others.items():
        result.skip(path, why)
    return result


def _class_folders(images: Collection[FilePath]) -> set[str]:
    """The names of the folders that hold images and could be classes. `Kiwi/train` counts as `Kiwi`."""
    folders = {path[:-1] for path in images}
    folders -= {folder[:depth] for folder in folders for depth in range(len(folder))}
    names = {next((part for part in reversed(folder) if not is_container(part)), None) for folder in folders}
    return {name for name in names if name is not None}


def _teachable_machine(images: Sequence[FilePath], others: dict[FilePath, str]) -> Labelling | None:
    """Its projects hold `<class>-!-<number>.jpg` beside a `manifest.json`."""
    manifest = next((path for path in others if path[-1] == "manifest.json"), None)
    depth = len(manifest) - 1 if manifest else 0
    matches = {
        path: _TEACHABLE_MACHINE.fullmatch("/".join(path[depth:] if manifest else path[-1:]))
        for path in images
    }
    labels = {path: Label(match[1], "shot") for path, match in matches.items() if match}
    if 2 * len(labels) <= len(images) or (not manifest and len({path[:-1] for path in labels}) > 1):
        return None
    others.pop(manifest or (), None)
    others |= {path: "its name gives no class" for path in images if path not in labels}
    return Labelling(labels)


def _by_label_files(
    listing: Listing, images: Sequence[FilePath], others: dict[FilePath, str], has_classes: bool
) -> Labelling | None:
    """Takes the files that it uses out of `others`, and says there why it does not use other tables."""
    stems = {stem(path) for path in images}
    tables = {
        path: content
        for path, content in sorted(listing.texts.items())
        if suffix(path) in TABLE_SUFFIXES
        and not _NO_LABELS.fullmatch(words(stem(path)))
        and not (suffix(path) == "txt" and stem(path) in stems)
    }
    if not tables or not images:
        return None
    finder = Finder(images)
    files, doubts, unnamed = [], [], _in_unnamed_folder(images)
    for path, file in _open_tables(tables, finder).items():
        # Beside folders with names of their own, a table may be about anything, such as prices.
        expected = _is_called_labels(path) or (not has_classes and (unnamed or _hints_at_labels(path)))
        if isinstance(file, UnclearTableError):
            if expected or (file.may_hold_classes and not has_classes):
                doubts.append(file)
            others[path] = "no column of it is clearly the class; if one is, name it `label`"
        elif expected or file.is_explicit or (not has_classes and (file.header or _holds_names(file))):
            files.append(file)
        elif file.header:
            others[path] = "the folders give the classes; if a column of it does, name that `label`"
        else:
            others[path] = "it has no header; if it holds the classes, name its columns `file` and `label`"
    files = [file for file in files if file.is_explicit or file.is_one_hot] or files
    claims, notes = match_rows(files, finder)
    meant = [
        file
        for file in files
        if unnamed or file.is_explicit or file.is_one_hot or _hints_at_labels(file.path)
    ]
    if not claims:
        if has_classes:
            meant = [file for file in meant if any(finder.finds(row.file) for row in file.rows())]
        _refuse_useless_tables(listing, meant, doubts)
        return None
    if (has_classes or not meant) and _only_describes_folders(claims, by_number=has_classes):
        others |= {file.path: "it only describes the folders, which give the classes" for file in files}
        return None
    for file in files:
        del others[file.path]
    result = label_by_rows(images, claims)
    if has_classes or not meant:
        result.notes += list(_overruled_folders(result, files[0]))
    result.notes += notes
    return result


def _open_tables(
    tables: Mapping[FilePath, Text], finder: Finder
) -> dict[FilePath, LabelFile | UnclearTableError]:
    """Those about images. A small split's marks may all be in one column: the others then explain it."""
    opened: dict[FilePath, LabelFile | UnclearTableError] = {}

    def read(path: FilePath, one_hot_headers: Collection[Sequence[str]] = ()) -> None:
        try:
            if file := open_label_file(path, tables[path], finder, one_hot_headers):
                opened[path] = file
        except UnclearTableError as error:
            opened[path] = error.with_traceback(None)

    for path in tables:
        read(path)
    headers = {
        tuple(file.header) for file in opened.values() if isinstance(file, LabelFile) and file.is_one_hot
    }
    for path, file in opened.items():
        if headers and not (isinstance(file, LabelFile) and file.is_one_hot):
            read(path, headers)
    return opened


def _overruled_folders(result: Labelling, file: LabelFile) -> Iterator[Note]:
    """One notice for all the images that lie in no folder of their class, and have no note of their own."""
    noted = {note.path for note in result.notes}
    overruled = [
        (path, name)
        for path, (name, _, _, original_name) in result.labels.items()
        if name
        and path[1:]
        and not original_name
        and path not in noted
        and key(name) not in map(key, path[:-1])
    ]
    if overruled:
        path, name = overruled[0]
        message = (
            f"'{shown(file.path)}' overrules the folders for {len(overruled):,} of the images: "
            f"'{shown(path)}' is taken as '{name}'. If the folders give the classes, leave the file out."
        )
        yield Note("notice", message)


def _holds_names(file: LabelFile) -> bool:
    """As opposed to a price or a checksum for each image."""
    names = [name for row in islice(file.rows(), SAMPLE_ROWS) for name in row.names]
    return divides_into_classes(names) or not all(re.search(r"\d", name) for name in names)


def _refuse_useless_tables(
    listing: Listing, files: Sequence[LabelFile], doubts: Sequence[UnclearTableError]
) -> None:
    if doubts and (masks := annotations.find_masks(listing.images)):
        raise annotations.refusal(f"'{shown(min(masks))}' is a mask")
    for doubt in doubts:
        if isinstance(doubt, BoxesError):
            raise annotations.refusal(str(doubt))
        raise DataError(f"{doubt} If the folders give the classes, leave the file out.")
    for file in files:
        row = next(file.rows(), None)
        found = f"Line {row.line} names '{row.file[-255:]}'" if row else "It has no rows"
        raise DataError(f"No row of '{shown(file.path)}' names exactly one of the images. {found}.")


def _only_describes_folders(claims: Claims, by_number: bool) -> bool:
    """Whether the table gives each class folder one number or, unless `by_number`, any one value."""
    by_folder: dict[FilePath, set[str]] = defaultdict(set)
    for path, rows in claims.items():
        by_folder[path[-2:-1]].update(name for row in rows for name in row.names)
    if any(len(names) > 1 for names in by_folder.values()):
        return False
    if not by_number:
        return True
    numbers = [name for names in by_folder.values() for name in names if name.isdigit()]
    exported = any(row.original_name for rows in claims.values() for row in rows)
    return len(set(numbers)) == len(by_folder) and not exported


def _in_unnamed_folder(images: Collection[FilePath]) -> bool:
    """Whether any lie loose, or in a folder such as `photos`. One called `train` may be a class."""
    folders = {path[-2] if path[1:] else "images" for path in images}
    return any(is_container(folder) and not split_role(folder) for folder in folders)


def _is_called_labels(path: FilePath) -> bool:
    return bool(re.search(r"\blabels?\d*\b", words(stem(path))))


def _hints_at_labels(path: FilePath) -> bool:
    return bool(re.search(r"label|class|annotation", words(stem(path))) or split_role(stem(path)))


def _refuse_unread_labels(
    listing: Listing, images: Sequence[FilePath], others: Mapping[FilePath, str], has_classes: bool
) -> None:
    """Otherwise the images would be taught as classes named after folders such as `photos` or `batch1`."""
    names, stems = {path[-1].encode(errors="replace") for path in images}, set(map(stem, images))
    unnamed = _in_unnamed_folder(images)
    for path in sorted(listing.others) if images else ():
        if _NO_LABELS.fullmatch(words(stem(path))) or path[-1] == CLASSES_FILE:
            continue
        start = listing.texts.get(path, Text(b"")).data[:16_000]
        mentions = len(names.intersection(re.split(rb"[\s,;\"'<>/\\:]+", start))) > 1
        is_table = suffix(path) in _WORKBOOKS | TABLE_SUFFIXES - {"txt"}
        about_images = mentions or suffix(path) in _WORKBOOKS or (start and stem(path) in stems)
        if has_classes:
            unread = others[path] == NOT_AN_IMAGE
            suspect = unread and _is_called_labels(path) and (mentions or suffix(path) in _WORKBOOKS)
        else:
            suspect = bool(unnamed and about_images) or (_hints_at_labels(path) and (is_table or mentions))
        if suspect:
            raise DataError(
                f"'{shown(path)}' may hold the images' labels, but cannot be read as a label file. Save them "
                "as CSV with the columns `file` and `label`. If the folders give the classes, leave it out."
            )


def _add_details(result: Labelling, path: FilePath, content: Text) -> None:
    """An export lists each class's exact name and its details."""
    try:
        classes = {key(entry["name"]): entry for entry in json.loads(content.data)}
        for entry in classes.values():
            if not all(isinstance(entry.get(field), kind | None) for field, kind in _DETAILS.items()):
                raise TypeError
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DataError(
            f"'{shown(path)}' must be a JSON list of objects, each with a text `name` and optionally a text "
            "`description`, a text `group` and an object `metadata`."
        ) from error
    result.details = {
        classes[key(name)]["name"] if key(name) in classes else name: details
        for name, details in result.details.items()
    }
    for image, label in result.labels.items():
        if label.name is not None and (entry := classes.get(key(label.name))):
            result.labels[image] = label._replace(name=entry["name"])
            details = {field: entry[field] for field in _DETAILS if entry.get(field) is not None}
            result.details[entry["name"]] = result.details.get(entry["name"], {}) | details
