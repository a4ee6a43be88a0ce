"""The settings of a session."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SessionSettings:
    """One set of defaults serves all data; docs/method.md says how they were chosen."""

    gml: bool = True  # the distance loss of Eq. 2
    gip: bool = True  # the graph's information (Eq. 8) and the orthogonality loss (Eq. 5)
    looks: bool = True  # whether a class may have several
    plain: bool = False  # the paper's session: SGD on the new shots alone, with nothing of gmie's own
    steps: int = 100  # at most; with 0 the closed form is left as it is
    learning_rate: float = 0.0015  # of the plain session's SGD
    logit_scale: float = 16.0
    gml_weight: float = 5.0  # beta
    gip_weight: float = 0.02  # lambda
    orthogonality_weight: float = 0.005  # gamma
