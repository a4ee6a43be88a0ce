"""Prometheus metrics of one API process. Those of jobs and daily use come from the database."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gmie_service.errors import OutageError
from gmie_service.registry import field, inbox, jobs
from gmie_service.registry.database import Database


class Metrics:
    def __init__(self, database: Database) -> None:
        self.registry = CollectorRegistry()
        self.request_seconds = Histogram(
            "gmie_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self.queue_seconds = Histogram(
            "gmie_predict_queue_seconds",
            "Time that an image waited for the backbone.",
            registry=self.registry,
        )
        self.predictions = Counter(
            "gmie_predictions",
            "Images sent to predict, by outcome: known, unknown or unreadable.",
            ["project", "outcome"],
            registry=self.registry,
        )
        self.captures_lost = Counter(
            "gmie_inbox_lost",
            "Photos that should have been kept, and were not because the disk or the database fell behind.",
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(_JobCollector(database))
        self.registry.register(_FieldCollector(database))


class _JobCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        with suppress(OutageError):
            with self._database.read() as session:
                counts, wait = jobs.count_by_status(session), jobs.longest_wait(session)
            by_status = GaugeMetricFamily("gmie_jobs", "Jobs in the database, by status.", labels=["status"])
            for status, count in counts.items():
                by_status.add_metric([status], count)
            yield by_status
            yield GaugeMetricFamily(
                "gmie_oldest_job_seconds", "Age of the oldest unfinished job.", value=wait
            )


class _FieldCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        with suppress(OutageError):
            with self._database.read() as session:
                items, checks = inbox.count_by_project(session), field.last_drift_checks(session)
                accuracy = field.accuracy_by_project(session, field.first_of_last(field.DEFAULT_DAYS))
            yield _by_project("gmie_inbox_items", "Photos in the inbox.", items)
            yield _by_project(
                "gmie_drift",
                "1 while the photos sent to predict differ from the taught ones.",
                {name: check.since is not None for name, check in checks.items()},
            )
            yield _by_project(
                "gmie_drift_score",
                f"The last check's score. Drift is detected at {field.DRIFT_THRESHOLD}.",
                {name: check.score for name, check in checks.items()},
            )
            yield _by_project(
                "gmie_field_accuracy",
                f"Accuracy on the reviewed random share of the last {field.DEFAULT_DAYS} days.",
                accuracy,
            )


def _by_project(name: str, documentation: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, documentation, labels=["project"])
    for project, value in values.items():
        family.add_metric([project], float(value))
    return family
