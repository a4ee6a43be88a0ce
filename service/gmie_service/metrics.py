"""Prometheus metrics of one API process. Those of jobs come from the database and cover every worker."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gmie_service.errors import OutageError
from gmie_service.registry import jobs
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
        ProcessCollector(registry=self.registry)
        self.registry.register(_JobCollector(database))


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
