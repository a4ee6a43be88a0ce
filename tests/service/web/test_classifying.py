"""Answers, and what becomes of their corrections."""

from playwright.sync_api import expect

from tests.support.api import ok
from tests.support.browsing import delayed, photos
from tests.support.pictures import drawing


def counts(api):
    return {name: each["images"] for name, each in api.classes().items()}


def test_a_renamed_class_is_shown_and_ticked_under_its_new_name(visitor, api, taught):
    page = visitor.page
    visitor.open("classify")
    visitor.choose(photos(0, [5]))
    visitor.sees_heading("Nearest taught photos")
    visitor.go("Teach")
    page.get_by_label("Class name").fill("disc")
    visitor.open("classes", taught["Disc"])
    visitor.click("Rename")
    page.get_by_label("Name", exact=True).fill("Sun")
    visitor.confirm("Rename")
    visitor.sees_heading("Sun")
    visitor.go("Teach")
    expect(page.get_by_label("Class name")).to_have_value("Sun")
    visitor.go("Classify")
    visitor.sees_heading("Sun")
    expect(page.locator("main")).not_to_contain_text("Disc")
    visitor.click("It is Sun")
    visitor.sees("Added as a photo of “Sun”")
    assert counts(api) == {"Sun": 4, "Bars": 3}


def test_a_wrong_tick_is_undone_or_moved(visitor, api, taught):
    visitor.open("classify")
    visitor.choose(photos(0, [5]))
    visitor.page.get_by_label("Another or a new class").fill("Dsic")
    visitor.click("Add")
    visitor.click("Undo")
    visitor.sees("Undone")
    assert counts(api) == {"Disc": 3, "Bars": 3}

    visitor.click("It is Bars")
    visitor.sees("Added as a photo of “Bars”")
    visitor.click("It is Disc")
    visitor.sees("It is stored as a photo of “Bars”. Make it a photo of “Disc”?")
    visitor.click("Move it")
    visitor.sees("Moved as a photo of “Disc”")
    assert counts(api) == {"Disc": 4, "Bars": 3}
    visitor.expect_refusals(409)


def test_corrections_cover_no_answer_and_stay_in_their_project(visitor, api, taught, new_project):
    page, other = visitor.page, new_project()
    visitor.open("classify")
    visitor.choose(photos(0, [5]) + photos(1, [5]))
    with delayed(page, "**/v1/jobs/*"):
        visitor.click("It is Disc")
        visitor.click("1-5.jpg: Bars")
        visitor.click("It is Bars")
        expect(page.locator(".strip .dot.busy")).to_have_count(2)
        expect(page.locator("#tray .job")).to_have_count(0)
        visitor.switch_to(other.project)
    api.ended(api.items("/jobs")[0])
    visitor.sees_heading("Nothing to recognise yet")
    expect(page.locator(".served")).to_have_text("Nothing taught yet")
    expect(page.locator(".job, .strip, .picture")).to_have_count(0)
    visitor.switch_to(api.project)
    visitor.sees("Added as a photo of “Bars”")
    visitor.sees_version(4)


def test_a_correction_that_is_held_back_says_so_and_can_be_activated(visitor, api, taught):
    for kind, name in enumerate(taught):
        api.run("POST", f"/classes/{taught[name]}/images", files={"test_images": drawing(kind, 9)})
    ok(api.patch(api.itself, json={"max_accuracy_loss": 0}))
    visitor.open("classify")
    visitor.choose([{**photos(0, [9])[0], "buffer": drawing(0, 9) + b"other bytes"}])
    visitor.click("None of these")
    visitor.sees("held back by the loss limit")
    visitor.sees_version(4)
    visitor.click("Activate")
    visitor.sees("Added as a negative example")
    visitor.sees_heading("Unknown")
    assert api.read(api.itself)["active_version"] == 5


def test_an_answer_has_its_details_and_similarities_that_differ(visitor, api, taught):
    page = visitor.page
    ok(api.patch(f"/classes/{taught['Disc']}", json={"group": "Round", "metadata": {"sku": "<b>4711"}}))
    ok(api.patch(api.itself, json={"capture": "all"}))
    visitor.open("classify")
    visitor.choose(photos(0, [0]))
    expect(page.locator(".verdict dt")).to_have_text(["Group", "sku"])
    expect(page.locator(".verdict dd")).to_contain_text(["Round", "<b>4711"])

    def similarities():
        expect(page.locator(".nearest li")).to_have_count(5)
        return [float(text.split()[1]) for text in page.locator(".nearest .hint").all_inner_texts()]

    own = similarities()
    assert own[0] - own[-1] > 0.1
    visitor.choose(photos(4, [0]))
    visitor.sees_heading("Unknown")
    assert similarities()[0] < 0.9
    assert api.read("/inbox")["total"] == 0
