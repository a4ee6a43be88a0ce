"""Which function carries out a job of each kind.

A runner does the work, calls `heartbeat.advance` as it goes, and ends the job with `jobs.hold` and
`jobs.finish` in its last transaction. It may be stopped at any point and run again from the start.
"""

from collections.abc import Callable

from gmie_service.registry.jobs import Claim
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat
from gmie_worker.inbox import embed_inbox
from gmie_worker.versioning import make_version

Runner = Callable[[Context, Claim, Heartbeat], None]

#: The kinds that make no version.
RUNNERS: dict[str, Runner] = {"inbox": embed_inbox}


def runner_for(kind: str) -> Runner:
    return RUNNERS.get(kind, make_version)
