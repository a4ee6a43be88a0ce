"""Jobs that have nothing to do, for tests of the queue."""

from gmie_service.registry import projects
from gmie_service.registry.plans import Plan
from gmie_service.registry.submissions import Submission, open_queue


def queue(database, name, count):
    """The ids of `count` jobs in a new project."""
    with database.write() as session:
        project = projects.create(session, name, "fast")
    job_ids = []
    for request in range(count):
        with open_queue(database, Submission(project.id), request) as opened:
            job_ids.append(opened.add("teach", Plan(), summary="Teach").id)
    return job_ids
