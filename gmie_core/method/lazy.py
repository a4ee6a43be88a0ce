"""Attributes that are computed on first use."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


def lazy(compute: Callable[[Any], T]) -> "cached_property[T]":
    """`cached_property` as from Python 3.12. In 3.11 all instances share a lock, so threads take turns."""
    attribute = cached_property(compute)
    vars(attribute)["lock"] = nullcontext()
    return attribute
