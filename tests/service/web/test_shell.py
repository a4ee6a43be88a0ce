"""Keys, phones, themes, many classes and the API's documentation."""

from itertools import combinations

from playwright.sync_api import expect

from gmie_client import Client
from tests.support.browsing import delayed, photos
from tests.support.pictures import drawing, drawings, zipped

VIEWS = ["Teach", "Classify", "Inbox", "Classes", "Accuracy", "Graph", "Versions", "Settings"]


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def test_a_key_is_asked_for_and_its_role_decides_what_is_shown(visitor, keyed_server):
    page = visitor.page
    visitor.url, visitor.project = keyed_server.url, f"{visitor.project}.2"
    with Client(keyed_server.url, keyed_server.key, project=visitor.project) as admin:
        admin.create_project()
        admin.teach("Disc", drawings(0, 2))
        visitor.open("classes")
        visitor.sign_in("wrong")
        visitor.sees("does not know this key")
        visitor.sign_in(keyed_server.key)
        expect(page.locator(".tile img")).to_be_visible()
        assert page.evaluate("localStorage.getItem('gmie.key')") is None

        visitor.go("Settings")
        visitor.click("New key")
        page.get_by_label("Label").fill("Till 3")
        visitor.confirm("Create")
        key = page.get_by_role("textbox", name="Key").input_value()
        page.keyboard.press("Escape")
        visitor.click("Sign out")
        visitor.sign_in(key)
        visitor.go("Classify")
        expect(page.get_by_role("navigation", name="Views").get_by_role("link")).to_have_text(["Classify"])
        visitor.choose(photos(0, [0]))
        visitor.sees_heading("Disc")
        expect(visitor.button("It is Disc")).to_be_hidden()

        keys = admin.keys()
        with delayed(page, "**/v1/**"):
            admin.revoke_key(next(each.id for each in keys if each.project == visitor.project))
            visitor.choose(photos(0, [1]))
        visitor.sees_heading("Enter your key")
    visitor.expect_refusals(401)


def test_every_view_fits_a_small_phone_even_with_a_long_name(visitor, client, taught):
    client.rename_class(taught["Disc"], "W" * 200)
    visitor.page.set_viewport_size({"width": 340, "height": 700})
    visitor.open("classify")
    visitor.choose(photos(0, [0]))
    visitor.sees_heading("Nearest taught photos")
    for view in VIEWS:
        visitor.go(view)
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 340, view


def test_the_theme_follows_the_system_until_one_is_chosen(visitor):
    def is_dark():
        background = visitor.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(background.removeprefix("rgb(").partition(",")[0]) < 128

    visitor.open("settings")
    visitor.sees_heading("Settings")
    assert not is_dark()
    visitor.page.emulate_media(color_scheme="dark")
    assert is_dark()
    visitor.page.get_by_role("radio", name="Light").check()
    visitor.page.reload()
    visitor.sees_heading("Settings")
    assert not is_dark()


def test_many_classes_are_shown_a_part_at_a_time_and_any_can_be_found(visitor, server, tmp_path):
    page, visitor.project = visitor.page, f"{visitor.project}.2"
    archive = tmp_path / "many.zip"
    archive.write_bytes(
        zipped({f"part {kind}/{i}.jpg": drawing(kind, i) for kind in range(70) for i in range(2)})
    )
    with Client(server.url, project=visitor.project) as client:
        client.create_project("fast")
        client.teach_archive(archive, wait=False)
    visitor.open("classes")
    visitor.sees_version(1)  # The page follows a job that it did not start.
    expect(page.locator(".tile")).to_have_count(60)
    page.locator(".tile").last.scroll_into_view_if_needed()
    page.mouse.wheel(0, 5000)
    expect(page.locator(".tile")).to_have_count(70)
    page.get_by_label("Find a class").fill("T 69")
    expect(page.locator(".tile strong")).to_have_text(["part 69"])

    visitor.go("Accuracy")
    page.get_by_label("Start from a class").fill("part 69")
    expect(page.get_by_role("rowheader")).to_have_count(16)
    expect(page.get_by_role("rowheader").first).to_have_text("part 69")
    page.get_by_label("Start from a class").fill("rt 42")
    expect(page.get_by_role("rowheader").first).to_have_text("part 42")

    visitor.go("Graph")
    page.get_by_label("Find a class").fill("part 69")
    expect(page.locator(".node[aria-pressed=true]")).to_have_text("part 69")
    assert page.locator(".node").count() <= 30
    page.get_by_label("Find a class").fill("rt 42")
    expect(page.locator(".node[aria-pressed=true]")).to_have_text("part 42")
    for width, nodes in [(1280, 30), (360, 12)]:
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(f"() => document.querySelectorAll('.node').length <= {nodes}")
        boxes = page.locator(".node").evaluate_all("all => all.map(node => node.getBoundingClientRect())")
        assert len(boxes) > 1
        assert not any(overlap(*pair) for pair in combinations(boxes, 2))


def test_an_address_of_no_project_says_so(visitor):
    visitor.project = "absent"
    visitor.open("classes")
    visitor.sees("There is none called “absent”")


def test_the_api_documentation_works_offline(visitor):
    page = visitor.page
    page.goto(f"{visitor.url}/docs")
    page.get_by_text("/health/live").click()
    visitor.click("Try it out")
    visitor.click("Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
