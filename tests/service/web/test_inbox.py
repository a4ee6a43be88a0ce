"""Labelling many photos with few clicks."""

import re

from playwright.sync_api import expect

from tests.support.api import ok, parts
from tests.support.client_commands import write_photos
from tests.support.pictures import drawing, drawings

COUNT_ACTIONS = """() => {
    window.actions = 0;
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (window.actions += 1), true);
}"""


def fill(api, kinds):
    """`kinds` gives the number of photos of each. A file's name starts with its kind."""
    files = {
        f"{kind}-{n}.jpg": drawing(kind, 10 + n) for kind, number in kinds.items() for n in range(number)
    }
    api.run("POST", "/inbox", files=parts("images", files))


def kinds_by_class(api):
    names = {each["id"]: name for name, each in api.classes().items()}
    found = {}
    for image in api.items("/images"):
        if re.match(r"\d-", name := image["filename"].rpartition("/")[2]):
            found.setdefault((names.get(image["class_id"]), image["role"]), []).append(int(name[0]))
    return found


def test_a_hundred_photos_are_labelled_with_under_thirty_clicks_or_keys(visitor, new_project):
    page, api = visitor.page, new_project(backbone="fast", strictness=0)
    for kind, name in enumerate(["Disc", "Bars"]):
        api.teach(name, drawings(kind, 3))
    fill(api, {0: 46, 1: 46, 3: 8})  # The eight of an untaught kind are all suggested wrongly.
    visitor.project = api.project
    visitor.open("inbox")
    expect(page.get_by_role("option", name="?")).to_have_count(100)

    page.evaluate(COUNT_ACTIONS)
    for index in range(8):
        page.get_by_title(f"3-{index}.jpg", exact=True).click()
    page.keyboard.type("lDots\n")
    page.keyboard.press("a")
    visitor.click("Learn 100")
    visitor.sees("Version 3 is active")
    assert 8 < page.evaluate("window.actions") < 30

    visitor.sees("The inbox is empty")
    assert kinds_by_class(api) == {
        ("Disc", "shot"): [0] * 46,
        ("Bars", "shot"): [1] * 46,
        ("Dots", "shot"): [3] * 8,
    }


def test_photos_are_accepted_relabelled_rejected_and_undone_by_keyboard(visitor, api, taught):
    page, captions = visitor.page, visitor.page.locator(".tile-caption .clipped")
    ok(api.patch(api.itself, json={"strictness": 0}))
    fill(api, {0: 6})
    visitor.open("inbox")
    expect(captions).to_have_text(["Disc?"] * 6)
    for key in ["ArrowRight", "Enter", "2", "n", "Shift+ArrowRight", "x"]:
        page.keyboard.press(key)
    expect(captions).to_have_text(["Disc", "Bars", "None of these", "Rejected", "Rejected", "Disc?"])
    page.keyboard.press("Control+z")
    expect(captions).to_have_text(["Disc", "Bars", "None of these", "Disc?", "Disc?", "Disc?"])
    page.keyboard.press("x")
    page.get_by_label("As test photos").check()
    page.keyboard.press("Enter")  # on the check box, where it accepts nothing
    page.keyboard.press("a")

    visitor.go("Classes")
    visitor.go("Inbox")
    expect(captions).to_have_text(["Disc", "Bars", "None of these", "Disc", "Rejected", "Disc"])
    items = api.items("/inbox")
    assert len(items) == 6
    api.delete(f"/inbox/{items[-1]['id']}").raise_for_status()  # as if it had expired
    visitor.click("Learn 5, erase 1")
    visitor.sees("The inbox is empty")
    visitor.sees_version(3)
    places = [("Disc", "shot"), ("Bars", "shot"), (None, "negative"), ("Disc", "test")]
    assert kinds_by_class(api) == {place: [0] for place in places}
    visitor.expect_refusals(404)


def test_a_pile_in_an_empty_project_comes_in_groups_that_are_named(visitor, api, tmp_path):
    page = visitor.page
    for kind in (0, 3):
        write_photos(tmp_path / "pile", kind, range(4))
    visitor.open("inbox")
    visitor.drop(tmp_path / "pile")
    visitor.sees("They are in the inbox")
    page.get_by_role("radio", name="Groups").check()
    groups = api.items("/inbox/groups")
    assert len(groups) < 8
    expect(visitor.button("Name them")).to_have_count(len(groups))
    for index, group in enumerate(groups):
        visitor.button("Name them").nth(index).click()
        kind = api.read(f"/inbox/{group['ids'][0]}")["filename"].rpartition("/")[2][0]
        page.keyboard.type(f"kind {kind}\n")
    visitor.click("Learn 8")
    visitor.sees_version(1)
    assert kinds_by_class(api) == {("kind 0", "shot"): [0] * 4, ("kind 3", "shot"): [3] * 4}

    fill(api, {0: 3})
    visitor.click("Look for new photos")
    visitor.sees_heading("Probably “kind 0”")
    visitor.click("Empty the inbox")
    visitor.confirm("Erase")
    visitor.sees("The inbox is empty")
    assert api.read("/inbox")["total"] == 0
