"""The head that predict answers with. Every figure is measured on a head from here."""

from torch import Tensor

from gmie_core.method import Calibration, Head, State
from gmie_service.registry.serving import Serving


def build_head(state: State, serving: Serving, negatives: Tensor | None, *, once: bool = False) -> Head:
    """`negatives` [m, d] are the embeddings of `serving.negatives`. `once` is as for `Head`."""
    return Head(
        state,
        Calibration(**serving.calibration or {}),
        negatives=negatives,
        strictness=serving.strictness,
        exclude=serving.deleted,
        once=once,
    )
