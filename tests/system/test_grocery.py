"""A cut of `benchmarks/grocery.py`, on real photos of look-alike products."""

import pytest

from benchmarks.grocery import measure
from gmie_core.protocol.datasets import load_dataset
from tests.support.api import ok


def test_the_history_says_what_a_client_measures(api, real_data):
    accuracy, served = measure(
        api, load_dataset("folders", real_data / "grocery"), range(0, 81, 10), seed=0, send_tests=True
    )
    row = api.items("/accuracy")[-1]
    assert (row["evaluation"], row["classes"], row["copies"]) == ("holdout", 9, 0)
    assert (row["accuracy"], row["served_accuracy"]) == pytest.approx((accuracy, served))
    assert served > 0.8


def photos(real_data, name, count=5, split="train"):
    return {
        path.name: path.read_bytes()
        for path in sorted((real_data / "grocery" / split / name).iterdir())[:count]
    }


def test_a_job_names_a_mislabelled_shot_and_a_lookalike(api, real_data):
    for name in ("Kiwi", "Leek", "Pineapple", "Arla-Medium-Fat-Milk"):
        assert {each["kind"] for each in api.teach(name, photos(real_data, name))["findings"]} <= {
            "one_scene"
        }
    planted = photos(real_data, "Banana", 4) | {
        "oops.jpg": list(photos(real_data, "Pineapple", 6).values())[-1]
    }
    [finding] = [each for each in api.teach("Banana", planted)["findings"] if each["kind"] == "outlier"]
    assert "'oops.jpg'" in finding["message"]
    assert api.read(f"/images/{finding['image_id']}")["filename"] == "oops.jpg"

    warnings = api.teach("Arla-Standard-Milk", photos(real_data, "Arla-Standard-Milk"))["warnings"]
    assert any("easily confused with 'Arla-Medium-Fat-Milk'" in warning for warning in warnings)


def test_an_untaught_kind_of_image_is_unknown_until_strictness_is_zero(api, real_data):
    api.teach("Kiwi", photos(real_data, "Kiwi"))
    lorry = next((real_data / "cifar100/test/pickup_truck").iterdir()).read_bytes()
    kiwi, stranger = api.predict([*photos(real_data, "Kiwi", 1, "test").values(), lorry])
    assert (kiwi["label"], kiwi["unknown"]) == ("Kiwi", False)
    assert (stranger["label"], stranger["unknown"], stranger["top"][0]["label"]) == (None, True, "Kiwi")
    ok(api.patch(api.itself, json={"strictness": 0}))
    assert api.predict([lorry])[0]["label"] == "Kiwi"
