"""schemathesis, against a service of its own, since it deletes whatever it finds."""

import subprocess
import sys

from tests.support.api import Api, ok
from tests.support.processes import Server

#: Real ids take the requests past the look-ups. What erases or takes seconds gets an empty project.
CONFIGURATION = """
request-timeout = 120

[parameters]
"path.project" = "default"
"path.class_id" = "{class_id}"
"path.image_id" = "{image_id}"
"query.wait" = 0

[[operations]]
include-operation-id = ["delete_project", "delete_class", "delete_image", "export_version"]
parameters = {{ "path.project" = "empty" }}
"""


def test_no_request_gets_a_server_error_or_a_reply_that_breaks_the_schema(tmp_path):
    with Server(tmp_path, backbone="fast", api_key="secret") as server:
        api = Api(server)
        class_id, _ = api.teach_kinds(0, 1, tests=1)
        ok(api.post(api.root("/v1/projects"), json={"name": "empty"}), 201)
        ids = {"class_id": class_id, "image_id": api.items("/images")[0]["id"]}
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(**ids))
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", "Authorization: Bearer secret", "--seed", "1", "--max-examples", "15"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        command += ["--phases", "examples,coverage,fuzzing"]
        command += ["--exclude-operation-id", "create_webhook"]  # its events would go to made-up hosts
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert "request failed" not in server.log
        assert len(api.items("/jobs")) > 2
