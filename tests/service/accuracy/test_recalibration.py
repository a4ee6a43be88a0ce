"""Versions that release 0.1.0 stored get the new rule for "unknown", whatever state they are in."""

import json
import shutil
import sqlite3
from contextlib import closing
from statistics import fmean

import pytest

from gmie_core.method import Calibration
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from tests.support.api import Api
from tests.support.local_service import LocalService

OWN = "project_id = (SELECT id FROM projects WHERE name = 'default')"


@pytest.fixture
def folder(real_data, tmp_path):
    return shutil.copytree(
        real_data / "release-0.1.0/gmie-data", tmp_path / "data", copy_function=shutil.copyfile
    )


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "gmie.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def calibrations(folder):
    rows = sql(folder, f"SELECT number, manifest FROM versions WHERE {OWN}")
    return {number: json.loads(manifest)["calibration"] for number, manifest in rows}


def test_no_old_threshold_is_left_with_pruned_or_damaged_weights_and_lost_images(folder):
    released = calibrations(folder)
    sql(folder, f"UPDATE versions SET blob_key = NULL WHERE number = 2 AND {OWN}")
    damaged = sql(folder, f"SELECT blob_key FROM versions WHERE number IN (1, 4) AND {OWN}")
    for (key,) in damaged + sql(folder, "SELECT blob_key FROM images LIMIT 3"):
        (folder / "blobs" / key).write_bytes(b"damaged")
    Registry.open(Settings(data_dir=folder)).migrate()
    now = calibrations(folder)
    assert (Calibration(**now[1]), now[2], now[4]) == (Calibration(), None, now[3])
    assert all(now[number] != released[number] for number in released)


def test_the_active_version_keeps_its_photos_refuses_others_and_says_what_it_serves(folder, real_data):
    key = json.loads((real_data / "release-0.1.0/expected.json").read_text())["key"]
    sql(folder, "DELETE FROM jobs WHERE status = 'queued'")
    with LocalService(folder) as service:
        api = Api(service, "default", key)
        names = {each["id"]: each["name"] for each in api.items("/classes") if each["status"] == "active"}
        tests = [each for each in api.items("/images", role="test") if each["class_id"] in names]
        answers = api.predict([api.get(f"/images/{each['id']}/content").content for each in tests])
        right = fmean(a["label"] == names[each["class_id"]] for a, each in zip(answers, tests, strict=True))
        [row] = [row for row in api.items("/accuracy", evaluation="holdout") if row["active"]]
        assert row["served_accuracy"] == pytest.approx(right)
        assert fmean(each["unknown"] for each in answers) < 0.2
        lorries = sorted((real_data / "cifar100/test/pickup_truck").iterdir())[:3]
        assert all(each["unknown"] for each in api.predict([path.read_bytes() for path in lorries]))
