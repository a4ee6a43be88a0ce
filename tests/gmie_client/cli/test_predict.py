import json
from functools import partial

import pytest

from gmie_client import Client
from gmie_client.cli.predict import BATCH_SIZE
from tests.support.client_commands import gmie, write_photos
from tests.support.pictures import drawings


@pytest.fixture
def predict(server, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(server.url, project=project) as client:
        client.teach("[red]", drawings(0, 2))
        client.teach("[/test]", drawings(1, 2))
    return partial(gmie, server, project, "predict")


def test_the_table_shows_names_as_typed_and_no_control_characters(predict, tmp_path):
    write_photos(tmp_path / "[b]\x1b[2J", 0, [0])
    write_photos(tmp_path / "b", 1, [0])
    result = predict(".")
    assert result.exit_code == 0
    rows = [line.split()[:2] for line in result.stdout.splitlines() if ".jpg" in line]
    assert rows == [["[b]\ufffd[2J/0-0.jpg", "[red]"], ["b/1-0.jpg", "[/test]"]]
    assert "Version 2: 2 photos." in result.stdout


def test_a_batch_of_unreadable_files_costs_only_their_own_rows(predict, tmp_path):
    for index in range(BATCH_SIZE):
        (tmp_path / f"-{index:02}.jpg").write_text("no image")
    (tmp_path / "film.mp4").write_text("a film")
    write_photos(tmp_path, 1, [0])
    result = predict(".", "--json", "--top-k", 1)
    *broken, good = json.loads(result.stdout)["results"]
    assert result.exit_code == 1
    assert [row["filename"] in row["error"] for row in broken] == [True] * BATCH_SIZE
    assert (good["filename"], good["label"], len(good["top"])) == ("1-0.jpg", "[/test]", 1)
    assert "film.mp4" in result.stderr


def test_an_earlier_version_can_be_asked_and_a_missing_one_is_an_error(predict, tmp_path):
    [photo] = write_photos(tmp_path, 1, [0])
    reply = json.loads(predict(photo, "--version", 1, "--json").stdout)
    assert (reply["version"], [each["label"] for each in reply["results"][0]["top"]]) == (1, ["[red]"])
    missing = predict(photo, "--version", 9, "--json")
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert "version 9" in missing.stderr


def test_an_untaught_project_says_to_teach_first(server, project, tmp_path):
    result = gmie(server, project, "predict", *write_photos(tmp_path, 0, [0]))
    assert result.exit_code == 1
    assert "gmie teach" in result.stderr
