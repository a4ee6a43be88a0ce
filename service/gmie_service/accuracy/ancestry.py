"""The paper's Avg and KR. Each version carries on its parent's, so that reading them takes one row."""

from collections.abc import Mapping
from typing import Any

from gmie_core.measures import average, retention


def extended(parent: Mapping[str, Any] | None, accuracy: float | None) -> dict[str, Any] | None:
    """A version's `ancestry`, from its parent's and its own accuracy. None while nothing was measured."""
    if accuracy is None:
        return dict(parent) if parent else None
    if not parent:
        return {"first": accuracy, "average": accuracy, "versions": 1}
    accuracies = [parent["average"]] * parent["versions"] + [accuracy]
    return {"first": parent["first"], "average": average(accuracies), "versions": len(accuracies)}


def summary(figures: Mapping[str, Any]) -> dict[str, Any]:
    ancestry, accuracy = figures["ancestry"], figures["accuracy"]
    return {
        "evaluation": figures["evaluation"],
        "average": ancestry and ancestry["average"],
        "retention": None if accuracy is None else retention([ancestry["first"], accuracy]),
    }
