import re
import socket

import httpx
import pytest

from tests.support.api import Api, ok, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server

OPEN_ROUTES = {"/health/live", "/health/ready"}
#: The least role of each route that `predict` may not call, where that is not `teach`.
FOR_PREDICT = {
    "predict",
    "list_classes",
    "get_class",
    "list_projects",
    "get_project",
    "get_caller",
    "metrics",
    "give_feedback",
}
FOR_ADMIN = {
    "create_project",
    "change_project",
    "delete_project",
    "create_key",
    "list_keys",
    "revoke_key",
    "change_backbone",
    "change_region",
    "create_webhook",
    "list_webhooks",
    "delete_webhook",
}
FOR_ALL_PROJECTS = {"create_project", "delete_project", "metrics"}


@pytest.fixture(scope="module")
def admin(keyed_server):
    return Api.fresh(keyed_server)


def issue(admin, role, project):
    return ok(admin.post(admin.root("/v1/keys"), json={"role": role, "project": project}), 201)


@pytest.fixture(scope="module")
def routes(admin):
    """Name, method and address of every route in the OpenAPI document, with ids that match nothing."""
    paths = httpx.get(admin.root("/openapi.json")).json()["paths"]
    found = [
        (
            operation["operationId"],
            method,
            admin.root(re.sub(r"{\w+}", "1", path.replace("{project}", admin.project))),
        )
        for path, operations in paths.items()
        for method, operation in operations.items()
        if path not in OPEN_ROUTES
    ]
    assert len(found) > 30
    return found


def refusing(routes, key, status):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(headers=headers) as client:
        return {name for name, method, url in routes if client.request(method, url).status_code == status}


def test_every_route_refuses_a_missing_a_wrong_and_a_revoked_key(admin, routes):
    revoked = issue(admin, "admin", None)
    assert admin.delete(admin.root(f"/v1/keys/{revoked['id']}")).status_code == 204
    for key in (None, "gmie_guess", revoked["key"]):
        assert refusing(routes, key, 401) == {name for name, _, _ in routes}
    assert all(httpx.get(admin.root(path)).status_code == 200 for path in OPEN_ROUTES)


def test_every_route_refuses_too_low_a_role(admin, routes):
    assert (
        refusing(routes, issue(admin, "predict", None)["key"], 403)
        == {name for name, _, _ in routes} - FOR_PREDICT
    )
    assert refusing(routes, issue(admin, "teach", None)["key"], 403) == FOR_ADMIN


def test_every_route_refuses_the_key_of_another_project(admin, routes):
    other = Api.fresh(admin.server).project
    key = issue(admin, "admin", other)["key"]
    assert (
        refusing(routes, key, 403)
        == {name for name, _, url in routes if admin.project in url} | FOR_ALL_PROJECTS
    )

    outsider, ours = Api(admin.server, other, key), issue(admin, "predict", admin.project)
    job = ok(admin.submit("kiwi", drawings(0, 1)), 202)
    refused(outsider.get(admin.root(f"/v1/jobs/{job['id']}")), 404)
    refused(outsider.delete(admin.root(f"/v1/keys/{ours['id']}")), 404)
    assert [each["name"] for each in outsider.items(admin.root("/v1/projects"))] == [other]
    assert {each["project"] for each in outsider.items(admin.root("/v1/keys"))} == {other}
    for project in (None, admin.project):
        refused(outsider.post(admin.root("/v1/keys"), json={"role": "predict", "project": project}), 403)


def test_every_route_that_changes_something_refuses_a_parameter_that_it_does_not_know(admin, routes):
    changing = [(method, url) for name, method, url in routes if method != "get" and name != "predict"]
    assert len(changing) > 15
    for method, url in changing:
        assert "`dry-run`" in refused(admin.request(method, url, params={"dry-run": "true"}), 422)
    assert "`dry_run`" in refused(admin.delete(admin.itself, params={"dry_run": "true"}), 422)
    assert "no body" in refused(admin.request("DELETE", admin.itself, json={"dry_run": True}), 422)
    ok(admin.get(admin.itself, params={"t": "1"}))


def test_a_predict_key_classifies_but_is_shown_no_taught_photo(keyed_server):
    admin = Api.fresh(keyed_server)
    admin.teach_kinds(0)
    till = Api(keyed_server, admin.project, issue(admin, "predict", admin.project)["key"])
    assert till.best([drawing(0, 50)]) == ["kind 0"]
    refused(till.ask([drawing(0, 50)], explain=True), 403)


def test_a_key_is_neither_stored_nor_logged(admin):
    key = issue(admin, "teach", None)["key"]
    Api(admin.server, key=key).read("/classes")
    assert not any(
        key.encode() in path.read_bytes()
        for path in admin.server.data_dir.parent.rglob("*")
        if path.is_file()
    )


def test_the_key_is_checked_before_the_body_is_read(keyed_server):
    with socket.create_connection(("127.0.0.1", keyed_server.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/projects/default/classes HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 1000000\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:8000"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_foreign_host_or_page_is_refused(api, headers):
    refused(api.submit("kiwi", drawings(0, 1), headers=headers), 403)
    assert api.items("/classes") == []


def test_the_services_own_page_is_let_in(api):
    own = {"Origin": api.server.url, "Sec-Fetch-Site": "same-origin"}
    ok(api.submit("kiwi", drawings(0, 1), headers=own), 202)
    ok(api.get("/classes", headers={"Host": f"[::1]:{api.server.port}"}))


def test_an_open_service_takes_only_an_administrators_key_first(api):
    assert "first key" in refused(api.post(api.root("/v1/keys"), json={"role": "predict"}), 409)


def test_off_loopback_a_key_is_made_and_shown_once_and_the_last_is_kept(tmp_path):
    with Server(tmp_path, host="0.0.0.0", backbone="fast") as server:
        refused(Api(server).get("/classes"), 401)
        [key] = re.findall(r"gmie_[\w-]{40,}", server.log)
        server.kill()
        server.start()
        assert re.findall(r"gmie_[\w-]{40,}", server.log) == [key]
        admin = Api(server, key=key)
        ok(admin.get("/classes", headers={"Host": "shop.example"}))

        [first] = admin.items(admin.root("/v1/keys"))
        assert ok(admin.delete(admin.root(f"/v1/keys/{first['id']}")), 409)["code"] == "last_admin_key"
        issue(admin, "admin", None)
        assert admin.delete(admin.root(f"/v1/keys/{first['id']}")).status_code == 204


def test_behind_a_proxy_only_its_name_is_let_in_and_only_with_a_key(tmp_path):
    with Server(tmp_path, allowed_hosts="Shop.example", backbone="fast") as server:
        refused(Api(server).get("/classes", headers={"Host": "shop.example"}), 401)
        api = Api(server, key=re.findall(r"gmie_[\w-]{40,}", server.log)[0])
        ok(api.get("/classes", headers={"Origin": "https://shop.example"}))
        refused(api.get("/classes", headers={"Host": "other.example"}), 403)
