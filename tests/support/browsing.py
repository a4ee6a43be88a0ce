"""What a person does on the page, in the page's own words."""

from playwright.sync_api import expect

from tests.support.pictures import drawing


def photos(kind, indexes):
    return [
        {"name": f"{kind}-{index}.jpg", "mimeType": "image/jpeg", "buffer": drawing(kind, index)}
        for index in indexes
    ]


class Visitor:
    def __init__(self, page, url, project):
        self.page, self.url, self.project = page, url, project
        self.errors = []
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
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

    def open(self, *parts):
        self.page.goto(f"{self.url}/#/{'/'.join([self.project, *parts])}")

    def go(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view, exact=True).click()
        self.sees_heading(view)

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
