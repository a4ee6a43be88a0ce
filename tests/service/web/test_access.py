"""Keys, settings in two tabs, and a service that goes away."""

import signal

from playwright.sync_api import expect

from tests.support.api import Api, ok
from tests.support.browsing import Visitor, delayed, photos
from tests.support.pictures import drawings
from tests.support.processes import Server


def issue(api, role, project):
    return ok(api.post(api.root("/v1/keys"), json={"role": role, "project": project}), 201)


def test_the_next_key_finds_nothing_of_a_revoked_one(visitor, keyed_server, new_project):
    page = visitor.page
    first, second = new_project(keyed_server), new_project(keyed_server)
    first.teach("Disc", drawings(0, 1))
    revoked = issue(first, "teach", first.project)
    visitor.url, visitor.project = keyed_server.url, first.project
    visitor.open("classify")
    visitor.sign_in(revoked["key"])
    visitor.choose(photos(0, [0]))
    visitor.sees_heading("Nearest taught photos")
    first.delete(first.root(f"/v1/keys/{revoked['id']}")).raise_for_status()
    visitor.sees_heading("Enter your key")  # by itself, as the page catches up
    expect(page.locator(".picture, .job")).to_have_count(0)

    visitor.sign_in(issue(second, "teach", second.project)["key"])
    expect(page.get_by_role("combobox", name="Project")).to_have_value(second.project)
    expect(page).to_have_url(f"{visitor.url}/#/{second.project}/classify")
    visitor.go("Settings")
    visitor.click("Sign out")
    visitor.sign_in(keyed_server.key)
    visitor.switch_to(first.project)
    visitor.go("Classify")
    visitor.sees("Drop photos here")
    visitor.expect_refusals(401)


def test_the_first_key_is_copied_and_the_last_admin_key_is_not_revoked(visitor, tmp_path):
    page = visitor.page
    page.context.grant_permissions(["clipboard-read"])
    with Server(tmp_path, backbone="fast") as server:
        visitor.url, visitor.project = server.url, "default"
        visitor.open("settings")
        visitor.click("Require a key")
        visitor.confirm("Create my key")
        visitor.confirm("Copy")
        expect(visitor.button("Copied")).to_be_visible()
        key = page.evaluate("navigator.clipboard.readText()")
        page.keyboard.press("Escape")

        visitor.click("Revoke Administrator")
        visitor.sees("This browser uses it")
        visitor.confirm("Revoke")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("last")
        with Api(server, key=key) as api:
            assert api.read(api.root("/v1/me"))["role"] == "admin"
        visitor.expect_refusals(409)
        visitor.errors = [error for error in visitor.errors if "status of 401" not in error]
        visitor.check()
        page.goto("about:blank")


def test_settings_changed_in_two_tabs_are_both_kept(visitor, api):
    other = Visitor(visitor.page.context.new_page(), visitor.url, visitor.project)
    for tab in (visitor, other):
        tab.open("settings")
        tab.sees_heading("Settings")
    visitor.page.get_by_label("Strictness").fill("0.25")
    other.page.get_by_label("Largest allowed loss").fill("2.5")
    other.page.get_by_role("radio", name="Uncertain").check()
    for tab in (visitor, other):
        tab.click("Save")
        tab.sees("The settings are saved")
    expect(other.page.get_by_label("Strictness")).to_have_value("0.25")
    project = api.read(api.itself)
    assert [project[name] for name in ("strictness", "max_accuracy_loss", "capture")] == [
        0.25,
        0.025,
        "uncertain",
    ]
    other.check()


def test_a_frozen_or_stopped_service_is_noticed_and_the_page_recovers(visitor, server, taught):
    page = visitor.page
    visitor.open("teach", taught["Disc"])
    visitor.choose(photos(0, [5]))
    try:
        with delayed(page, "**/v1/jobs/*"):
            visitor.click("Teach")
            expect(visitor.button("Cancel job")).to_be_enabled()
            server.signal(signal.SIGSTOP)
        visitor.sees("The service does not answer")
        visitor.sees("Waiting for the service")
        expect(page.locator(".served.live")).to_have_count(0)
    finally:
        server.signal(signal.SIGCONT)
    visitor.sees("Version 3 is active")
    expect(page.locator(".served.live")).to_be_visible()

    try:
        server.kill()
        visitor.go("Classify")
        visitor.choose(photos(1, [0]))
        expect(page.locator(".answer")).to_contain_text("The service did not answer")
        visitor.go("Versions")
        visitor.sees_heading("That did not load")
        assert page.locator(".empty .icon").evaluate("icon => icon.getBBox().width") > 0
    finally:
        server.start()
    expect(page.get_by_role("listitem", name="Version 3")).to_be_visible()
    visitor.go("Classify")
    visitor.sees_heading("Bars")
    expect(page.get_by_role("alert")).to_have_count(0)
    visitor.expect_outage()


def test_a_confirmed_delete_cannot_seem_cancelled(visitor, new_project):
    page, visitor.project = visitor.page, new_project().project
    visitor.open("settings")
    visitor.click("Delete project")
    expect(page.get_by_role("dialog")).to_contain_text("its keys stop working")
    page.get_by_label("Type its name").fill(visitor.project)
    with delayed(page, f"**/v1/projects/{visitor.project}"):
        visitor.confirm("Delete")
        expect(visitor.button("Cancel")).to_be_disabled()
        expect(visitor.button("Close")).to_be_disabled()
        for _ in range(3):
            page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_visible()
    expect(page.get_by_role("combobox", name="Project")).to_have_value("default")
    expect(page.get_by_role("dialog")).to_have_count(0)
