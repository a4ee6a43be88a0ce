import csv
import io
import json
import re
from functools import partial
from pathlib import PureWindowsPath
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmie_client import Client
from gmie_client.cli.predict import BATCH_SIZE
from gmie_client.cli.sorting import folder_for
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


def test_redirected_output_keeps_a_long_path_on_one_line(predict, tmp_path):
    [photo] = write_photos(tmp_path / ("a long folder name " * 9).strip(), 1, [0])
    assert [line for line in predict(photo).stdout.splitlines() if str(photo) in line and "[/test]" in line]


def test_csv_has_a_row_for_each_photo_and_no_formula(predict, server, project, tmp_path):
    with Client(server.url, project=project) as client:
        client.rename_class(client.classes()[1].id, '=1+"곽",')
    write_photos(tmp_path / "@in", 1, [0])
    (tmp_path / "@in/broken.jpg").write_text("no image")
    result = predict("@in", "--csv", "--top-k", 2)
    good, broken = csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig")))
    assert (good["filename"], good["label"], good["top_2"]) == ("'@in/1-0.jpg", '\'=1+"곽",', "[red]")
    assert (good["status"], broken["status"], broken["label"], broken["top_2"]) == (
        "known",
        "unreadable",
        "",
        "",
    )
    assert result.exit_code == 1


def test_sorting_copies_overwrites_nothing_and_can_be_repeated(predict, tmp_path):
    [first], [second] = write_photos(tmp_path / "a", 1, [0]), write_photos(tmp_path / "b", 1, [1])
    second = second.rename(second.with_name(first.name))
    for _ in range(2):
        assert "2 photos" in predict(".", "--sort-into", "sorted").stdout
        copies = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.glob("sorted/*/*")}
        assert copies == {
            "sorted/[%2Ftest]/1-0.jpg": first.read_bytes(),
            "sorted/[%2Ftest]/1-0 (2).jpg": second.read_bytes(),
        }


def test_an_answer_under_the_least_confidence_gets_no_label(predict, tmp_path):
    [photo] = write_photos(tmp_path, 1, [0])
    confidence = json.loads(predict(photo, "--json").stdout)["results"][0]["confidence"]
    assert "unsure" not in predict(photo, "--min-confidence", confidence).stdout
    assert "1 unsure" in predict(photo, "--min-confidence", (confidence + 1) / 2, "--sort-into", "out").stdout
    assert (tmp_path / "out/_unsure" / photo.name).exists()


@given(
    st.text(st.sampled_from("./\\%_ 2FconNUL1곽:"), min_size=1, max_size=8)
    | st.sampled_from(["..", "con", "LPT1.x", "_unknown"])
)
def test_any_class_name_gives_one_harmless_folder_of_its_own(name):
    folder = folder_for(name)
    assert unquote(folder) == name
    assert PureWindowsPath(folder).parts == (folder,)
    assert not folder.startswith((".", "_"))
    assert not re.match(r"(con|nul|lpt\d)(\.|$)", folder, re.IGNORECASE)


def test_long_class_names_fit_a_file_system_and_stay_apart():
    folders = {folder_for("곽" * 199 + end) for end in "ab"}
    assert len(folders) == 2
    assert all(len(folder.encode()) <= 255 for folder in folders)
