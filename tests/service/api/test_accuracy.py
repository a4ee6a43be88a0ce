import csv
import io
from statistics import fmean

import pytest

from tests.support.api import Api, ok
from tests.support.pictures import drawing, drawings

TESTS = {
    "disc": drawings(0, 6, 100),
    "stripes": [*drawings(1, 3, 100), drawing(0, 200)],
    "twin": drawings(0, 4, 300),
}


@pytest.fixture(scope="module")
def api(server):
    """Versions 1 to 3 have test images for every class. The third class is a twin of the first."""
    api = Api.fresh(server)
    for name, shots in {"disc": drawings(0), "stripes": drawings(1), "twin": drawings(0, 5, 20)}.items():
        api.teach(name, shots, TESTS[name])
    api.teach("untested", drawings(2))
    return api


def share_right(api, version, names):
    return fmean(answer == name for name in names for answer in api.best(TESTS[name], version=version))


def test_every_holdout_figure_is_what_predict_gives(api):
    row = api.items("/accuracy")[2]
    base, new = share_right(api, 3, ["disc"]), share_right(api, 3, ["stripes", "twin"])
    change = share_right(api, 3, ["disc", "stripes"]) - share_right(api, 2, ["disc", "stripes"])
    assert change < 0
    assert row["accuracy"] == pytest.approx(share_right(api, 3, TESTS))
    assert (row["base_accuracy"], row["new_accuracy"], row["old_class_change"]) == pytest.approx(
        (base, new, change)
    )
    assert row["harmonic_mean"] == pytest.approx(2 * base * new / (base + new))
    assert row["interval"][0] < row["accuracy"] < row["interval"][1]


def test_the_confusion_matrix_counts_what_predict_gives(api):
    confusion = api.read("/versions/3/confusion")
    assert [each["name"] for each in confusion["classes"]] == list(TESTS)
    expected = [[api.best(photos, version=3).count(name) for name in TESTS] for photos in TESTS.values()]
    assert confusion["matrix"] == expected
    assert confusion["classes"][1]["recall"] == 0.75
    assert confusion["classes"][2]["precision"] == expected[2][2] / sum(row[2] for row in expected)


def test_a_class_without_test_images_makes_the_row_an_estimate(api):
    assert [row["evaluation"] for row in api.items("/accuracy")] == ["holdout"] * 3 + ["cross_validation"]
    estimate, holdout = (
        api.items("/accuracy", evaluation=kind)[-1] for kind in ("cross_validation", "holdout")
    )
    assert (estimate["images"], estimate["classes_evaluated"]) == (20, 4)
    assert (holdout["images"], holdout["classes_evaluated"], holdout["classes"]) == (14, 3, 4)
    assert estimate["accuracy"] < 1, "the twins can only be told apart on the photos that were learned"


def test_the_summary_follows_the_active_ancestry_in_one_kind(api):
    def expected(kind, versions):
        rows = api.items("/accuracy", evaluation=kind)
        line = [rows[number - 1]["accuracy"] for number in versions]
        return {
            "evaluation": kind,
            "average": pytest.approx(fmean(line)),
            "retention": pytest.approx(line[-1] / line[0]),
        }

    assert api.read("/accuracy")["summary"] == expected("cross_validation", [2, 3, 4])
    ok(api.post("/versions/3/activate"))
    assert api.read("/accuracy")["summary"] == expected("holdout", [2, 3])
    ok(api.post("/versions/4/activate"))


def test_the_history_as_csv_holds_the_same_figures(api):
    reply = api.get("/accuracy", headers={"Accept": "text/csv"})
    assert reply.headers["content-type"].startswith("text/csv")
    rows, expected = list(csv.DictReader(io.StringIO(reply.text))), api.items("/accuracy")
    assert [row["version"] for row in rows] == ["1", "2", "3", "4"]
    assert rows[0]["accuracy"] == ""
    assert float(rows[2]["old_class_change"]) == expected[2]["old_class_change"]


@pytest.mark.parametrize("path", ["/accuracy", "/versions", "/classes", "/images", "/jobs"])
def test_pages_add_up_to_the_whole_list(api, path):
    page = api.read(path, limit=3)
    items = page["items"]
    assert len(items) == 3
    while page["next"]:
        page = api.read(path, limit=3, cursor=page["next"])
        items += page["items"]
    assert items == api.items(path)


def test_an_estimated_change_is_that_of_the_old_classes_shots(api):
    before, after = (
        api.read(f"/versions/{n}/confusion", evaluation="cross_validation")["matrix"] for n in (2, 3)
    )
    lost = sum(after[n][n] - before[n][n] for n in range(2))
    assert lost < 0
    assert api.items("/accuracy", evaluation="cross_validation")[2]["old_class_change"] == lost / 10
