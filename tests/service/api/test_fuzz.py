"""schemathesis, against a service of its own, since it deletes whatever it finds."""

import subprocess
import sys

from tests.support.api import Api
from tests.support.processes import Server

CONFIGURATION = """
[parameters]
"path.project" = "default"
"query.wait" = 0
"""


def test_no_request_gets_a_server_error_or_a_reply_that_breaks_the_schema(tmp_path):
    with Server(tmp_path, backbone="fast", api_key="secret") as server:
        Api(server).teach_kinds(0, 1, tests=1)
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", "Authorization: Bearer secret", "--seed", "1", "--max-examples", "15"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        command += ["--phases", "examples,coverage,fuzzing", "--exclude-operation-id", "delete_project"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert "request failed" not in server.log
        assert '"status": 200' in server.log
