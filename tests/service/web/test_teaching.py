"""The main job, and every way to hand over photos."""

import shutil

from playwright.sync_api import expect

from tests.support.browsing import photos
from tests.support.client_commands import write_photos

MARKUP = "<img src=x onerror=alert(1)><b>"


def counts(client):
    return {each.name: (each.images, each.test_images) for each in client.classes()}


def test_it_teaches_classifies_corrects_reads_the_history_and_rolls_back(visitor, client):
    page = visitor.page
    visitor.open()
    visitor.sees_heading("Start by teaching your first class")
    for kind, name in enumerate([MARKUP, "곽 [test] =1+1"]):
        page.get_by_label("Class name").fill(name)
        visitor.choose(photos(kind, range(3)))
        visitor.choose(photos(kind, [9]), "Add test photos")
        visitor.click("Teach")
        visitor.sees(f"Version {kind + 1} is active")
    assert counts(client) == {MARKUP: (3, 1), "곽 [test] =1+1": (3, 1)}

    visitor.go("Classify")
    visitor.choose(photos(0, [5]) + photos(3, [0]))
    visitor.sees_heading(MARKUP)
    expect(page.get_by_role("img", name="Heat map")).to_be_visible()
    expect(page.locator(".nearest img").first).to_be_visible()
    visitor.click(f"It is {MARKUP}")
    visitor.sees("Answer of version 3")
    assert counts(client)[MARKUP] == (4, 1)

    page.get_by_role("button", name="3-0.jpg").click()
    page.get_by_label("Another or a new class").fill("Dots")
    page.keyboard.press("Enter")
    visitor.sees_heading("Dots")

    visitor.go("Accuracy")
    visitor.sees("This is an estimate")
    datasets = page.evaluate("Chart.getChart(document.querySelector('.chart canvas')).data.datasets")
    lines = {
        "dashed" if "borderDash" in line else "solid": {point["x"]: point["y"] for point in line["data"]}
        for line in datasets
        if "pointBackgroundColor" in line
    }
    first, second, third, fourth = (row.served_accuracy for row in client.history().items)
    assert lines == {
        "solid": {1: first, 2: second, 3: third, 4: None},
        "dashed": {1: None, 2: None, 3: None, 4: fourth},
    }
    page.get_by_role("radio", name="Measured").check()
    visitor.sees("Not scored, for lack of test photos: 1 class")
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    assert len(visitor.download(visitor.button("CSV").first).read_text().splitlines()) == 5

    visitor.go("Graph")
    page.locator(".graph").get_by_role("button", name="Dots").click()
    visitor.sees_heading("Dots")

    visitor.go("Versions")
    page.get_by_role("listitem", name="Version 2").get_by_role("button", name="Roll back").click()
    visitor.confirm("Roll back")
    visitor.sees_version(2)
    assert client.get_project().active_version == 2

    visitor.go("Classes")
    page.get_by_role("link", name="Dots").filter(has_text="Not in use").click()
    visitor.click("Restore")
    visitor.sees_version(5)
    assert {each.status for each in client.classes()} == {"active"}


def test_dropped_folders_and_a_zip_are_taught(visitor, client, tmp_path):
    write_photos(tmp_path / "Crème", 0)
    (tmp_path / "Crème/notes.txt").write_text("no photo")
    for kind, name in [(1, "곽"), (2, "b")]:
        write_photos(tmp_path / "shop/train" / name, kind)
        write_photos(tmp_path / "shop/test" / name, kind, [5])
    (tmp_path / "shop/.DS_Store").write_text("junk")
    write_photos(tmp_path / "more/c", 3)
    write_photos(tmp_path / "picked/d", 4)

    visitor.open("teach")
    visitor.drop(tmp_path / "Crème")
    expect(visitor.page.get_by_label("Class name")).to_have_value("Crème")
    visitor.sees("Left out, as not a photo: “Crème/notes.txt”")
    visitor.click("Teach")
    visitor.sees_version(1)

    visitor.drop(tmp_path / "shop")
    visitor.sees("6 files")
    visitor.click("Teach")
    visitor.sees_version(2)

    visitor.drop(shutil.make_archive(tmp_path / "more", "zip", tmp_path / "more"))
    visitor.sees("more.zip")
    visitor.click("Teach")
    visitor.sees_version(3)

    visitor.choose(tmp_path / "picked", "Choose a folder")
    visitor.sees("2 files")
    visitor.click("Teach")
    visitor.sees_version(4)
    assert counts(client) == {"Crème": (2, 0), "곽": (2, 1), "b": (2, 1), "c": (2, 0), "d": (2, 0)}


def test_the_webcam_teaches_and_classifies_and_is_switched_off(visitor, client):
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Test card")
    visitor.click("Use the camera")
    expect(visitor.button("Take photo")).to_be_focused()
    page.keyboard.press("Space")
    visitor.sees("1 taken")
    track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
    page.keyboard.press("Escape")
    expect(visitor.button("Use the camera")).to_be_focused()
    page.wait_for_function("track => track.readyState === 'ended'", arg=track)
    visitor.click("Teach")
    visitor.sees_version(1)

    client.change_project(strictness=0)
    visitor.go("Classify")
    visitor.click("Use the camera")
    expect(page.locator(".caption")).to_contain_text("Test card")
    visitor.click("Take photo")
    visitor.sees_heading("Test card")


def test_a_dry_run_shows_the_odd_photo_and_keeps_the_draft(visitor, client, taught):
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Dots")
    visitor.choose(photos(3, range(4)) + photos(0, [7]))
    visitor.click("Dry run")
    visitor.sees("Dry run: nothing was changed")
    expect(page.locator(".findings").get_by_role("img", name="0-7.jpg")).to_be_visible()
    assert "Dots" not in counts(client)

    visitor.click("Remove 0-7.jpg")
    visitor.click("Teach")
    visitor.sees_version(3)
    assert counts(client)["Dots"] == (4, 0)


def test_an_unreadable_photo_is_named_and_the_others_are_not_lost(visitor, taught):
    broken = {"name": "broken.jpg", "mimeType": "image/jpeg", "buffer": b"no image"}
    visitor.open("teach", taught["Disc"])
    visitor.sees("“Disc” exists")
    visitor.choose([broken, *photos(0, [5])])
    visitor.click("Teach")
    expect(visitor.page.get_by_role("alert")).to_contain_text("broken.jpg")
    visitor.sees("2 photos")

    visitor.go("Classify")
    visitor.choose([broken, *photos(0, [1])])
    expect(visitor.page.locator(".answer")).to_contain_text("'broken.jpg' cannot be used")
    expect(visitor.button("0-1.jpg: Disc")).to_be_visible()
    visitor.expect_refusals(422)


def test_a_class_is_taught_by_keyboard_alone(visitor, client):
    page = visitor.page
    visitor.open("teach")
    expect(page.get_by_role("heading", name="Teach", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("radio", name="Many classes")).to_be_focused()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Tab")
    page.keyboard.type("Disc")
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files(photos(0, [0]))
    visitor.sees("1 photo")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    visitor.sees_version(1)
    assert counts(client) == {"Disc": (1, 0)}
