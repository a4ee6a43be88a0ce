import json

import httpx

from gmie_client import Client
from tests.support.client_commands import gmie
from tests.support.pictures import drawing, drawings


def test_an_empty_history_says_what_to_do(server, project):
    result = gmie(server, project, "history")
    assert result.exit_code == 0
    assert "gmie teach" in result.stdout


def test_estimates_and_the_active_version_are_marked_and_json_is_the_apis(server, project):
    with Client(server.url, project=project) as client:
        client.teach("a", drawings(0, 2), drawing(0, 5))
        client.teach("b", drawings(1, 2))
        client.correct("b", drawing(1, 5), "test")
        client.activate(2)

    rows = [line.split() for line in gmie(server, project, "history").stdout.splitlines()[2:5]]
    assert (rows[0][:4], rows[0][6]) == (["1", "-", "1", "100.0%"], "-")
    assert rows[1][:5] == ["*", "2", "1", "2", "~100.0%"]
    assert rows[2][:4] == ["3", "2", "2", "100.0%"]

    printed = gmie(server, project, "history", "--json", "--evaluation", "holdout").stdout
    assert (
        json.loads(printed)
        == httpx.get(f"{server.url}/v1/projects/{project}/accuracy?evaluation=holdout").json()
    )
