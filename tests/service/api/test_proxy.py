"""The service behind nginx under a path prefix, and called by a page of another origin."""

import base64
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from pydantic import ValidationError

from gmie_client import Client
from gmie_service.settings import Settings
from tests.support.api import Api, ok, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import Process, Server, free_port, program
from tests.support.receiver import Receiver

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location /tools/gmie/ {{
            proxy_pass {upstream}/;
            proxy_set_header Host $http_host;
            proxy_request_buffering off;
            proxy_http_version 1.1;
            client_max_body_size 0;
        }}
    }}
}}
"""
CALL = """async ([url, data]) => {
    const body = JSON.stringify({images: [{data}]});
    try {
        const reply = await fetch(url, {method: "POST", headers: {"Content-Type": "application/json"}, body});
        return {id: reply.headers.get("X-Request-ID"), ...await reply.json()};
    } catch (error) {
        return error.name;
    }
}"""


class Nginx(Process):
    def __init__(self, folder, upstream):
        self.port = free_port()
        (folder / "nginx.conf").write_text(NGINX.format(port=self.port, upstream=upstream))
        super().__init__(
            [program("nginx", "/usr/sbin"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    with (
        Receiver() as shop,
        Server(folder, backbone="fast", root_path="tools/gmie/", cors_origins=f"{shop.url}/") as server,
        Nginx(folder, server.url) as nginx,
    ):
        url = f"http://127.0.0.1:{nginx.port}/tools/gmie"
        with Client(url) as client:
            client.teach("Disc", drawings(0))
            client.teach("Bars", drawings(1))
        yield SimpleNamespace(url=url, key=None, shop=shop, server=server)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = [
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
        ]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


def test_locations_redirects_and_openapi_keep_the_prefix(site):
    api = Api(site)
    assert api.best([drawing(1, 50)]) == ["Bars"]
    accepted = api.submit("Third", drawings(2), dry_run=True)
    assert accepted.headers["Location"] == f"/tools/gmie/v1/jobs/{accepted.json()['id']}"
    ok(api.get(accepted.url.join(accepted.headers["Location"])))
    assert (
        api.get("/classes/?limit=1").headers["Location"] == "/tools/gmie/v1/projects/default/classes?limit=1"
    )
    assert api.read(api.root("/openapi.json"))["servers"] == [{"url": "/tools/gmie"}]


def test_a_proxy_may_also_pass_its_prefix_on(site):
    ok(httpx.get(f"{site.server.url}/tools/gmie/v1/projects"))
    assert httpx.get(f"{site.server.url}/tools/gmie").headers["Location"] == "/tools/gmie/"


def test_the_page_and_the_api_docs_work_under_the_prefix(site, browser):
    page, replies = browser.new_page(), []
    page.on(
        "response", lambda reply: reply.url.startswith("http") and replies.append((reply.url, reply.status))
    )
    page.goto(f"{site.url}/#/default/classify")
    with page.expect_file_chooser(timeout=120_000) as chooser:
        page.get_by_role("button", name="Choose photos").click(timeout=120_000)
    chooser.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": drawing(1, 50)})
    expect(page.get_by_role("heading", name="Bars")).to_be_visible(timeout=120_000)
    page.goto(f"{site.url}/docs")
    expect(page.get_by_text("/v1/projects/{project}/predict")).to_be_visible(timeout=120_000)
    assert [(url, status) for url, status in replies if status >= 400 or not url.startswith(site.url)] == []


def test_only_a_page_of_a_named_origin_can_call_predict(site, browser):
    page, url = browser.new_page(), f"{site.url}/v1/projects/default/predict"
    data = f"data:image/jpeg;base64,{base64.b64encode(drawing(1, 50)).decode()}"
    page.goto(site.shop.url)
    reply = page.evaluate(CALL, [url, data])
    assert reply["results"][0]["top"][0]["label"] == "Bars"
    assert reply["id"]
    assert page.evaluate(CALL, [url.replace("default", "absent"), data])["status"] == 404
    with Receiver() as stranger:
        page.goto(stranger.url)
        assert page.evaluate(CALL, [url, data]) == "TypeError"
        assert "GMIE_CORS_ORIGINS" in refused(httpx.post(url, headers={"Origin": stranger.url}), 403)


def test_origins_are_read_as_browsers_send_them():
    typed = "HTTPS://Shop.example:443/, http://bücher.example:3000 capacitor://localhost"
    assert Settings(cors_origins=typed).cors_origins == [
        "https://shop.example",
        "http://xn--bcher-kva.example:3000",
        "capacitor://localhost",
    ]
    for wrong in ("*", "shop.example", "https://*.example", "https://shop.example/app", "null"):
        with pytest.raises(ValidationError, match="name each origin"):
            Settings(cors_origins=wrong)
