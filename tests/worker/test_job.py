"""What each kind of error does to the job that met it."""

import errno
import threading

import pytest
import torch

from gmie_core.vision.errors import BackboneError, BackboneUnavailableError
from gmie_service.backbones import Backbones
from gmie_service.errors import InvalidError, OutageError
from gmie_service.registry import Registry, jobs
from gmie_service.settings import Settings
from gmie_worker import job
from gmie_worker.context import Context
from tests.support.queueing import queue

FULL = OSError(errno.ENOSPC, "No space left on device")


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status", "attempts", "code"),
    [
        (FULL, "queued", 0, None),
        (caused(BackboneError("not converted"), FULL), "queued", 0, None),
        (OSError(errno.EROFS, "Read-only file system"), "queued", 0, None),
        (BackboneUnavailableError("no connection"), "queued", 0, None),
        (OutageError("no database"), "queued", 0, None),
        (BackboneError("no such backbone"), "failed", 1, None),
        (InvalidError("bad photo", code="unreadable_image"), "failed", 1, "unreadable_image"),
        (ZeroDivisionError(), "failed", 1, "gave_up"),
    ],
)
def test_only_its_own_faults_use_up_a_jobs_attempts(tmp_path, monkeypatch, error, status, attempts, code):
    def fail(*_):
        raise error

    settings = Settings(data_dir=tmp_path, max_attempts=1)
    registry = Registry.open(settings)
    registry.migrate()
    context = Context(
        settings, registry, Backbones(settings), threading.Event(), "worker", torch.device("cpu")
    )
    [job_id] = queue(registry.database, "shop", 1)
    monkeypatch.setattr(job, "runner_for", lambda _: fail)
    assert job.run_job(context, job_id)
    with registry.database.read() as session:
        row = jobs.get(session, job_id)
    assert (row.status, row.attempts, row.error_code) == (status, attempts, code)
    assert row.error.startswith("Waiting.") == (status == "queued")
