"""Mending classes and photos, and the project's settings."""

import onnx
from playwright.sync_api import expect

from tests.support.browsing import photos
from tests.support.pictures import drawing, drawings


def test_photos_are_saved_moved_and_deleted_and_classes_renamed_merged_and_deleted(visitor, client, taught):
    page = visitor.page
    visitor.open("classes", taught["Disc"])
    visitor.click("image-1")
    assert visitor.download(visitor.button("Original")).read_bytes() == drawing(0, 0)
    visitor.confirm("Move")
    page.get_by_role("combobox", name="Class").fill("Nothing like it")
    visitor.confirm("Move")
    visitor.sees("There is no class called “Nothing like it”")
    page.get_by_role("combobox", name="Class").fill("bars")
    page.get_by_role("radio", name="Test photo").check()
    visitor.confirm("Move")
    expect(visitor.button("image-1")).to_be_hidden()
    assert [image.filename for image in client.images(taught["Bars"], "test")] == ["image-1"]

    visitor.click("image-2")
    visitor.confirm("Delete")
    visitor.confirm("Delete")
    expect(visitor.button("image-2")).to_be_hidden()

    visitor.click("Rename")
    page.keyboard.type("a/b")
    page.keyboard.press("Enter")
    visitor.sees_heading("a/b")
    expect(visitor.button("Rename")).to_be_focused()

    visitor.click("Merge")
    page.get_by_label("Into").fill("Bars")
    visitor.confirm("Merge")
    visitor.sees("4 photos · 1 test")

    visitor.click("Delete")
    visitor.sees("its 5 photos are erased for good")
    visitor.confirm("Delete")
    visitor.sees_heading("No classes yet")
    assert client.classes() == []
    for view, text in [("Accuracy", "at least two classes"), ("Graph", "No graph yet"), ("Versions", "v6")]:
        visitor.go(view)
        visitor.sees(text)


def test_negative_examples_are_added_from_both_views(visitor, client, taught):
    visitor.open("classify")
    visitor.choose(photos(0, [5]))
    visitor.click("None of these")
    visitor.sees("Answer of version 3")
    visitor.sees_heading("Unknown")
    visitor.page.get_by_role("link", name="View").click()
    visitor.page.get_by_role("link", name="Add photos").click()
    visitor.sees("Drop photos of what is no class")
    visitor.choose(photos(4, [0]))
    visitor.click("Teach")
    visitor.sees_version(4)
    assert [image.filename for image in client.images(role="negative")] == ["0-5.jpg", "4-0.jpg"]


def test_a_version_over_the_allowed_loss_is_held_back_until_it_is_activated(visitor, client, taught):
    page = visitor.page
    visitor.open("settings")
    page.get_by_label("Strictness").fill("0.25")
    page.get_by_label("Largest allowed loss").fill("2.5")
    visitor.click("Save")
    visitor.sees("The settings are saved")
    assert (client.get_project().strictness, client.get_project().max_accuracy_loss) == (0.25, 0.025)

    assert not client.teach("Twin", drawings(0, 8, start=10)).activated
    visitor.go("Versions")
    visitor.sees("Held back")
    visitor.click("Details of version 3")
    visitor.sees("Not activated: the loss of 'Disc' could not be checked")
    page.keyboard.press("Escape")
    visitor.click("Activate")
    visitor.confirm("Activate")
    visitor.sees_version(3)


def test_a_project_is_created_exported_and_deleted(visitor, client):
    page, name = visitor.page, f"{visitor.project}.2"
    visitor.open("teach")
    visitor.click("New project")
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    page.get_by_label("Backbone").select_option("fast")
    visitor.confirm("Create")
    expect(page.get_by_role("combobox", name="Project")).to_have_value(name)
    page.get_by_label("Class name").fill("Disc")
    visitor.choose(photos(0, [0]))
    visitor.click("Teach")
    visitor.sees_version(1)

    visitor.go("Versions")
    exported = onnx.load(visitor.download(visitor.button("Export version 1 as ONNX")))
    assert any("Disc" in entry.value for entry in exported.metadata_props)

    page.get_by_role("combobox", name="Project").select_option(visitor.project)
    visitor.sees_heading("No versions yet")
    page.get_by_role("combobox", name="Project").select_option(name)
    visitor.sees_version(1)
    visitor.go("Settings")
    visitor.click("Delete project")
    page.get_by_label("Type its name").fill(name)
    visitor.confirm("Delete")
    expect(page.get_by_role("combobox", name="Project")).to_have_value("default")
    assert name not in {project.name for project in client.projects()}
