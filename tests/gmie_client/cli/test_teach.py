import json
import shutil
import socket
from functools import partial
from types import SimpleNamespace

import pytest

from gmie_client import Client
from tests.support.client_commands import gmie, write_photos


@pytest.fixture
def teach(server, project):
    return partial(gmie, server, project, "teach")


@pytest.fixture
def counts(server, project):
    with Client(server.url, project=project) as client:
        yield lambda: {each.name: (each.images, each.test_images) for each in client.classes()}


def test_a_folder_names_its_class_and_a_stray_file_is_named(teach, counts, tmp_path):
    write_photos(tmp_path / "[test]", 0)
    (tmp_path / "[test]/notes.txt").write_text("bought on Monday")
    (tmp_path / "[test]/.DS_Store").write_text("junk")
    result = teach(tmp_path / "[test]")
    assert result.exit_code == 0, result.stderr
    assert "Taught '[test]'. Version 1 is active." in result.stdout
    assert "notes.txt" in result.stderr
    assert "DS_Store" not in result.stderr
    assert counts() == {"[test]": (2, 0)}


def test_files_go_to_the_named_class_or_to_their_folders(teach, counts, tmp_path):
    first, second, third, fourth = write_photos(tmp_path / "kiwi", 0, range(4))
    assert "Taught 'a/b :kiwi_fruit:'" in teach(first, "--name", "a/b :kiwi_fruit:").stdout
    teach(second)
    teach(third, "--name", " KIWI")
    teach(fourth, "--test")
    assert counts() == {"a/b :kiwi_fruit:": (1, 0), "kiwi": (2, 1)}


@pytest.mark.parametrize("zipped", [False, True])
def test_train_and_test_folders_make_one_measured_version(teach, counts, tmp_path, zipped):
    for kind, name in enumerate(["곽", "train"]):
        write_photos(tmp_path / "shop/train" / name, kind)
        write_photos(tmp_path / "shop/test" / name, kind, [5])
    source = shutil.make_archive(tmp_path / "shop", "zip", tmp_path, "shop") if zipped else tmp_path / "shop"
    job = json.loads(teach(source, "--json").stdout)
    assert (job["version"], job["report"]["evaluation"], job["report"]["images"]) == (1, "holdout", 2)
    assert counts() == {"곽": (2, 1), "train": (2, 1)}


def test_a_dry_run_reports_an_estimate_and_changes_nothing(teach, counts, tmp_path):
    write_photos(tmp_path / "a", 0)
    write_photos(tmp_path / "b", 1)
    result = teach(tmp_path / "a", tmp_path / "b", "--dry-run")
    assert "nothing was changed" in result.stdout
    assert "over 2 classes, estimated from 4 shots" in result.stdout
    assert counts() == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a/0-0.jpg", "b/1-0.jpg"], "several folders"),
        (["empty"], "'empty' holds no photos"),
        (["a.zip", "a"], "Send an archive alone"),
        (["a", "--name", " "], "name is empty"),
        (["a/0-0.jpg", "a.zip.jpg", "--name", "a"], "a.zip.jpg"),
        (["a", "--name", "caf\udce9"], "not valid text"),
        (["many", "--name", "a"], "1,001 photos are too many"),
    ],
)
def test_what_cannot_be_taught_gets_a_message(teach, counts, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "a", 0, [0])
    write_photos(tmp_path / "b", 1, [0])
    (tmp_path / "empty").mkdir()
    (tmp_path / "many").mkdir()
    for name in [
        "a.zip",
        "a.zip.jpg",
        *(f"many/{index}.jpg" for index in range(1001) if "many" in arguments),
    ]:
        (tmp_path / name).write_text("no image")
    result = teach(*arguments, "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
    assert counts() == {}


def test_a_wrong_address_key_or_project_says_what_to_do(server, keyed_server, tmp_path):
    write_photos(tmp_path, 0, [0])
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        nowhere = SimpleNamespace(url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        for target, project, advice in [
            (nowhere, "default", "gmie serve"),
            (keyed_server, "default", "--key or GMIE_API_KEY"),
            (server, "absent", "no project called 'absent'"),
        ]:
            result = gmie(target, project, "teach", tmp_path)
            assert result.exit_code == 1
            assert advice in result.stderr
