"""Class names: what is shown, and when two are the same."""

import unicodedata

from gmie_service.errors import InvalidError

MAX_NAME_LENGTH = 200


def clean_name(typed: str) -> str:
    name = typed.strip()
    kinds = {unicodedata.category(character) for character in name}
    if kinds <= {"Cf", "Zs"}:
        raise InvalidError("The class name is empty. Give the class a name.")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidError(f"The class name {name[:40]!r}… is longer than {MAX_NAME_LENGTH} characters.")
    if kinds & {"Cc", "Cs"}:
        raise InvalidError(f"The class name {name!r} holds a control character. Use plain text on one line.")
    return name


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
