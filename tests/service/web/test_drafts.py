"""What is handed to Teach ends up where the user meant it to."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browsing import delayed, photos
from tests.support.client_commands import write_photos
from tests.support.pictures import drawing, drawings, zipped


def counts(api):
    return {name: each["images"] for name, each in api.classes().items()}


def test_on_a_phone_the_progress_the_result_and_its_warnings_are_in_view(visitor):
    page = visitor.page
    page.set_viewport_size({"width": 360, "height": 640})
    visitor.open("teach")
    page.get_by_label("Class name").fill("Disc")
    visitor.choose(photos(0, [0, 0, *range(1, 9)]))
    with delayed(page, "**/v1/jobs/*"):
        visitor.click("Teach")
        expect(page.get_by_label("Class name")).to_have_value("")
        expect(page.get_by_role("progressbar")).to_be_in_viewport(ratio=1)
    for text in ["Version 1 is active", "is the same photo as"]:
        expect(page.get_by_text(text)).to_be_in_viewport(ratio=0.99)
        page.get_by_text(text).click(trial=True)


@pytest.mark.parametrize("as_folders", [False, True])
def test_a_dry_run_pictures_the_odd_one_among_namesakes_and_leaves_it_out(
    visitor, api, taught, tmp_path, as_folders
):
    page = visitor.page
    files = [*drawings(3, 24), drawing(0, 7)]
    visitor.open("teach")
    if as_folders:
        write_photos(tmp_path / "shop/Cross", 4, range(3))
        odd = write_photos(tmp_path / "shop/Dots", 3, range(25))[-1]
        odd.write_bytes(files[-1])
        shutil.move(tmp_path / "shop/Cross/4-0.jpg", tmp_path / "shop/Cross" / odd.name)
        visitor.drop(tmp_path / "shop")
        name = f"shop/Dots/{odd.name}"
    else:
        page.get_by_label("Class name").fill("Dots")
        visitor.choose([{"name": "image.jpg", "mimeType": "image/jpeg", "buffer": data} for data in files])
        visitor.click("Show more photos")
        expect(visitor.button("Remove image.jpg")).to_have_count(25)
        name = "image.jpg"
    visitor.click("Dry run")
    finding = page.locator(".findings li").filter(has=visitor.button(f"Leave out {name}"))
    red, _, blue, _ = finding.get_by_role("img").evaluate(
        """image => {
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(image, 112, 112, 1, 1, 0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data];
        }"""
    )
    assert red > 200 > 40 > blue  # the middle of the red disc
    visitor.click(f"Leave out {name}")
    visitor.click("Teach")
    visitor.sees_version(3)
    assert counts(api)["Dots"] == 24
    assert files[-1] not in [
        api.get(f"/images/{each['id']}/content").content for each in api.items("/images")
    ]


def test_folders_dropped_one_after_another_are_classes(visitor, api, tmp_path):
    for kind, name in enumerate(["Kiwi", "Lime", "Plum"]):
        write_photos(tmp_path / name, kind)
    visitor.open("teach")
    visitor.drop(tmp_path / "Kiwi")
    visitor.sees("2 photos")
    for name in ["Lime", "Plum", "Lime"]:
        visitor.drop(tmp_path / name)
        expect(visitor.button(f"Remove {name}")).to_be_visible()
    visitor.click("Teach")
    visitor.sees("3 classes found")
    expect(visitor.page.locator(".found li")).to_have_text(
        [f"{name}New2 photos" for name in ["Kiwi", "Lime", "Plum"]]
    )
    assert counts(api) == {"Kiwi": 2, "Lime": 2, "Plum": 2}

    visitor.page.get_by_role("radio", name="One class").check()
    visitor.page.get_by_label("Class name").fill("Cross")
    visitor.choose(photos(4, [0]))
    visitor.drop(tmp_path / "Lime")
    visitor.sees_heading("Is “Lime” the same class?")
    visitor.confirm("Cancel")
    visitor.sees("1 photo")


def test_class_folders_do_not_become_negatives(visitor, api, taught, tmp_path):
    for kind, name in [(2, "Kiwi"), (3, "Lime")]:
        write_photos(tmp_path / name, kind)
    visitor.open("teach", "negatives")
    visitor.choose(photos(4, [0]))
    visitor.click("Teach")
    visitor.sees_version(3)
    visitor.go("Classes")
    visitor.go("Teach")
    expect(visitor.page.get_by_role("radio", name="One class")).to_be_checked()
    visitor.page.get_by_role("radio", name="None of these").check()
    visitor.drop(tmp_path / "Kiwi", tmp_path / "Lime")
    visitor.confirm("Classes")
    visitor.click("Teach")
    visitor.sees_version(4)
    assert counts(api) == {"Disc": 3, "Bars": 3, "Kiwi": 2, "Lime": 2}
    assert len(api.items("/images", role="negative")) == 1


def test_photos_are_added_to_a_class_that_is_still_learning(visitor, api):
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Disc")
    visitor.choose(photos(0, [0]))
    with delayed(page, "**/v1/projects/" + api.project):  # so the page has not heard of the class yet
        visitor.click("Teach")
        expect(page.get_by_label("Class name")).to_have_value("")
        page.get_by_label("Class name").fill("disc")
        visitor.choose(photos(0, [1]))
        visitor.click("Teach")
        expect(page.get_by_label("Class name")).to_have_value("")
    visitor.sees("Version 2 is active")
    assert counts(api) == {"Disc": 2}
    visitor.errors = [error for error in visitor.errors if "status of 409" not in error]


def test_a_label_file_and_a_tar_archive_go_to_the_reader(visitor, api, tmp_path):
    names = {path.name: f"kind {kind}" for kind in (0, 1) for path in write_photos(tmp_path / "photos", kind)}
    rows = ["file,label", *(f"{file},{label}" for file, label in names.items())]
    (tmp_path / "photos/labels.csv").write_text("\n".join(rows))
    write_photos(tmp_path / "more/Cross", 4)
    visitor.open("teach")
    visitor.drop(tmp_path / "photos")
    visitor.click("Teach")
    visitor.sees_version(1)
    visitor.drop(shutil.make_archive(tmp_path / "more", "gztar", tmp_path / "more"))
    visitor.sees("more.tar.gz")
    visitor.click("Teach")
    visitor.sees_version(2)
    assert counts(api) == {"kind 0": 2, "kind 1": 2, "Cross": 2}


def test_the_page_asks_what_the_reader_cannot_know_and_asks_once(visitor, api, tmp_path):
    page = visitor.page
    folders = ["Fruit/AAAA", "Fruit/Lime", "Dairy/Milk"]
    archive = zipped({f"{folder}/{kind}.jpg": drawing(kind, 0) for kind, folder in enumerate(folders)})
    (tmp_path / "shop.zip").write_bytes(archive.replace(b"AAAA", "사과".encode("cp949")))
    visitor.open("teach")
    visitor.drop(tmp_path / "shop.zip")
    visitor.click("Dry run")
    page.get_by_label("Encoding of its names").select_option(label="Korean")
    visitor.click("Send again")
    visitor.click("The innermost folders")
    visitor.sees("Dry run: nothing was changed")
    visitor.click("Teach")
    visitor.sees_version(1)
    groups = {name: each["group"] for name, each in api.classes().items()}
    assert groups == {"사과": "Fruit", "Lime": "Fruit", "Milk": "Dairy"}
    visitor.expect_refusals(422)


def test_the_welcome_stays_until_its_three_steps_are_done(visitor, api):
    for kind, title in enumerate(["Now teach a second class", "Now try it on a new photo"]):
        api.teach(f"kind {kind}", drawings(kind, 1))
        visitor.open("teach")
        visitor.page.reload()
        visitor.sees_heading(title)
    visitor.page.get_by_role("link", name="Classify a new photo").click()
    visitor.choose(photos(0, [0]))
    visitor.sees_heading("kind 0")
    visitor.go("Teach")
    expect(visitor.page.locator(".welcome")).to_have_count(0)
