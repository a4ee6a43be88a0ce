"""Names in an archive that does not say how they are encoded.

macOS and Linux write UTF-8, and Windows the PC's code page.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from gmie_core.data.listing import Note
from gmie_service.errors import InvalidError

#: What Windows writes in western Europe; its letters agree with code page 437, the format's own default.
WESTERN = "cp850"
#: The code pages whose names look like western ones: central European and Turkish.
LOOKALIKES = ("cp852", "cp857")
ADVICE = (
    "Set `encoding` to the code page of the PC that made it: cp850 (western Europe), cp852 (central Europe), "
    "cp857 (Turkish), cp866 (Cyrillic), cp932 (Japanese), gbk (Chinese) or cp949 (Korean)."
)


def decode_names(names: Sequence[str | bytes], encoding: str | None) -> tuple[list[str], list[Note]]:
    """The names as text, and a note if their encoding had to be assumed."""
    try:
        return _decode(names, encoding or "utf-8"), []
    except LookupError as error:
        raise _refusal(f"There is no text encoding called {encoding!r}.") from error
    except UnicodeError as error:
        if encoding:
            raise _refusal(f"The archive's names are not in the encoding {encoding!r}.") from error
    unsure = [name for name in names if isinstance(name, bytes) and not name.isascii()]
    for folder in sorted({part for name in unsure for part in re.split(rb"[/\\]", name)[:-1]}):
        _refuse_if_unsure(folder)
    example = unsure[0].decode(WESTERN)[-255:]
    message = (
        "The archive does not say how its names are encoded, so they were read as western European, as in "
        f"'{example}'. If that is wrong, rename the classes, or send the archive with `encoding`."
    )
    return _decode(names, WESTERN), [Note("notice", message)]


def _decode(names: Sequence[str | bytes], encoding: str) -> list[str]:
    """macOS stores `è` as `e` and an accent."""
    texts = (name.decode(encoding) if isinstance(name, bytes) else name for name in names)
    return [unicodedata.normalize("NFC", text) for text in texts]


def _refuse_if_unsure(raw: bytes) -> None:
    name, start = raw.decode(WESTERN), "The archive does not say how its names are encoded, and"
    if not _is_plausible(name):
        raise _refusal(f"{start} '{name[:200]}' looks wrong.")
    for code_page in LOOKALIKES:
        with suppress(UnicodeDecodeError):
            if (other := raw.decode(code_page)) != name and _is_plausible(other):
                raise _refusal(f"{start} '{name[:200]}' ({WESTERN}) may be '{other[:200]}' ({code_page}).")


def _is_plausible(name: str) -> bool:
    """The wrong code page gives symbols, little else than accented letters, or capitals inside a word."""
    accented = [character for character in name if not character.isascii()]
    words = [word for word in re.findall(r"[^\W\d_]+", name) if not word.isascii()]
    return (
        all(map(str.isalpha, accented))
        and 3 * len(accented) <= 2 * len(name)
        and all(word[1:] == word[1:].lower() or word.replace("ß", "").isupper() for word in words)
    )


def _refusal(cause: str) -> InvalidError:
    return InvalidError(f"{cause} {ADVICE}", code="encoding_needed")
