"""Downloading and converting, and what may go wrong on the way."""

import errno
import hashlib
import logging
import os
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import torch

from gmie_core.vision.backbones import fetch_backbone
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.encoders import hub, resnet
from gmie_core.vision.errors import BackboneError, BackboneUnavailableError, ConversionError
from gmie_core.vision.runtimes import graph_cache

CONTENT = bytes(3_000_000)
COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    """Has one file, `weights`."""

    def do_HEAD(self):
        found = self.path.endswith("/weights")
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(CONTENT).hexdigest())
        self.send_header("Content-Length", str(len(CONTENT) if found else 0))
        if not found:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture
def own_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(huggingface_hub.hf_hub_download, endpoint=endpoint, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        yield
        server.shutdown()


@pytest.fixture
def unconverted(request, tmp_path, monkeypatch):
    """The name of a backbone that no cache and no process has seen."""
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path / "cache"))
    torch.manual_seed(zlib.crc32(request.node.name.encode()))
    network = resnet.build_network("resnet20")
    resnet.save_trained(tmp_path / "network", network, 32, resnet.MULTI_LAYER["resnet20"], {})
    return str(tmp_path / "network")


def disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_download_logs_its_progress_where_no_bar_would_show(own_hub, caplog, monkeypatch):
    monkeypatch.setattr(hub, "_REPORT_SECONDS", 0)
    with caplog.at_level(logging.INFO, "gmie_core"):
        assert hub.hub_file("maker/model", "weights", COMMIT).read_bytes() == CONTENT
    assert "Downloading maker/model: 3 of 3 MB" in caplog.messages


def test_a_file_that_the_hub_lacks_is_not_worth_waiting_for(own_hub):
    with pytest.raises(BackboneError, match="Could not download") as raised:
        hub.hub_file("maker/model", "other", COMMIT)
    assert not isinstance(raised.value, BackboneUnavailableError)


def test_a_download_without_a_connection_may_be_tried_again(own_hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(BackboneUnavailableError, match="Check the connection"):
        hub.hub_file("maker/model", "weights", COMMIT)


def test_an_unusable_folder_for_downloads_is_named(own_hub, tmp_path):
    (tmp_path / "hub").touch()
    with pytest.raises(BackboneUnavailableError, match="HF_HOME"):
        hub.hub_file("maker/model", "weights", COMMIT)


def test_a_network_is_converted_once_by_simultaneous_starts(unconverted, drawings, caplog):
    with caplog.at_level(logging.INFO, "gmie_core"), ThreadPoolExecutor() as pool:
        embedders = list(pool.map(lambda n: load_embedder(unconverted, device="cpu", threads=n), (1, 2, 3)))
    assert caplog.text.count("This happens once") == 1
    assert embedders[0].runtime == "onnx-float32"
    reference = load_embedder(unconverted, device="cpu", runtime="torch", threads=1).embed(drawings)
    torch.testing.assert_close(embedders[0].embed(drawings), reference, atol=1e-4, rtol=0)


def test_a_damaged_cached_graph_is_made_again(unconverted, monkeypatch):
    monkeypatch.setattr(graph_cache, "convert_in_child", lambda *_: b"graph")
    (source,) = fetch_backbone(unconverted)
    graph_cache.network_graph(source).write_bytes(b"gra")
    assert graph_cache.network_graph(source).read_bytes() == b"graph"


def test_a_full_cache_disk_may_be_tried_again_and_keeps_nothing(unconverted, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_cache, "convert_in_child", lambda *_: b"graph")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(BackboneUnavailableError, match=r"No space left.*GMIE_CACHE_DIR"):
        load_embedder(unconverted, device="cpu")
    assert {path.name for path in tmp_path.glob("cache/graphs/*/*")} <= {"lock"}


def test_a_network_that_onnx_cannot_express_runs_on_torch(unconverted, monkeypatch, caplog):
    def refuse(*_):
        raise ConversionError("torch cannot export it")

    monkeypatch.setattr(graph_cache, "convert_in_child", refuse)
    assert load_embedder(unconverted, device="cpu", threads=1).runtime == "torch-float32"
    assert "does not convert" in caplog.text


@pytest.mark.parametrize(
    ("script", "error", "advice"),
    [("exit 1", BackboneError, "GMIE_RUNTIME=torch"), ("kill -9 $$", BackboneUnavailableError, "memory")],
)
def test_a_converter_that_crashes_is_an_error(script, error, advice, unconverted, tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    with pytest.raises(error, match=advice) as raised:
        load_embedder(unconverted, device="cpu")
    assert raised.type is error
