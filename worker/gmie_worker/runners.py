"""Which function carries out a job of each kind.

A runner does the work, calls `heartbeat.advance` as it goes, and ends the job with `jobs.hold` and
`jobs.finish` in its last transaction. It may be stopped at any point and run again from the start.
"""

from collections.abc import Callable
from contextlib import suppress

from gmie_service.registry.jobs import Claim
from gmie_service.registry.registration import ParentMovedError, register
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat
from gmie_worker.job_inputs import read_job_inputs
from gmie_worker.learning import make_draft

Runner = Callable[[Context, Claim, Heartbeat], None]

#: The kinds that make no version.
RUNNERS: dict[str, Runner] = {}


def runner_for(kind: str) -> Runner:
    return RUNNERS.get(kind, make_version)


def make_version(context: Context, claim: Claim, heartbeat: Heartbeat) -> None:
    while True:
        inputs = read_job_inputs(context.registry, claim)
        draft = make_draft(context, claim, heartbeat, inputs)
        with suppress(ParentMovedError):
            return register(context.registry, claim, inputs.plan, draft, dry_run=inputs.job.dry_run)
