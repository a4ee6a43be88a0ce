"""Reads a ZIP of class folders, one entry at a time. No entry's name ever becomes a path."""

import mimetypes
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from gmie_core.vision.decoding import ImageError, NotAnImageError
from gmie_service.errors import InvalidError, TooLargeError
from gmie_service.intake import layout
from gmie_service.intake.layout import EXPECTED, Path
from gmie_service.intake.staging import Stage, clean_filename, refusal, too_many_bytes
from gmie_service.registry.names import clean_name
from gmie_service.registry.plans import Finding, StoredFile
from gmie_service.registry.teaching import Example, Upload
from gmie_service.settings import Settings

SYSTEM_FILES = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini"}
#: The list of entries is read whole. Real ones take about 100 bytes each.
LISTING_BYTES_PER_ENTRY = 300
#: What Windows writes in western Europe; its letters agree with code page 437, the format's own default.
WINDOWS_ENCODING = "cp850"
UTF8_FLAG = 0x800


def stage_archive(stage: Stage, settings: Settings, file: BinaryIO, encoding: str | None) -> Upload:
    staged: list[tuple[Path, StoredFile]] = []
    skipped: list[str] = []
    with _open(file, settings, encoding) as archive:
        for path, entry in _entries(archive, settings):
            name = _shown(path)
            try:
                if any(folder.startswith(".") for folder in path[:-1]):
                    skipped.append(f"Skipped '{name}': it is in a folder whose name starts with a dot.")
                else:
                    staged.append((path, stage.add(name, _read(archive, entry, name, settings))))
            except NotAnImageError as error:
                skipped.append(f"Skipped '{name}': {error}.")
            except ImageError as error:
                raise refusal(name, error) from error
    stage.flush()

    places = layout.assign([path for path, _ in staged])
    if not places:
        why = f" {skipped[0]}" if skipped else ""
        raise InvalidError(f"The archive holds no image in a class folder. {EXPECTED}{why}")
    examples = [
        Example(file, places[path][1], clean_name(places[path][0])) for path, file in staged if path in places
    ]
    strays = [file for path, file in staged if path not in places]
    skipped += [f"Skipped '{file.filename}': it is not in a class folder." for file in strays]
    findings = [Finding(kind="skipped", message=message) for message in skipped]
    return Upload(stage.folder, examples, findings, [file.blob_key for file in strays])


def _shown(path: Path) -> str:
    return clean_filename("/".join(path))


@contextmanager
def _naming_damage(subject: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        OSError,
        OverflowError,
        ValueError,
    ) as error:
        raise InvalidError(
            f"{subject} cannot be read ({error}). Make the ZIP again and resend it."
        ) from error


def _open(file: BinaryIO, settings: Settings, encoding: str | None) -> zipfile.ZipFile:
    """macOS writes names in UTF-8, and Windows in the PC's code page; neither says so in the archive."""
    with _naming_damage("The archive"):
        _refuse_long_listing(file, settings.max_archive_entries)
        try:
            return zipfile.ZipFile(file, metadata_encoding=encoding or "utf-8")
        except LookupError as error:
            raise InvalidError(f"There is no text encoding called {encoding!r}.") from error
        except UnicodeDecodeError as error:
            if encoding:
                raise InvalidError(f"The archive's names are not in the encoding {encoding!r}.") from error
        archive = zipfile.ZipFile(file, metadata_encoding=WINDOWS_ENCODING)
    for entry in archive.infolist():
        if not entry.flag_bits & UTF8_FLAG and not all(map(_reads_as_latin, _split(entry)[:-1])):
            raise InvalidError(
                f"The archive does not say how its names are encoded, and '{_shown(_split(entry))}' looks "
                "wrong. Send the form field `encoding` with the code page of the PC that made it: "
                "cp949 (Korean), cp932 (Japanese), gbk (Chinese), cp866 (Cyrillic) or cp850 (western Europe)."
            )
    return archive


def _reads_as_latin(name: str) -> bool:
    """Another script's bytes come out as symbols and box drawing, or as little else than accented letters."""
    accented = [character for character in name if not character.isascii()]
    return all(map(str.isalpha, accented)) and 3 * len(accented) <= 2 * len(name)


def _refuse_long_listing(file: BinaryIO, limit: int) -> None:
    """Before `zipfile` builds an object for every entry. It has no public way to ask."""
    if end := zipfile._EndRecData(file):  # type: ignore[attr-defined]
        entries, size = end[zipfile._ECD_ENTRIES_TOTAL], end[zipfile._ECD_SIZE]  # type: ignore[attr-defined]
        if entries > limit or size > LISTING_BYTES_PER_ENTRY * limit:
            raise _too_many_entries(limit)


def _too_many_entries(limit: int) -> TooLargeError:
    return TooLargeError(f"The archive has more than {limit:,} entries. Split it into several.")


def _split(entry: zipfile.ZipInfo) -> Path:
    """macOS stores `è` as `e` and an accent."""
    parts = unicodedata.normalize("NFC", entry.filename).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _entries(archive: zipfile.ZipFile, settings: Settings) -> list[tuple[Path, zipfile.ZipInfo]]:
    """The user's own files, sorted, so that the result does not depend on the program that packed them."""
    if len(archive.infolist()) > settings.max_archive_entries:
        raise _too_many_entries(settings.max_archive_entries)
    files = [
        (_split(entry), entry) for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))
    ]
    files = [(path, entry) for path, entry in files if path and not _is_system_file(path)]
    unpacked = sum(entry.file_size for _, entry in files)
    if unpacked > settings.max_archive_bytes:
        raise TooLargeError(
            f"The archive unpacks to {unpacked:,} bytes, and the limit is {settings.max_archive_bytes:,}. "
            "Split it into several."
        )
    return sorted(files, key=lambda file: file[0])


def _is_system_file(path: Path) -> bool:
    return path[-1].startswith("._") or any(part.casefold() in SYSTEM_FILES for part in path)


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, settings: Settings) -> bytes:
    if entry.file_size > settings.max_image_bytes:
        # Too large to look into, so this once the name decides between a stray and a refusal.
        media_type, _ = mimetypes.guess_type(name, strict=False)
        if media_type is None or media_type.startswith("image/"):
            raise too_many_bytes(entry.file_size, settings.max_image_bytes)
        raise NotAnImageError("it is not an image")
    if entry.flag_bits & 1:
        raise InvalidError(f"'{name}' is encrypted. Make the ZIP without a password.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # `zipfile` bounds the memory of no other method.
        raise InvalidError(
            f"'{name}' is packed with another method than Deflate. Make the ZIP with Deflate or Store."
        )
    with _naming_damage(f"'{name}' in the archive"), archive.open(entry) as packed:
        return packed.read(entry.file_size + 1)
