"""The region, the backbone and webhooks, and cancelling a job."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import photos
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import free_port


def test_a_region_is_drawn_on_a_photo_compared_used_and_removed(visitor, api, taught):
    page = visitor.page
    visitor.open("classify")
    visitor.choose(photos(0, [5]))
    visitor.click("Draw a region")
    expect(page.locator(".drawable img")).to_be_visible()
    box = page.locator(".drawable img").bounding_box()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.8 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] - 30, box["y"] + 0.2 * box["height"], steps=2)
    page.mouse.up()
    visitor.confirm("Compare accuracy")
    visitor.sees("Dry run: nothing was changed")
    assert api.read(api.itself)["region"] is None
    page.get_by_label("Right, %").fill("85")
    visitor.confirm("Use this region")
    visitor.sees("Answer of version 3")
    expect(page.locator(".stage .region.drawn")).to_be_visible()
    assert api.read(api.itself)["region"] == pytest.approx([0, 0.2, 0.85, 0.8], abs=0.01)

    visitor.go("Settings")
    visitor.sees("0% to 85% across")
    visitor.click("Whole photo")
    visitor.confirm("Remove the region")
    visitor.sees("It looks at the whole photo")
    assert api.read(api.itself)["region"] is None


def test_an_earlier_backbone_is_pointed_out_compared_and_changed(visitor, new_project):
    page, api = visitor.page, new_project(backbone="vit_small_patch14_dinov2.lvd142m")
    api.teach_kinds(0, 1, tests=1)
    visitor.project = api.project
    visitor.open("accuracy")
    visitor.sees("“Default” tells colours apart")
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_label("Other backbone")).to_have_value("default")
    page.get_by_label("Other backbone").select_option("light")
    visitor.click("Compare")
    expect(page.locator(".report")).to_contain_text("measured on 2 test photos; now ")
    assert api.read(api.itself)["preset"] is None
    visitor.click("Change")
    visitor.confirm("Change")
    visitor.sees("Version 3 is active")
    expect(page.get_by_text("tells colours apart")).to_have_count(0)
    assert api.read(api.itself)["preset"] == "light"


def test_a_webhook_is_set_and_removed(visitor, api):
    page, url = visitor.page, f"http://127.0.0.1:{free_port()}/hook"
    visitor.open("settings")
    visitor.click("New webhook")
    page.get_by_label("Address").fill(url)
    page.get_by_label("A job ends").uncheck()
    visitor.confirm("Create")
    assert page.get_by_label("Secret that signs").input_value().startswith("whsec_")
    [webhook] = api.items("/webhooks")
    assert (webhook["url"], set(webhook["events"])) == (url, {"version.activated", "drift.detected"})
    page.keyboard.press("Escape")
    visitor.click(f"Remove {url}")
    visitor.confirm("Remove")
    visitor.sees("None set")
    assert api.items("/webhooks") == []


def test_a_job_is_cancelled_and_its_photos_are_kept(visitor, api):
    """It waits behind a long job, which is cancelled too once it has done its duty."""
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Bars")
    visitor.choose(photos(1, [0]))
    archive = zipped({f"Disc/{index}.jpg": data for index, data in enumerate(drawings(0, 900))})
    long_job = api.post("/sessions", files={"archive": ("long.zip", archive)}).json()
    visitor.click("Teach")
    card = page.get_by_role("article", name="Teach “Bars”")
    card.get_by_role("button", name="Cancel job").click()
    api.post(api.root(f"/v1/jobs/{long_job['id']}/cancel"))
    expect(card.get_by_role("status")).to_have_text("Cancelled")
    bars = api.classes()["Bars"]
    assert bars["status"] == "inactive"
    assert api.get(f"/images/{bars['cover_image_id']}/content").content == drawing(1, 0)
