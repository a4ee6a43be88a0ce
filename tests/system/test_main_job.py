"""Teach, classify and read the history: embedded and in production, before and after a restart."""

import pytest

from tests.support.api import Api, ok, refused
from tests.support.cluster import cluster
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, eventually


@pytest.fixture(params=["embedded", "celery"])
def processes(request, tmp_path):
    if request.param == "embedded":
        with Server(tmp_path) as server:
            yield [server]
    else:
        with cluster(tmp_path, liveness_file=tmp_path / "alive") as production:
            eventually((tmp_path / "alive").exists)
            yield [*production.servers, *production.workers]


def test_the_main_job_works_and_outlasts_a_restart(processes):
    api = Api(processes[0])
    assert "no class yet" in refused(api.ask([drawing(0, 50)]), 409)

    accepted = api.submit("kind 0", drawings(0), drawings(0, 3, 100))
    job = ok(accepted, 202)
    assert accepted.headers["location"] == f"/v1/jobs/{job['id']}"
    assert api.ended(job).items() >= {"status": "succeeded", "version": 1, "progress": 1.0}.items()
    api.teach_kinds(1, 2, tests=3)

    unseen = [drawing(kind, 50) for kind in range(3)]
    answers = ok(api.ask(unseen))
    assert answers["version"] == 3
    assert [result["label"] for result in answers["results"]] == ["kind 0", "kind 1", "kind 2"]
    history = api.read("/accuracy")
    assert [(row["evaluation"], row["images"], row["accuracy"]) for row in history["items"]] == [
        ("holdout", 0, None),
        ("holdout", 6, 1.0),
        ("holdout", 9, 1.0),
    ]
    graph = api.read("/versions/3/graph")
    assert [node["name"] for node in graph["nodes"]] == ["kind 0", "kind 1", "kind 2"]
    assert len(graph["edges"]) == 3

    assert [process.terminate() for process in processes] == [0] * len(processes)
    for process in processes:
        process.launch()
    for process in processes:
        process.wait_until_ready()

    assert ok(api.ask(unseen)) == answers
    assert api.read("/accuracy") == history
    api.teach_kinds(3)
    assert api.best([drawing(3, 50), drawing(0, 50)]) == ["kind 3", "kind 0"]
    losses = api.read("/versions/4")["losses"]
    assert losses.keys() == {"cross_entropy", "gml", "gip", "orthogonality"}
