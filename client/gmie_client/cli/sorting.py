"""Copies of photos, in a folder for each class."""

import filecmp
import hashlib
import re
import shutil
from itertools import count
from pathlib import Path

#: What some file system refuses or drops, `%` itself, and the `_` that starts the command's own folders.
UNSAFE = re.compile(
    r'[\x00-\x1f/\\:*?"<>|]|%(?=[0-9A-F]{2})|^[._]|[. ]$|^.(?<=[acnlp])(?=(on|rn|ux|ul|om\d|pt\d)(\.|$))',
    re.IGNORECASE,
)
MAX_NAME_BYTES = 240


def folder_for(class_name: str) -> str:
    """One harmless folder name, which no other class has. `a/b` becomes `a%2Fb`."""
    name = UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", class_name)
    if len(name.encode()) <= MAX_NAME_BYTES:
        return name
    start = name.encode()[: MAX_NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def copy_into(folder: Path, photo: Path) -> None:
    """Overwrites nothing. Another photo of the same name gets a number, and the same one is not repeated."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        target = folder / (photo.name if number == 1 else f"{photo.stem} ({number}){photo.suffix}")
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            if target.is_file() and filecmp.cmp(photo, target, shallow=False):
                return
        else:
            try:
                shutil.copy2(photo, target)
            except BaseException:
                target.unlink()
                raise
            return
