"""Lists that prescribe which images each session teaches."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gmie_core.data import text
from gmie_core.data.listing import DataError, split_path
from gmie_core.data.names import key, words
from gmie_core.protocol.datasets import Dataset, ProtocolError, Sample

_SESSION = re.compile(r"(\d+)(\.0+)?")
_PATH_TITLE = re.compile(r"\b(path|file|filename|image|shot)s?\b")


def read_shots(path: Path, dataset: Dataset) -> list[list[Sample]]:
    """Read an `index_list` folder, or a table of sessions and paths. The base session may be empty."""
    names = {key(sample.name): sample for sample in dataset.train} | {s.name: s for s in dataset.train}
    sessions: dict[int, dict[Sample, None]] = {}
    try:
        entries = list(_index_list(path) if path.is_dir() else _table(path))
    except DataError as error:
        raise ProtocolError(str(error)) from error
    for file, line, number, entry in entries:
        if text.is_garbled(entry):
            raise ProtocolError(str(text.not_unicode(str(file), line)))
        parts = split_path(entry)
        # The field's lists start their paths at various depths.
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        sample = next((names[name] for each in endings for name in (each, key(each)) if name in names), None)
        if sample is None:
            hint = (
                " Row numbers need CIFAR-100's original archive; class folders need paths." * entry.isdigit()
            )
            raise ProtocolError(
                f"Line {line} of {file} lists {entry!r}, which is not a training image.{hint}"
            )
        sessions.setdefault(number, {})[sample] = None
    later = sorted(sessions.keys() - {1})
    if not later or later != list(range(2, len(later) + 2)):
        raise ProtocolError(
            f"{path} must list sessions 2, 3 and so on without a gap (1 is the base session), "
            f"but lists {sorted(sessions) or 'none'}."
        )
    return [list(sessions.get(number, ())) for number in range(1, max(sessions) + 1)]


def _index_list(folder: Path) -> Iterator[tuple[Path, int, int, str]]:
    for file in sorted(folder.iterdir()):
        if match := re.fullmatch(r"session_(\d+)\.txt", file.name):
            yield from ((file, line, int(match[1]), entry) for line, entry in text.lines(file.read_bytes()))


def _table(file: Path) -> Iterator[tuple[Path, int, int, str]]:
    for line, session, entry in _pairs(file):
        if not (match := _SESSION.fullmatch(session.strip())) or not entry.strip():
            raise ProtocolError(f"Line {line} of {file} needs a session's number, then a path.")
        yield file, line, int(match[1]), text.from_text(entry.strip())


def _pairs(file: Path) -> Iterator[tuple[int, str, str]]:
    """Each row's session and path: under a header that names them, or else in that order."""
    data = file.read_bytes()
    for delimiter in text.DELIMITERS:
        rows = text.rows(data, delimiter, str(file))
        for line, cells in islice(rows, 20):
            titles = list(map(words, cells))
            headed = "session" in titles and len(cells) > 1
            if headed or (len(cells) > 1 and _SESSION.fullmatch(cells[0].strip())):
                session = titles.index("session") if headed else 0
                named = (at for at, title in enumerate(titles) if headed and _PATH_TITLE.search(title))
                path = next(named, 0 if session else 1)
                for number, row in text.rows(data, delimiter, str(file)):
                    if not headed or number > line:
                        padded = row + [""] * len(cells)
                        yield number, padded[session], padded[path]
                return
    for index, (line, content) in enumerate(text.lines(data)):
        first, _, rest = content.partition(" ")
        if index or "session" not in first.lower():
            yield line, first, rest.strip('" ')
