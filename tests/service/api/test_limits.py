import io
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from tests.support.api import Api, refused
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import Server


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    limits = {"max_image_bytes": 50_000, "max_predict_bytes": 400_000, "max_upload_bytes": 400_000}
    with Server(
        tmp_path_factory.mktemp("limits"), queue_capacity=4, body_timeout_seconds=3, **limits
    ) as server:
        api = Api(server)
        api.teach_kinds(0)
        yield api


def test_overload_gets_503_with_retry_after_and_then_passes(api):
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(api.ask, [drawings(0, 4)] * 16))
    assert {reply.status_code for reply in replies} == {200, 503}
    assert all("retry-after" in reply.headers for reply in replies if reply.status_code == 503)
    assert len(api.predict(drawings(0, 10))) == 10


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(api):
    assert "400,000 bytes" in refused(api.post("/predict", content=bytes(400_001)), 413)
    assert "400,000 bytes" in refused(api.post("/predict", content=iter([bytes(100_001)] * 4)), 413)
    opening = b'--x\r\nContent-Disposition: form-data; name="images"; filename="a"\r\n\r\n'
    form = {
        "content": iter([opening, bytes(400_001)]),
        "headers": {"Content-Type": "multipart/form-data; boundary=x"},
    }
    assert "400,000 bytes" in refused(api.post("/classes", **form), 413)
    refused(api.patch(api.itself, json={"strictness": "x" * 70_000}), 413)


@pytest.mark.parametrize("route", [b"predict", b"classes"])
def test_a_body_that_stalls_is_given_up(api, route):
    with socket.create_connection(("127.0.0.1", api.server.port), timeout=60) as connection:
        connection.sendall(
            b"POST /v1/projects/default/%s HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 1000\r\n\r\n--x\r\n" % route
        )
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_a_malformed_form_is_not_called_too_large(api):
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        refused(api.post("/classes", content=b"no form", headers={"Content-Type": kind}), 400)


def test_a_large_file_is_named(api):
    large = {"large.jpg": drawing(0, 9) + bytes(50_000)}
    assert "'large.jpg'" in refused(api.ask(large), 413)
    assert "'large.jpg'" in refused(api.submit("big", large), 413)
    assert "large.jpg'" in refused(api.send_archive(zipped({"big/large.jpg": large["large.jpg"]})), 413)


def test_too_many_files_or_pixels_are_refused(api):
    assert "1000" in refused(api.ask([b"x"] * 1001), 413)
    thread = io.BytesIO()
    Image.new("1", (1, 20_000)).save(thread, "PNG")
    assert "'thread.png'" in refused(api.submit("thin", {"thread.png": thread.getvalue()}), 413)
