"""From a figure to the photos behind it, and the ways to mend them."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.api import ok
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import eventually

NAMES = ["Disc", "Bars", "Wedge"]


@pytest.fixture
def misfiled(api):
    """The ids of three classes with test photos. One of Disc's shows bars."""
    files = {
        f"{split}/{name}/{name}-{index}.jpg": drawing(kind, index)
        for kind, name in enumerate(NAMES)
        for split, indexes in [("train", range(3)), ("test", [8, 9])]
        for index in indexes
    }
    ok(api.send_archive(zipped(files | {"test/Disc/odd.jpg": drawing(1, 20)})))
    return {name: each["id"] for name, each in api.classes().items()}


def test_a_cell_opens_its_photos_and_a_suspect_is_moved(visitor, api, misfiled):
    page, dialog = visitor.page, visitor.page.get_by_role("dialog")
    visitor.open("accuracy")
    [row] = api.items("/accuracy")
    expect(page.locator(".figures strong").first).to_have_text(f"{row['served_accuracy']:.1%}")
    visitor.click("Disc called Disc: 2 of 3")
    expect(dialog.locator(".tile")).to_have_count(2)
    dialog.get_by_role("button", name="Disc-8.jpg").click()
    visitor.sees("Version 1 says “Disc”")
    page.keyboard.press("ArrowRight")
    visitor.sees_heading("test/Disc/Disc-9.jpg")
    visitor.click("Previous photo")
    visitor.sees("1 of 2")
    page.keyboard.press("Escape")
    visitor.click("Disc called Bars: 1 of 3")
    expect(dialog.locator(".tile")).to_have_count(1)
    visitor.click("test/Disc/odd.jpg")
    visitor.sees("Version 1 says “Bars”")
    visitor.sees("Differs")

    visitor.open("classes")
    page.get_by_role("link", name="Disc").filter(has_text="1 suspect").click()
    page.get_by_role("button", name="odd.jpg").filter(has_text="Suspect").click()
    visitor.sees("Suspect: looks like “Bars”")
    visitor.confirm("Move")
    expect(page.get_by_role("combobox", name="Class")).to_have_value("Bars")
    visitor.confirm("Move")
    visitor.sees_version(2)
    assert api.classes()["Bars"]["test_images"] == 3


def test_several_photos_are_moved_or_deleted_as_one_version(visitor, api, taught):
    page = visitor.page
    visitor.open("classes", taught["Disc"])
    page.get_by_label("Select image-1").check()
    page.get_by_label("Select image-3").click(modifiers=["Shift"])
    page.get_by_role("toolbar").get_by_role("button", name="Delete").click()
    visitor.sees("No taught photo of “Disc” will be left")
    visitor.confirm("Cancel")
    page.get_by_label("Select image-3").uncheck()
    page.get_by_role("toolbar").get_by_role("button", name="Move").click()
    page.get_by_role("combobox", name="Class").fill("Bars")
    expect(page.get_by_role("dialog").locator(".notice")).to_have_count(0)
    visitor.confirm("Move")
    visitor.sees_version(3)

    visitor.open("classes", taught["Bars"])
    visitor.sees("5 photos")
    visitor.click("Select all")
    page.get_by_label("Select image-3").uncheck()
    page.get_by_role("toolbar").get_by_role("button", name="Delete").click()
    visitor.confirm("Delete")
    visitor.sees_version(4)
    assert {name: each["images"] for name, each in api.classes().items()} == {"Disc": 1, "Bars": 1}


def test_versions_name_what_is_gone_and_a_rollback_marks_it(visitor, api, misfiled):
    page = visitor.page
    api.run("DELETE", f"/classes/{misfiled['Bars']}")
    api.run("POST", f"/classes/{misfiled['Wedge']}/merge", json={"into": misfiled["Disc"]})
    visitor.open("versions")
    expect(page.get_by_role("listitem", name="Version 2")).to_contain_text("Bars")
    for name in ("Merge", "Wedge", "Disc"):
        expect(page.get_by_role("listitem", name="Version 3")).to_contain_text(name)
    first = page.get_by_role("listitem", name="Version 1")
    expect(first).to_contain_text("Changed since")
    first.get_by_role("button", name="Roll back").click()
    visitor.confirm("Roll back")
    visitor.sees_version(1)

    visitor.go("Accuracy")
    visitor.sees("It now answers with 1 class")
    expect(page.get_by_role("rowheader", name="Bars (gone)")).to_be_visible()
    expect(page.get_by_role("region", name="Commonest mix-ups")).to_contain_text("Bars (gone)")
    expect(page.get_by_role("link", name="Bars")).to_have_count(0)


def test_details_are_edited_and_the_data_set_is_downloaded(visitor, api, taught):
    page = visitor.page
    visitor.open("classes", taught["Disc"])
    visitor.click("Details")
    page.get_by_label("Group").fill("Round")
    page.get_by_label("Metadata").fill("sku 4711")
    visitor.confirm("Save")
    visitor.sees("Write the metadata as a JSON object")
    page.get_by_label("Metadata").fill('{"sku": 4711}')
    ok(api.patch(f"/classes/{taught['Disc']}", json={"description": "set elsewhere"}))
    visitor.confirm("Save")
    expect(page.locator(".details dd")).to_have_text(["set elsewhere", "Round", "4711"])
    assert api.classes()["Disc"]["metadata"] == {"sku": 4711}

    visitor.go("Classes")
    page.get_by_label("Find a class").fill("roun")
    expect(page.locator(".tile strong")).to_have_text(["Disc"])
    with zipfile.ZipFile(visitor.download(visitor.button("Download the data set"))) as archive:
        assert {archive.read(name) for name in archive.namelist()} >= {*drawings(0, 3), *drawings(1, 3)}


def test_use_in_the_field_is_shown_with_the_accuracy(visitor, api, taught):
    api.predict(drawings(0, 3) + drawings(4, 1))
    summary = eventually(
        lambda: (now := api.read("/field")["summary"])["predictions"] == 4 and now, every=0.3
    )
    visitor.open("accuracy")
    field = visitor.page.get_by_role("region", name="In the field")
    expect(field.locator(".figures strong")).to_contain_text(
        ["\N{EN DASH}", "4", f"{summary['unknown_rate']:.1%}"]
    )
    expect(field).to_contain_text("Turn on capture")

    def with_drift(route):
        reply = route.fetch().json()
        reply["drift"] |= {"detected": True, "since": "2027-01-04T09:30:00Z"}
        route.fulfill(json=reply)

    visitor.page.route("**/field", with_drift)  # Real drift takes hundreds of photos, and has its own tests.
    visitor.page.reload()
    visitor.sees("look different from before")
    visitor.page.get_by_role("link", name="Open the inbox").click()
    visitor.sees_heading("Inbox")
