"""The commands that stand in for curl."""

import json
import secrets
from functools import partial

import onnx
import pytest
from typer.testing import CliRunner

from gmie_client import Client
from gmie_client.cli.main import app
from tests.support.client_commands import gmie, write_photos
from tests.support.pictures import drawing
from tests.support.processes import eventually


@pytest.fixture
def run(server, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "photos/[b]", 0, range(3))
    write_photos(tmp_path / "photos/Leek", 1, range(3))
    return partial(gmie, server, project)


@pytest.fixture
def projects(server):
    return lambda *arguments: CliRunner().invoke(app, ["projects", *arguments], env={"GMIE_URL": server.url})


def items(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["items"]


def test_a_project_is_created_changed_and_listed(projects):
    name = f"p{secrets.token_hex(4)}"
    assert projects("create", name, "--region", "0.25, 0, 0.75, 1", "--strictness", "0").exit_code == 0
    assert projects("change", name, "--capture", "all").exit_code == 0
    [made] = [each for each in items(projects("--json")) if each["name"] == name]
    assert (made["region"], made["strictness"], made["capture"]) == ([0.25, 0, 0.75, 1], 0, "all")
    assert name in projects().stdout
    assert "already" in projects("create", name).stderr
    assert "not a region" in projects("create", "other", "--region", "0,0,640,480").stderr


def test_versions_are_listed_remade_rolled_back_and_exported(run, project, tmp_path):
    assert "gmie teach" in run("export").stderr
    run("teach", "photos")
    assert [line.split()[:3] for line in run("classes").stdout.splitlines()[2:]] == [
        ["Leek", "active", "3"],
        ["[b]", "active", "3"],
    ]
    assert "nothing was changed" in run("backbone", "fast", "--dry-run").stdout
    assert "Version 2 is active" in run("region", "0.1,0.1,0.9,0.9").stdout
    assert "Version 1 is active. It knows 2 classes" in run("activate", 1).stdout
    assert [each["active"] for each in items(run("versions", "--json"))] == [True, False]
    assert run("versions").stdout.splitlines()[2].split()[:2] == ["*", "1"]
    assert run("suspects").exit_code == 0

    assert run("export").exit_code == 0
    exported = {each.key: each.value for each in onnx.load(f"{project}-v1.onnx").metadata_props}
    assert sorted(json.loads(exported["labels"])) == ["Leek", "[b]"]
    assert "exists already" in run("export").stderr
    assert "version 9" in run("export", "--version", 9).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"photos", f"{project}-v1.onnx"}


def test_a_data_set_goes_out_and_into_another_project(run, server, projects, tmp_path):
    write_photos(tmp_path / "held-out/Leek", 1, [8])
    write_photos(tmp_path / "held-out/[b]", 0, [8])
    write_photos(tmp_path / "more/Leek", 1, [9])
    run("teach", "photos")
    run("teach", "held-out/Leek", "held-out/[b]", "--test")
    run("teach", "more", "--test")
    run("dataset", "all.zip")
    projects("create", other := f"p{secrets.token_hex(4)}")
    gmie(server, other, "teach", "all.zip")
    copied = {
        each["name"]: (each["images"], each["test_images"])
        for each in items(gmie(server, other, "classes", "--json"))
    }
    assert copied == {"Leek": (3, 2), "[b]": (3, 1)}


def test_a_pile_is_added_labelled_and_erased(run, tmp_path):
    assert run("inbox", "add", "photos", *write_photos(tmp_path, 2, [0])).exit_code == 0
    ids = {each["filename"].rpartition("/")[2]: each["id"] for each in items(run("inbox", "--json"))}
    assert len(ids) == 7
    assert len(items(run("inbox", "--json", "--limit", 2))) == 2
    assert all(each in run("inbox", "groups").stdout for each in ids.values())
    assert "no class to accept" in run("inbox", "label", ids["0-0.jpg"], "--accept").stderr
    run("inbox", "save", ids["0-0.jpg"], "--into", "seen")
    assert (tmp_path / f"seen/{ids['0-0.jpg']}.jpg").read_bytes().startswith(b"\xff\xd8")

    assert (
        "Version 1 is active"
        in run("inbox", "label", ids["0-0.jpg"], ids["0-1.jpg"], "--name", "Disc").stdout
    )
    run("inbox", "erase", ids["2-0.jpg"])
    assert len(run("inbox").stdout.splitlines()) == 2 + 4
    assert run("inbox", "erase").exit_code == 1
    run("inbox", "erase", "--all")
    assert "empty" in run("inbox").stdout


def test_feedback_on_a_captured_photo_is_accepted(run, server, project):
    run("teach", "photos")
    with Client(server.url, project=project) as client:
        client.change_project(capture="all")
        [result] = client.predict(drawing(2, 0)).results
        client.send_feedback(result.inbox_id, "Third")
        assert client.inbox_content(result.inbox_id) == drawing(2, 0)
        assert "Taught 'Third'" in run("inbox", "label", result.inbox_id, "--accept").stdout
        eventually(lambda: client.field().summary.predictions, every=0.3)
    assert run("field").stdout.splitlines()[-1].split()[:2] == ["All", "1"]


def test_an_option_before_a_subcommand_is_not_dropped_in_silence(server):
    result = CliRunner().invoke(app, ["inbox", "-p", "shop", "erase", "--all"], env={"GMIE_URL": server.url})
    assert result.exit_code == 2
    assert "after 'erase'" in result.stderr
