"""The learning method: a classifier head on frozen embeddings, taught a few images at a time."""

from gmie_core.method.calibration import Calibration, calibrate
from gmie_core.method.diagnosis import find_lookalikes, find_outliers
from gmie_core.method.graph import Graph
from gmie_core.method.head import Head
from gmie_core.method.held_out import CrossValidation
from gmie_core.method.session import SessionResult, revise_session, run_session
from gmie_core.method.settings import SessionSettings
from gmie_core.method.shots import wants_crops
from gmie_core.method.state import State
from gmie_core.method.validation import cross_validate

__all__ = [
    "Calibration",
    "CrossValidation",
    "Graph",
    "Head",
    "SessionResult",
    "SessionSettings",
    "State",
    "calibrate",
    "cross_validate",
    "find_lookalikes",
    "find_outliers",
    "revise_session",
    "run_session",
    "wants_crops",
]
