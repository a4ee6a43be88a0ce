"""The settings of a session."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SessionSettings:
    """One set of defaults serves all data; docs/method.md says how they were chosen."""

    gml: bool = True  # the distance loss of Eq. 2
    gip: bool = True  # the graph's information (Eq. 8) and the orthogonality loss (Eq. 5)
    plain: bool = False  # the paper's session: no whitening, gains or biases, and the new shots alone
    steps: int = 5
    learning_rate: float = 0.003
    logit_scale: float = 32.0
    gml_weight: float = 10.0  # beta
    gip_weight: float = 0.01  # lambda
    orthogonality_weight: float = 0.005  # gamma
