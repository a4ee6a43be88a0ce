"""What a person does on the page, in the page's own words."""

import contextlib
import re

from playwright.sync_api import expect

from tests.support.pictures import drawing

ROUTE_OR_ID = re.compile(r"/v1/|\b[0-9a-f]{16,}\b")


def photos(kind, indexes):
    return [
        {"name": f"{kind}-{index}.jpg", "mimeType": "image/jpeg", "buffer": drawing(kind, index)}
        for index in indexes
    ]


@contextlib.contextmanager
def delayed(page, pattern):
    """Requests to `pattern` wait until the block ends."""
    waiting, is_open = [], False
    page.route(pattern, lambda route: route.continue_() if is_open else waiting.append(route))
    yield
    is_open = True
    for route in waiting:
        route.continue_()


class Visitor:
    def __init__(self, page, url, project):
        self.page, self.url, self.project = page, url, project
        self.errors = []
        page.on(
            "console",
            lambda message: (
                message.type == "error" and self.errors.append(f"{message.text} {message.location['url']}")
            ),
        )
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("filechooser", lambda _: None)  # Interception starts late, so it is kept on.
        page.on("request", self._note_foreign)

    def _note_foreign(self, request):
        if not request.url.startswith((self.url, "blob:", "data:")):
            self.errors.append(f"asked for {request.url}")

    def expect_refusals(self, status):
        """The browser logs every reply of 400 or more. Takes those of `status` off the list."""
        refusals = [error for error in self.errors if f"responded with a status of {status}" in error]
        assert refusals
        self.errors = [error for error in self.errors if error not in refusals]

    def expect_outage(self):
        """Takes off the list what the browser logs of a service that is away, or starting."""
        self.errors = [error for error in self.errors if not re.search("net::ERR_|status of 503", error)]

    def check(self):
        assert not self.errors, self.errors
        if self.page.locator("#app").count():
            assert not ROUTE_OR_ID.search(text := self.page.locator("#app").inner_text()), text

    def sign_in(self, key):
        self.page.get_by_label("API key").fill(key)
        self.click("Sign in")

    def open(self, *parts):
        self.page.goto(f"{self.url}/#/{'/'.join([self.project, *parts])}")

    def go(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view, exact=True).click()
        self.sees_heading(view)
        expect(self.page.locator(".loading")).to_have_count(0)

    def switch_to(self, project):
        self.page.get_by_role("combobox", name="Project").select_option(project)
        expect(self.page).to_have_title(re.compile(f" {project} "))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def confirm(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def choose(self, files, button="Choose photos"):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(files)

    def drop(self, *paths):
        """Files or folders from the desktop, through the browser's own drag and drop."""
        expect(self.page.locator(".drop-zone")).to_be_visible()
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})

    def download(self, button):
        with self.page.expect_download() as download:
            button.click()
        return download.value.path()

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def sees_heading(self, text):
        expect(self.page.get_by_role("heading", name=text, exact=True).first).to_be_visible()

    def sees_version(self, number):
        expect(self.page.locator(".served strong")).to_have_text(f"Version {number}")
