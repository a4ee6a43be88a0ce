"""Replies that a healthy service does not give, from a small scripted server."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gmie_client import Client, GmieError, JobFailedError, RefusedError, UnreachableError

PROBLEM = {"Content-Type": "application/problem+json"}
BUSY = (503, PROBLEM | {"Retry-After": "0"}, {"detail": "Too busy."})
QUEUED = {
    **dict.fromkeys(["version", "activated", "error", "report", "finished_at"]),
    **{key: [] for key in ("class_ids", "warnings", "findings")},
    **{"id": "j", "kind": "teach", "status": "queued", "progress": 0, "dry_run": False, "attempts": 0},
    "created_at": "2027-01-04T09:30:00Z",
}


@pytest.fixture
def scripted():
    """Makes a client whose requests get `replies` in turn, and a list of those requests."""
    requests, script = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(
                (self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            )
            status, headers, body = script.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_POST = do_DELETE = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server, Client(f"127.0.0.1:{server.server_port}") as client:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda *replies: script.extend(replies) or (client, requests)
        server.shutdown()


def test_an_overloaded_service_gets_the_same_upload_again_under_the_same_key(scripted, tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"pixels")
    client, requests = scripted(BUSY, (202, {}, QUEUED))
    assert client.teach("Kiwi", tmp_path / "a.jpg", wait=False).status == "queued"
    (_, first_headers, first), (_, second_headers, second) = requests
    assert b"pixels" in first
    assert first == second
    assert first_headers["Idempotency-Key"] == second_headers["Idempotency-Key"] is not None


def test_lasting_overload_ends_in_the_services_own_words(scripted):
    client, _ = scripted(*[BUSY] * 6)
    with pytest.raises(RefusedError, match="Too busy") as raised:
        client.classes()
    assert raised.value.status == 503


def test_a_failed_job_raises_with_its_reason(scripted):
    client, _ = scripted(
        (202, {}, QUEUED), (200, {}, QUEUED | {"status": "failed", "error": "The disk is full."})
    )
    with pytest.raises(JobFailedError, match="disk is full") as raised:
        client.teach("Kiwi", b"pixels")
    assert raised.value.job.id == "j"


def test_waiting_can_time_out(scripted):
    client, _ = scripted((200, {}, QUEUED))
    with pytest.raises(TimeoutError, match="still queued"):
        client.wait(client.job("j"), timeout=0)


def test_a_list_is_read_to_its_last_page(scripted):
    pages = [{"items": [QUEUED], "next": "a b"}, {"items": [QUEUED | {"id": "k"}], "next": None}]
    client, requests = scripted(*[(200, {}, page) for page in pages])
    assert [job.id for job in client.jobs(unfinished=True)] == ["j", "k"]
    assert requests[1][0] == "/v1/projects/default/jobs?unfinished=true&cursor=a+b"


@pytest.mark.parametrize("class_id", ["..", "../..", "a?b"])
def test_an_id_stays_inside_its_path(scripted, class_id):
    client, requests = scripted((202, {}, QUEUED))
    client.delete_class(class_id, wait=False)
    assert requests[0][0].rpartition("/")[0] == "/v1/projects/default/classes"
    assert "?" not in requests[0][0]


def test_a_misspelt_option_sends_nothing(scripted):
    client, requests = scripted()
    with pytest.raises(TypeError, match="dryrun"):
        client.delete_class("1", dryrun=True)
    assert requests == []


def test_another_program_at_the_address_is_named_as_such(scripted):
    client, _ = scripted((200, {}, "hello"), (502, {}, "bad gateway"))
    with pytest.raises(UnreachableError, match="does not reply as gmie does"):
        client.classes()
    with pytest.raises(RefusedError, match="502 Bad Gateway"):
        client.classes()


def test_an_address_where_nothing_listens_is_named_without_its_password():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with Client(f"http://me:secret@{address}") as client, pytest.raises(UnreachableError) as raised:
            client.classes()
    assert f"http://{address}" in str(raised.value)


def test_a_key_that_cannot_be_a_header_is_refused_without_being_shown():
    with pytest.raises(GmieError, match="Copy it again") as raised:
        Client(key="“secret”")
    assert "secret" not in str(raised.value)
