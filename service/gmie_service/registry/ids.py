"""Ids of classes and images.

They are 63-bit integers, which the method takes as labels. Each project counts up from its own random
start, so ids sort by age, are never used twice, and survive a move to another database as they are.
"""

import re
import secrets


def random_start() -> int:
    return (1 << 60) + secrets.randbits(60)


def public_id(number: int) -> str:
    return f"{number:016x}"


def parse_id(text: str) -> int:
    """The number behind a public id, or -1, which matches no row."""
    return int(text, 16) if re.fullmatch("[0-7][0-9a-f]{15}", text) else -1


def new_token() -> str:
    """The id of a project, job, key, claim or folder of blobs."""
    return secrets.token_hex(16)


def is_token(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None
