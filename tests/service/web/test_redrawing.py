"""A reply that arrives in the middle of typing or clicking takes nothing away."""

from playwright.sync_api import expect

from tests.support.browsing import delayed, photos


def test_a_newer_answer_keeps_the_correction_that_is_being_typed(visitor, taught):
    page = visitor.page
    visitor.open("classify")
    visitor.choose(photos(0, [5]) + photos(3, [0]))
    visitor.sees_heading("Nearest taught photos")
    expect(visitor.button("3-0.jpg: …")).to_be_hidden()
    with delayed(page, "**/predict*"):
        visitor.click("It is Disc")
        visitor.sees("Added as a photo of “Disc”")
        page.get_by_role("button", name="3-0.jpg").click()
        visitor.sees("Answer of version 2")
        page.get_by_label("Another or a new class").press_sequentially("Do")
    visitor.sees("Answer of version 3")
    page.keyboard.type("ts")
    assert page.get_by_label("Another or a new class").input_value() == "Dots"
    page.keyboard.press("Enter")
    visitor.sees_heading("Dots")


def test_a_name_typed_for_one_photo_is_not_offered_for_the_next(visitor, taught):
    visitor.open("classify")
    visitor.choose(photos(0, [5]) + photos(1, [5]))
    visitor.page.get_by_label("Another or a new class").fill("Dots")
    visitor.click("1-5.jpg: Bars")
    visitor.sees_heading("Bars")
    assert visitor.page.get_by_label("Another or a new class").input_value() == ""


def test_a_photo_can_be_chosen_while_the_others_are_classified(visitor, taught):
    page = visitor.page
    visitor.open("classify")
    with delayed(page, "**/predict*"):
        visitor.choose(photos(0, [5]) + photos(1, [5]))
        expect(page.locator(".strip img")).to_have_count(2)
        visitor.button("1-5.jpg: …").hover()
        page.mouse.down()
    expect(visitor.button("1-5.jpg: Bars")).to_be_visible()
    page.mouse.up()
    visitor.sees_heading("Bars")


def test_a_click_on_a_view_survives_the_end_of_a_job(visitor):
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Disc")
    visitor.choose(photos(0, [0]))
    with delayed(page, "**/v1/jobs/*"):
        visitor.click("Teach")
        page.get_by_role("link", name="Versions").hover()
        page.mouse.down()
    visitor.sees_version(1)
    page.mouse.up()
    visitor.sees_heading("Versions")


def test_the_next_name_can_be_typed_during_an_upload(visitor):
    page = visitor.page
    visitor.open("teach")
    page.get_by_label("Class name").fill("Disc")
    visitor.choose(photos(0, [0]))
    with delayed(page, "**/classes"):
        visitor.click("Teach")
        page.get_by_label("Class name").fill("Ba")
    visitor.sees_version(1)
    page.keyboard.type("rs")
    assert page.get_by_label("Class name").input_value() == "Bars"


def test_a_click_survives_the_arrival_of_a_picture(visitor, taught):
    page = visitor.page
    with delayed(page, "**/thumbnail?size=1024"):
        with delayed(page, "**/thumbnail?size=256"):
            visitor.open("classes", taught["Disc"])
            visitor.button("image-1").hover()
            page.mouse.down()
        expect(visitor.button("image-1").locator("img")).to_be_visible()
        page.mouse.up()
        place = visitor.button("Original").bounding_box()
    expect(page.get_by_role("dialog").get_by_role("img", name="image-1")).to_be_visible()
    assert visitor.button("Original").bounding_box() == place
