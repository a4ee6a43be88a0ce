"""What the usual names of folders and files mean."""

import re
import unicodedata
from functools import lru_cache

from gmie_core.data.listing import FilePath, Role

IMAGE_SUFFIXES = frozenset(
    {"avif", "bmp", "gif", "heic", "heif", "jfif", "jpeg", "jpg", "mpo", "png", "tif", "tiff", "webp"}
)
_SYSTEM_FILES = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", "@eadir"}
_PORTABLE_BYTES = 100
_TRAIN = "train|training"
_TEST = "test|tests|testing|val|valid|validation|holdout|hold out|heldout|held out"
_ENDING = r"( ?(set|data|dataset|split|images?|imgs?|photos|\d+))?"
_CONTAINER = r"(jpe?g|png|raw|all|my)? ?(images?|imgs?|photos?|pictures|pics|files|data|data ?set|export)"


def key(name: str) -> str:
    """The same for names that differ only in case or in how accents are stored."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def words(name: str) -> str:
    """`File_Name`, `fileName` and `file name:` all give `file name`."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=4096)
def split_role(name: str) -> Role | None:
    """The role of the images in a split with this name, such as `Training` or `val2017`."""
    if not re.fullmatch(r"[\w .-]+", name):
        return None
    if re.fullmatch(f"({_TRAIN}){_ENDING}", words(name)):
        return "shot"
    return "test" if re.fullmatch(f"({_TEST}){_ENDING}", words(name)) else None


@lru_cache(maxsize=4096)
def hinted_role(name: str) -> Role | None:
    """The same for names that may also mean something else, such as `seg_train` or `dev`."""
    parts = words(name).split()
    roles = {"test" if part in ("dev", "eval", "evaluation") else split_role(part) for part in parts} - {None}
    return split_role(name) or (roles.pop() if len(roles) == 1 else None)


@lru_cache(maxsize=4096)
def is_container(name: str) -> bool:
    """Whether a folder's name says nothing of what its images show."""
    return bool(split_role(name) or re.fullmatch(f"{_CONTAINER}|obj (train|valid|test) data", words(name)))


def is_system_file(path: FilePath) -> bool:
    return path[-1].startswith("._") or any(part.casefold() in _SYSTEM_FILES for part in path)


def portable_name(name: str) -> str:
    """`name` as a file or folder that every system can unpack, and that the reader does not pass over."""
    safe = re.sub(r'[\\/:*?"<>|\x00-\x1f\x7f-\x9f]', "_", unicodedata.normalize("NFC", name))
    if len(safe.encode(errors="replace")) > _PORTABLE_BYTES:
        start, dot, ending = safe.rpartition(".") if "." in safe[-6:] else (safe, "", "")
        safe = start.encode(errors="replace")[: _PORTABLE_BYTES - 20].decode(errors="ignore") + dot + ending
    safe = safe.strip(". ")
    reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", safe, re.IGNORECASE)
    return f"_{safe}" if not safe or reserved or is_system_file((safe,)) else safe
