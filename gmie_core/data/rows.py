"""Which class and role each image has, going by the rows of label files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from gmie_core.data.finder import Finder
from gmie_core.data.label_files import LabelFile, Row
from gmie_core.data.listing import DataTooLargeError, FilePath, Label, Labelling, Note, Role, shown, stem
from gmie_core.data.names import hinted_role, is_container, key, split_role

MAX_ROWS = 500_000
_MOST_NAMESAKES = 100

#: For each image that has any: its rows, with the role that each gives it.
Claims = dict[FilePath, list[Row]]


def match_rows(files: Sequence[LabelFile], finder: Finder) -> tuple[Claims, list[Note]]:
    """The rows of each image in the order of the files, and a note for each row that finds none."""
    claims: Claims = defaultdict(list)
    unmatched = []
    for file, row in _all_rows(files):
        found = _narrow(finder.near(row.file, file.path[:-1]), file, row)
        if len(found) == 1:
            claims[found[0]].append(row)
        else:
            unmatched.append((file, row, len(found) > 1))
    # A looser match never takes an image that another row names outright.
    named_outright, notes = set(claims), []
    for file, row, several in unmatched:
        found = () if several else finder.far(row.file)
        if len(found) == 1 and found[0] not in named_outright:
            claims[found[0]].append(row)
            continue
        why = f"there is no image '{row.file[-255:]}'" if row.file else "it names no file"
        if several:
            why = f"several images are called '{row.file[-255:]}'; write its folder too"
        notes.append(Note("missing", f"Skipped line {row.line} of '{shown(file.path)}': {why}."))
    return claims, notes


def _all_rows(files: Sequence[LabelFile]) -> Iterator[tuple[LabelFile, Row]]:
    count = 0
    for file in files:
        role = hinted_role(stem(file.path))
        for row in file.rows():
            if (count := count + 1) > MAX_ROWS:
                raise DataTooLargeError(f"The label files have more than {MAX_ROWS:,} rows. Split the data.")
            yield file, row if row.role or not role else row._replace(role=role)


def _narrow(found: Sequence[FilePath], file: LabelFile, row: Row) -> Sequence[FilePath]:
    """Of images with one name, those beside the label file, in the row's split or in its class's folder."""
    if not 1 < len(found) <= _MOST_NAMESAKES:
        return found
    folder, names = file.path[:-1], set(map(key, row.names))
    found = [path for path in found if path[: len(folder)] == folder] or found
    found = [path for path in found if path[-1] == row.file.rpartition("/")[2]] or found
    if row.role:
        found = [path for path in found if stem(file.path) in path[:-1]] or found
        found = [path for path in found if row.role in map(hinted_role, path[:-1])] or found
    return [path for path in found if names.intersection(map(key, path[-2:-1]))] or found


def label_by_rows(images: Collection[FilePath], claims: Claims) -> Labelling:
    result = Labelling()
    spellings: dict[str, str] = {}
    for path, rows in claims.items():
        names = list(
            dict.fromkeys(spellings.setdefault(key(name), name) for row in rows for name in row.names)
        )
        roles = {row.role for row in rows}
        if len(names) > 1:
            result.skip(
                path, f"it is labelled both '{names[0]}' and '{names[1]}', and an image has one class"
            )
        elif "negative" in roles:
            result.labels[path] = Label(None, "negative", None, rows[0].original_name)
        elif not names:
            result.skip(path, "its row has no label")
        else:
            role = "shot" if "shot" in roles else rows[0].role or _role_by_folder(path, names[0])
            result.labels[path] = Label(names[0], role, None, rows[0].original_name)
    if all(label.role == "test" for label in result.labels.values()):
        _ignore_wrapper_called_test(result, claims)
    _compare_with_folders(result, images, claims, spellings)
    if not any(label.original_name for label in result.labels.values()):
        result.notes += _near_namesakes(spellings.values())
    return result


def _near_namesakes(names: Iterable[str]) -> Iterator[Note]:
    """Such as `Oat milk`, `Oat-milk.` and `1`, `1.0`, which are typed or saved differently by accident."""
    seen: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"\.0+$|[.,;:]+$|[\s_]|(?<=\w)-(?=\w)", "", key(unicodedata.normalize("NFKC", name)))
        if (first := seen.setdefault(plain, name)) != name:
            yield Note(
                "notice", f"'{first}' and '{name}' are taught as two classes. If they are one, merge them."
            )


def _role_by_folder(path: FilePath, name: str) -> Role:
    folders = path[:-2] if path[1:] and key(path[-2]) == key(name) else path[:-1]
    return next((role for folder in reversed(folders) if (role := split_role(folder))), "shot")


def _ignore_wrapper_called_test(result: Labelling, claims: Claims) -> None:
    """`test/photos/a.jpg` is someone's trial, as it is with class folders; `test/a.jpg` is a split."""
    for path, label in result.labels.items():
        if not claims[path][0].role and not any(map(split_role, path[-2:-1])) and is_container(path[-2]):
            result.labels[path] = label._replace(role="shot")


def _compare_with_folders(
    result: Labelling, images: Collection[FilePath], claims: Claims, spellings: dict[str, str]
) -> None:
    """Where the folders are class folders too, they stand in for a missing row, and a conflict is named."""
    filed = {path: key(path[-2]) for path in result.labels if len(path) > 1}
    agreeing = sum(folder == key(result.labels[path].name or "") for path, folder in filed.items())
    class_folders = 2 * agreeing > len(result.labels)
    for path, folder in filed.items():
        name = result.labels[path].name
        if class_folders and name and folder in spellings and folder != key(name):
            message = f"'{shown(path)}' is taken as '{name}', as the label file says, not as '{path[-2]}'."
            result.notes.append(Note("notice", message, path))
    beside_classes = {path[:-2] for path in filed} if class_folders else set()
    for path in images:
        if path in claims:
            continue
        if len(path) > 1 and path[:-2] in beside_classes and not is_container(path[-2]):
            result.labels[path] = Label(path[-2], _role_by_folder(path, path[-2]))
            message = f"'{shown(path)}' has no row in the label file, and is taken as '{path[-2]}'."
            result.notes.append(Note("notice", message, path))
        else:
            result.skip(path, "it has no row in the label file")
