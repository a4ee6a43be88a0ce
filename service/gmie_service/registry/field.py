"""How a project fares in daily use: counts of predictions, accuracy on the random share, and drift.

A function that changes a project's rows needs that project locked.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, date, datetime
from typing import Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gmie_core.measures import wilson_interval
from gmie_service.registry import events
from gmie_service.registry.inbox import DAY
from gmie_service.registry.tables import Project
from gmie_service.registry.tables.inbox import DriftCheck, FieldCount

DEFAULT_DAYS = 30
#: Accuracy is given once the bands without a reviewed photo hold no more than this of the random share.
MAX_UNREVIEWED = 0.1
#: The drift score at which drift is detected, and that below which it has ended.
DRIFT_THRESHOLD = 0.12
DRIFT_ENDS = 0.09


@dataclass(frozen=True)
class Counts:
    """The columns of a `FieldCount`."""

    predictions: int = 0
    confidence_sum: float = 0.0
    sampled: int = 0
    reviewed: int = 0
    correct: int = 0

    def __add__(self, other: "Counts | FieldCount") -> Self:
        return type(self)(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


@dataclass(frozen=True)
class Figures:
    predictions: int
    unknown_rate: float | None
    mean_confidence: float | None
    sampled: int
    reviewed: int
    accuracy: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Day(Figures):
    day: date
    drift: bool


@dataclass(frozen=True)
class Drift:
    detected: bool = False
    since: float | None = None
    score: float | None = None
    checked_at: float | None = None
    threshold: float = DRIFT_THRESHOLD


def day_of(seconds: float) -> int:
    return int(seconds // DAY)


def first_of_last(days: int) -> int:
    return day_of(time.time()) - days + 1


def add(session: Session, project_id: str, day: int, band: str, counts: Counts) -> None:
    stored = session.get(FieldCount, (project_id, day, band))
    total = counts + stored if stored else counts
    session.merge(FieldCount(project_id=project_id, day=day, band=band, **asdict(total)))


def report(session: Session, project_id: str, first_day: int) -> tuple[list[Day], Figures]:
    """Each day with a prediction, oldest first, and all of them together."""
    query = select(FieldCount).filter_by(project_id=project_id).where(FieldCount.day >= first_day)
    rows = session.scalars(query.order_by(FieldCount.day)).all()
    drifted = select(DriftCheck.day).filter_by(project_id=project_id, drifted=True)
    drift_days = set(session.scalars(drifted.where(DriftCheck.day >= first_day)))
    by_day = defaultdict(list)
    for row in rows:
        by_day[row.day].append(row)
    days = [
        Day(
            **asdict(_figures(bands)),
            day=datetime.fromtimestamp(day * DAY, UTC).date(),
            drift=day in drift_days,
        )
        for day, bands in by_day.items()
    ]
    return days, _figures(rows)


def accuracy_by_project(session: Session, first_day: int) -> dict[str, float]:
    """By name, of those that have one."""
    by_project = defaultdict(list)
    query = select(Project.name, FieldCount).join(FieldCount).where(FieldCount.day >= first_day)
    for name, row in session.execute(query.where(FieldCount.sampled > 0)):
        by_project[name].append(row)
    accuracies = {name: _figures(rows).accuracy for name, rows in by_project.items()}
    return {name: accuracy for name, accuracy in accuracies.items() if accuracy is not None}


def _figures(rows: Sequence[FieldCount]) -> Figures:
    bands: dict[str, Counts] = defaultdict(Counts)
    for row in rows:
        bands[row.band] += row
    total = sum(bands.values(), Counts())
    return Figures(
        total.predictions,
        bands["unknown"].predictions / total.predictions if total.predictions else None,
        total.confidence_sum / total.predictions if total.predictions else None,
        total.sampled,
        total.reviewed,
        *estimate_accuracy(bands.values()),
    )


def estimate_accuracy(bands: Collection[Counts]) -> tuple[float | None, tuple[float, float] | None]:
    """The share of right replies among the random share, and its 95% interval.

    People label doubtful photos first, so each band counts by how many were drawn from it, not by how many
    were labelled. The interval is Wilson's on Kish's effective count, widened by what the bands without a
    labelled photo could change.
    """
    reviewed = [band for band in bands if band.reviewed]
    covered = sum(band.sampled for band in reviewed)
    unreviewed = 1 - covered / sum(band.sampled for band in bands) if reviewed else 1
    if unreviewed > MAX_UNREVIEWED:
        return None, None
    accuracy = sum(band.sampled * band.correct / band.reviewed for band in reviewed) / covered
    low, high = wilson_interval(
        accuracy, covered**2 / sum(band.sampled**2 / band.reviewed for band in reviewed)
    )
    return accuracy, (low * (1 - unreviewed), high * (1 - unreviewed) + unreviewed)


def drift(session: Session, project_id: str) -> Drift:
    last = _last_drift_check(session, project_id)
    return Drift(last.since is not None, last.since, last.score, last.checked_at) if last else Drift()


def _last_drift_check(session: Session, project_id: str) -> DriftCheck | None:
    query = select(DriftCheck).filter_by(project_id=project_id)
    return session.scalar(query.order_by(DriftCheck.day.desc()).limit(1))


def last_drift_checks(session: Session) -> dict[str, DriftCheck]:
    """By the project's name."""
    last_day = select(func.max(DriftCheck.day)).filter_by(project_id=Project.id).correlate(Project)
    query = select(Project.name, DriftCheck).join(DriftCheck)
    return dict(session.execute(query.where(DriftCheck.day == last_day.scalar_subquery())).all())


def record_drift(session: Session, project_id: str, version: int, score: float, now: float) -> None:
    """Store a check's score. The check that first finds drift causes the event."""
    last = _last_drift_check(session, project_id)
    since = last.since if last and score >= DRIFT_ENDS else None
    if since is None and score >= DRIFT_THRESHOLD:
        since = now
        data = {"version": version, "score": score, "threshold": DRIFT_THRESHOLD}
        events.emit(session, project_id, "drift.detected", data)
    day = max(day_of(now), last.day if last else 0)
    drifted = since is not None or bool(last and last.day == day and last.drifted)
    session.merge(
        DriftCheck(project_id=project_id, day=day, score=score, checked_at=now, since=since, drifted=drifted)
    )
