"""Chromium on the page of a real service. A console error, or a request to another host, fails the test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from gmie_client import Client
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


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an event loop running, which async tests cannot share."""
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visitor(browser, server, project):
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        visitor = Visitor(context.new_page(), server.url, project)
        yield visitor
    assert visitor.errors == []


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
