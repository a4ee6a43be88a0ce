"""Chromium on the page of a real service.

A console error, a request to another host, or a route or an id in the page's text fails the test. With
GMIE_TEST_REPLY_DELAY=400, each reply reaches the page up to that many milliseconds late, so in any order.
"""

import os
import zlib
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from gmie_client import Client
from tests.support.api import Api
from tests.support.browsing import Visitor
from tests.support.pictures import drawings
from tests.support.processes import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
PATIENCE_MILLISECONDS = 120_000
LATE_REPLIES = """
let seed = %d;
const send = XMLHttpRequest.prototype.send;
XMLHttpRequest.prototype.send = function (body) {
  seed = (seed * 48271) %% 2147483647;
  const [deliver, delay] = [this.onloadend, (%d * seed) / 2147483647];
  if (deliver) this.onloadend = () => setTimeout(deliver, delay);
  send.call(this, body);
};
"""


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an event loop running, which async tests cannot share."""
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visitor(request, browser, server, project):
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        if delay := int(os.environ.get("GMIE_TEST_REPLY_DELAY", 0)):
            context.add_init_script(LATE_REPLIES % (zlib.crc32(request.node.name.encode()), delay))
        visitor = Visitor(context.new_page(), server.url, project)
        yield visitor
        visitor.check()


@pytest.fixture
def new_project(server):
    """Makes further projects: `new_project(backbone="fast")`."""
    with ExitStack() as stack:
        yield lambda on=server, **settings: stack.enter_context(closing(Api.fresh(on, **settings)))


@pytest.fixture
def client(server, project):
    with Client(server.url, project=project) as client:
        yield client


@pytest.fixture
def taught(client):
    """The ids of two classes, by name."""
    return {
        name: client.teach(name, drawings(kind, 3)).class_ids[0] for kind, name in enumerate(["Disc", "Bars"])
    }
