import asyncio
import socket

import httpx
import pytest
from standardwebhooks import Webhook

from gmie_service.errors import InvalidError
from gmie_service.registry.events import Attempt
from gmie_service.webhooks import delivery
from gmie_service.webhooks.addresses import check_url
from tests.support.api import Api, ok, refused
from tests.support.processes import Server, eventually
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def verified(receiver, webhook, path):
    return [
        Webhook(webhook["secret"]).verify(body, headers)
        for at, headers, body in receiver.received
        if at == path
    ]


def settled(api):
    return eventually(lambda: all(not each["waiting"] for each in api.items("/webhooks")), every=0.2)


def test_each_webhook_gets_its_own_events_signed(api, receiver):
    everything = ok(api.post("/webhooks", json={"url": f"{receiver.url}/all"}), 201)
    by_name = f"http://localhost:{receiver.server_port}/some"
    some = ok(api.post("/webhooks", json={"url": by_name, "events": ["version.activated"]}), 201)
    Api.fresh(api.server).teach_kinds(0)
    api.teach_kinds(0, 1)
    ok(api.post("/versions/1/activate"))
    settled(api)

    activations = [event["data"] for event in verified(receiver, some, "/some")]
    assert sorted((each["version"], each["previous"] or 0) for each in activations) == [
        (1, 0),
        (1, 2),
        (2, 1),
    ]
    assert {each["project"] for each in activations} == {api.project}
    jobs = [each["data"] for each in verified(receiver, everything, "/all") if each["type"] == "job.finished"]
    assert {each["job_id"]: each["status"] for each in jobs} == {
        job["id"]: "succeeded" for job in api.items("/jobs")
    }
    assert all("secret" not in each and each["last_delivered_at"] for each in api.items("/webhooks"))

    refused(Api.fresh(api.server).delete(f"/webhooks/{some['id']}"), 404)
    for webhook in (everything, some):
        assert api.delete(f"/webhooks/{webhook['id']}").status_code == 204
    assert api.items("/webhooks") == []


def test_a_redirect_is_not_followed_and_the_event_outlives_a_crash(tmp_path, receiver):
    receiver.status = 307
    with Server(tmp_path, backbone="fast") as server:
        api = Api(server)
        webhook = ok(
            api.post("/webhooks", json={"url": f"{receiver.url}/hook", "events": ["job.finished"]}), 201
        )
        api.teach_kinds(0)
        assert "307" in eventually(lambda: api.items("/webhooks")[0]["last_error"], every=0.2)
        server.kill()
        failed, receiver.status = len(receiver.received), 200
        server.start()
        settled(api)
        assert api.items("/webhooks")[0]["last_error"] is None
    assert len(verified(receiver, webhook, "/hook")) == len(receiver.received) > failed
    assert len({headers["webhook-id"] for _, headers, _ in receiver.received}) == 1


@pytest.mark.parametrize(
    "host",
    [
        "169.254.7.7",
        "2851997447",
        "0xa9.0xfe.7.7",
        "[fe80::7]",
        "[::ffff:169.254.7.7]",
        "[64:ff9b::a9fe:707]",
        "0.0.0.0",
    ],
)
def test_a_link_local_address_is_refused_however_it_is_spelt(host):
    with pytest.raises(InvalidError, match="link-local"):
        check_url(f"http://{host}/hook")


def test_a_name_is_checked_when_it_is_looked_up_and_nothing_is_sent(monkeypatch):
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda *_, **__: [(2, 1, 6, "", (ip, 0)) for ip in ("127.0.0.1", "169.254.7.7")],
    )
    monkeypatch.setattr(httpx, "AsyncClient", lambda **_: pytest.fail("a client was made"))
    attempt = Attempt("msg_1", "1", 1, "http://shop.example/hook", "whsec_AAAA", "{}")
    assert "link-local" in asyncio.run(delivery.send(attempt))


@pytest.mark.parametrize(
    "url", ["localhost/hook", "file:///hook", "http://", "http://localhost:99999/", "http://[::1/"]
)
def test_what_is_no_web_address_is_refused(api, url):
    assert "`url`" in refused(api.post("/webhooks", json={"url": url}), 422)
    assert api.items("/webhooks") == []
