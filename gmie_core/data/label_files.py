"""Reads one label file: finds its separator, header and columns, and gives its rows."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from gmie_core.data import text
from gmie_core.data.finder import Finder, looks_like_image
from gmie_core.data.listing import (
    MAX_TEXT_BYTES,
    DataError,
    DataTooLargeError,
    FilePath,
    Role,
    Text,
    shown,
    suffix,
)
from gmie_core.data.names import hinted_role, split_role, words

#: The columns are told from this many rows.
SAMPLE_ROWS = 200
_MOST_COLUMNS = 20_000

_FILE = re.compile(r"((image|img|photo|picture) ?)?(file|path|file ?path)? ?(name|id|url)?s?")
_LABEL = re.compile(r"(image )?(label|class)( ?names?|e?s)?")
#: Names that may also head something else than the class.
_LIKELY_LABEL = re.compile(
    r"(category|species|breed|product|defect|type|tag|target|choice|diagnosis|variety|sku)( ?name)?"
    r"|(label|class|category) ?id|name|klasse|kategorie|classe|catégorie|étiquette|clase|categoría|etiqueta"
)
_SPLIT = re.compile(r"split|set|subset|role|data ?set|partition|usage")
_BOX = re.compile(r"x ?min|x ?max|b ?box(es)?|bounding box|objects|segmentation|encoded pixels|x center")
_CORNERS = re.compile(r"(\d+,){4}\d+")
_MARKS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True, "x": True}
#: What labelling tools and failed formulas leave where there is no label.
_NO_CLASS = re.compile(r"unlabell?ed|#?n/a|#(ref|value|name|num|div/0)[!?]", re.IGNORECASE)

Cells = list[str]


class Row(NamedTuple):
    line: int
    file: str
    #: One, unless the row has no label or is marked in several columns.
    names: list[str]
    role: Role | None
    original_name: str | None


class UnclearTableError(DataError):
    """A table is about images, but no column is clearly their class."""

    def __init__(self, message: str, may_hold_classes: bool = True) -> None:
        super().__init__(message)
        self.may_hold_classes = may_hold_classes


class BoxesError(UnclearTableError):
    """A table holds boxes or outlines."""


@dataclass(frozen=True)
class LabelFile:
    path: FilePath
    content: Text
    delimiter: str
    #: Empty if the file has none.
    header: Cells
    first_line: int
    file_column: int
    #: The one column of names, or a column of marks for each class.
    label_columns: list[int]
    split_column: int | None

    @property
    def is_one_hot(self) -> bool:
        return len(self.label_columns) > 1

    @property
    def is_explicit(self) -> bool:
        """Whether the header says in so many words that it holds classes."""
        return not self.is_one_hot and bool(
            _LABEL.fullmatch(words(_cell(self.header, self.label_columns[0])))
        )

    def rows(self) -> Iterator[Row]:
        if not self.content.whole:
            raise DataTooLargeError(
                f"With '{shown(self.path)}', the label files have more than {MAX_TEXT_BYTES:,} bytes. "
                "Split the data, or leave out columns."
            )
        titles = [words(title) for title in self.header]
        original = titles.index("original name") if "original name" in titles else None
        width = len(self.header) or 2 + (self.split_column is not None)
        for line, cells in _cells(
            self.path, self.content.data, self.delimiter, keep_spaces=original is not None
        ):
            if line < self.first_line or cells == self.header:
                continue
            if len(cells) > width:
                raise self._fault(
                    line,
                    f"has {len(cells)} cells for {width} columns. "
                    f"Put a name that holds {self.delimiter!r} in quotation marks, and name each column",
                )
            file = self._name(line, _cell(cells, self.file_column))
            original_name = text.from_text(_cell(cells, original)) or None
            names = [
                name for name in self._names(line, cells) if original_name or not _NO_CLASS.fullmatch(name)
            ]
            yield Row(line, file, names, self._role(line, cells), original_name)

    def _names(self, line: int, cells: Cells) -> list[str]:
        if not self.is_one_hot:
            return [name] if (name := self._name(line, _cell(cells, self.label_columns[0]))) else []
        names = []
        for column in takewhile(lambda column: column < len(cells), self.label_columns):
            if (mark := _mark(cells[column])) is None:
                raise self._fault(
                    line, f"has {cells[column][:40]!r} under {self.header[column]!r}. Write 0 or 1"
                )
            if mark:
                names.append(self._name(self.first_line - 1, self.header[column]))
        return names

    def _name(self, line: int, cell: str) -> str:
        name = text.from_text(cell.strip())
        if text.is_garbled(name):
            raise text.not_unicode(shown(self.path), line)
        if re.search("[\x00-\x1f\x7f-\x9f]", name):
            raise self._fault(
                line, f"has a line break or control character in {name[:40]!r}. Use plain text on one line"
            )
        return unicodedata.normalize("NFC", name)

    def _role(self, line: int, cells: Cells) -> Role | None:
        value = _cell(cells, self.split_column).strip()
        if value and _role_of(value) is None:
            raise self._fault(
                line, f"has the split {value[:40]!r}. Write train, test, validation or negative"
            )
        return _role_of(value)

    def _fault(self, line: int, what: str) -> DataError:
        return DataError(f"Line {line} of '{shown(self.path)}' {what}.")


def open_label_file(
    path: FilePath, content: Text, finder: Finder, one_hot_headers: Collection[Sequence[str]] = ()
) -> LabelFile | None:
    """None if the file is no table about images. `one_hot_headers` are known from other files."""
    for delimiter in "," if suffix(path) == "jsonl" else text.DELIMITERS + " ":
        sample: list[tuple[int, Cells]] = []
        with suppress(DataError):  # the fault is raised again if this turns out to be a label file
            for line, cells in islice(_cells(path, content.data, delimiter), SAMPLE_ROWS):
                sample.append((line, cells[:_MOST_COLUMNS]))
        if found := _find_table([row for row in sample if len(row[1]) > 1], finder, delimiter == " "):
            header, first_line, file_column = found
            body = [cells for line, cells in sample if line >= first_line]
            all_rows = (cells for line, cells in _cells(path, content.data, delimiter) if line >= first_line)
            is_one_hot = tuple(header) in one_hot_headers
            labels, split = _find_columns(shown(path), header, body, file_column, all_rows, is_one_hot)
            if "original_name" not in header and all(
                _names_image(cells, labels, finder) for cells in body or [[]]
            ):
                raise BoxesError(f"'{shown(path)}' pairs images with masks")
            return LabelFile(path, content, delimiter, header, first_line, file_column, labels, split)
    return None


def _cells(
    path: FilePath, data: bytes, delimiter: str, keep_spaces: bool = False
) -> Iterator[tuple[int, Cells]]:
    if suffix(path) != "jsonl":
        yield from text.rows(data, delimiter, shown(path), keep_spaces)
        return
    header = None
    for line, source in text.lines(data):
        try:
            record = dict(json.loads(source[: text.MAX_ROW_CHARACTERS]))
        except (ValueError, TypeError, RecursionError) as error:
            raise DataError(f"Line {line} of '{shown(path)}' is not a JSON object.") from error
        if header is None:
            yield 0, (header := list(map(str, record)))
        values = [record.get(title) for title in header]
        values = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in values]
        yield line, [str(each) if isinstance(each, str | int | float) else "" for each in values]


def _find_table(
    sample: Sequence[tuple[int, Cells]], finder: Finder, may_be_prose: bool
) -> tuple[Cells, int, int] | None:
    """The header, the first line below it, and the column of files. Titles above are passed over."""
    first = next(
        (
            (at, column)
            for at, (_, cells) in enumerate(sample)
            for column, cell in enumerate(cells)
            if looks_like_image(cell) and finder.finds(cell)
        ),
        None,
    )
    if may_be_prose and (first is None or any(len(cells) != 2 for _, cells in sample)):
        return None
    headers = []
    for at, (line, cells) in enumerate(sample[: first[0] if first else 20]):
        titles = [words(cell) for cell in cells]
        files = [column for column, title in enumerate(titles) if title and _FILE.fullmatch(title)]
        body = [below for _, below in sample[at + 1 :]]
        found = {column: sum(finder.finds(_cell(below, column)) for below in body) for column in files}
        # An `id` may be a row's number, and match a file only by chance.
        column = first[1] if first else max(files, key=lambda c: (found[c], titles[c] != "id"), default=None)
        if column is None or looks_like_image(_cell(cells, column)):
            continue
        others = titles[:column] + titles[column + 1 :]
        labelled = any(_LABEL.fullmatch(title) or _LIKELY_LABEL.fullmatch(title) for title in others)
        as_wide = bool(first) and len(cells) >= len(sample[first[0] if first else 0][1])
        if as_wide or (column in files and (labelled or found[column])):
            headers.append(((labelled + (column in files), at if first else -at), (cells, line + 1, column)))
    if headers:
        return max(headers)[1]
    if first:
        at, column = first
        return [], next(line for line, cells in sample if looks_like_image(_cell(cells, column))), column
    return None


def _find_columns(
    file: str, header: Cells, body: list[Cells], file_column: int, all_rows: Iterable[Cells], is_one_hot: bool
) -> tuple[list[int], int | None]:
    """The columns of the class, and that of the split. `body` is the start of `all_rows`."""
    width = len(header) or max(map(len, body))
    titles = {column: words(_cell(header, column)) for column in range(width) if column != file_column}
    values = {column: [_cell(cells, column).strip() for cells in body] for column in titles}

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [column for column, title in titles.items() if pattern.fullmatch(title)]

    if named(_BOX) or (not header and any(_CORNERS.fullmatch(cell) for cell in body[0])):
        raise BoxesError(f"'{file}' holds boxes or outlines")
    splits = named(re.compile("split")) + [c for c in named(_SPLIT) if any(map(_role_of, values[c]))]
    if width > 2:
        unnamed = sorted(titles.keys() - named(_LABEL) - set(named(_LIKELY_LABEL)))
        splits += [column for column in unnamed if body and all(map(split_role, values[column]))]
    split = splits[0] if splits else None
    rest = [column for column in titles if column != split]
    divides = any(divides_into_classes(values[column]) for column in rest)
    if not header:
        if len(rest) == 1:
            return rest, split
        raise UnclearTableError(
            f"'{file}' has no header. Add a first row that names the columns `file` and `label`.", divides
        )

    marks = {column: [_mark(value) for value in values[column]] for column in rest if header[column].strip()}
    marks = {column: found for column, found in marks.items() if 2 * found.count(None) < len(body)}
    marked_once = sum(row.count(True) == 1 for row in zip(*marks.values(), strict=True))
    columns = named(_LABEL) or named(_LIKELY_LABEL)
    # Among columns of marks, a class may be called "label". Unless each row has one 1, they are flags.
    only_marks = marked_once == len(body) and len(marks) == len(rest)
    if not columns or (columns[0] in marks and only_marks):
        is_one_hot = is_one_hot or (2 * marked_once > len(body) and _marks_vary(all_rows, marks.keys()))
        if is_one_hot and len(marks) > 1:
            return list(marks), split
    columns = [column for column in columns if not all(map(str.isdigit, values[column]))] or columns
    if columns and all(values[column] == values[columns[0]] for column in columns):
        return columns[:1], split
    found = ", ".join(repr(header[column].strip()[:40]) for column in (columns or range(width))[:10])
    raise UnclearTableError(
        f"It is not clear which column of '{file}' holds the class: {found}. Name that one alone `label`.",
        divides or bool(columns),
    )


def _marks_vary(rows: Iterable[Cells], columns: Collection[int]) -> bool:
    """Whether two columns are ever marked and none always. The first rows may all be of one class."""
    always: set[int] | None = None
    with suppress(DataError):  # a faulty row in a stray table refuses nothing
        for cells in rows:
            if marked := {column for column, cell in enumerate(cells) if column in columns and _mark(cell)}:
                always = marked if always is None else always & marked
                if not always:
                    return True
    return False


def divides_into_classes(values: Sequence[str]) -> bool:
    """Whether a column has several values, some of them repeated, and none like a price or a date."""
    distinct = set(values) - {""}
    return 1 < len(distinct) < len(values) and not any(re.search(r"\d[.,:/-]\d", value) for value in distinct)


def _names_image(cells: Cells, columns: list[int], finder: Finder) -> bool:
    return looks_like_image(cell := _cell(cells, columns[0])) and finder.finds(cell)


def _cell(cells: Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _mark(cell: str) -> bool | None:
    if (mark := _MARKS.get(cell.strip().lower())) is not None:
        return mark
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    return None


def _role_of(value: str) -> Role | None:
    own: dict[str, Role] = {"shot": "shot", "negative": "negative", "negatives": "negative"}
    return own.get(value.lower()) or hinted_role(value)
