"""What release 0.1.0 stored opens whole: in place and from its backup, on SQLite and on PostgreSQL."""

import json
import shutil
import zipfile

import pytest
from sqlalchemy import MetaData, Table, insert, select

from gmie_service.errors import InvalidError
from gmie_service.registry import Registry, backup, restoring, schema
from gmie_service.registry.database import Database
from gmie_service.settings import Settings
from tests.support.api import Api, ok
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, old_sqlite

#: Later releases calibrate stored versions anew. The order of the classes does not depend on that.
RECALIBRATED = {"unknown", "similarity", "confidence", "probability"}


@pytest.fixture(scope="module")
def release(real_data):
    return real_data / "release-0.1.0"


@pytest.fixture(scope="module")
def install(release, postgres, tmp_path_factory):
    """Gives the settings of an installation that holds the release's data."""

    def install(way, database):
        folder = tmp_path_factory.mktemp("released")
        settings = {"database_url": postgres.create(folder.name)} if database == "postgresql" else {}
        if way == "in place":
            shutil.copytree(release / "gmie-data", folder / "data", copy_function=shutil.copyfile)
            if settings:
                move_rows(folder / "data/gmie.db", Database(settings["database_url"]))
        else:
            registry = Registry.open(Settings(data_dir=folder / "data", **settings))
            assert restoring.restore(registry, release / "backup.zip") == []
        return folder, settings

    return install


def move_rows(file, target):
    """As if the release had run on `target`: its own tables, with no later migration applied."""
    with Database(file).read() as source:
        schema.upgrade(target, None, schema.revision_of(source.connection()))
        metadata = MetaData()
        metadata.reflect(target.engine)
        with target.write() as session:
            for table in backup.backed_up(metadata):
                old = select(Table(table.name, MetaData(), autoload_with=source.connection()))
                rows = [row._asdict() for row in source.execute(old)]
                for row in rows:
                    session.execute(
                        insert(table), {name: value for name, value in row.items() if value is not None}
                    )
    file.unlink()


def contents(folder, settings):
    registry = Registry.open(Settings(data_dir=folder / "data", **settings))
    registry.migrate()
    with registry.database.read() as session:
        rows = {
            table.name: {
                tuple(row[key.name] for key in table.primary_key): dict(row)
                for row in session.execute(select(table)).mappings()
            }
            for table in backup.backed_up()
        }
        return rows, {
            key: registry.blobs.get(key, digest) for key, digest in backup.checksums(session).items()
        }


def assert_still_says(reply, released, where):
    """A reply may have gained fields."""
    if isinstance(released, dict):
        for name in released.keys() - RECALIBRATED:
            if name == "label" and "top" in released:
                assert reply[name] == (None if reply["unknown"] else released["top"][0]["label"]), where
            else:
                assert_still_says(reply[name], released[name], f"{where} {name}")
    elif isinstance(released, list):
        assert len(reply) == len(released), where
        for position, (now, then) in enumerate(zip(reply, released, strict=True)):
            assert_still_says(now, then, f"{where} {position}")
    else:
        assert reply == (pytest.approx(released) if isinstance(released, float) else released), where


def test_every_way_of_opening_it_gives_the_same_rows_and_files(install):
    rows, files = contents(*install("in place", "sqlite"))
    assert len(rows["versions"]) > 10
    for way in [("in place", "postgresql"), ("restored", "sqlite"), ("restored", "postgresql")]:
        other_rows, other_files = contents(*install(*way))
        assert other_files.keys() == files.keys(), way
        for table in rows:
            assert other_rows[table] == rows[table], (way, table)


@pytest.mark.parametrize(("way", "database"), [("in place", "sqlite"), ("restored", "postgresql")])
def test_it_answers_as_before_finishes_its_job_and_learns_more(install, release, way, database):
    folder, settings = install(way, database)
    expected = json.loads((release / "expected.json").read_text())
    photos = {path.name: path.read_bytes() for path in sorted((release / "photos").iterdir())}
    with Server(folder, **settings, **(old_sqlite() if database == "sqlite" else {})) as server:
        api, quick = (Api(server, name, expected["key"]) for name in ("default", "quick"))
        answers = []
        for request, released in expected["replies"].items():
            method, path = request.split()
            files = [("images", photo) for photo in photos.items()] if method == "POST" else None
            reply = ok(api.request(method, api.root(path), files=files))
            assert_still_says(reply, released, request)
            answers += reply.get("results", [])
        right = [each["unknown"] for each in answers if each["filename"].startswith(each["top"][0]["label"])]
        untaught = [each["unknown"] for each in answers if "Oat-Milk" in each["filename"]]
        assert sum(right) <= len(right) / 4
        assert set(untaught) == {True}

        job = quick.ended({"id": expected["unfinished_job"]})
        assert (job["status"], job["version"]) == ("succeeded", 3), job
        assert len(quick.read("/versions/3")["classes"]) == 3

        photos = {name: photo for name, photo in photos.items() if "Oat-Milk" not in name}  # not taught
        before = api.best(photos)
        job = api.teach("drawing", drawings(0))
        assert api.best(photos | {"new.jpg": drawing(0, 50)}) == [*before, "drawing"]
        api.run("DELETE", f"/classes/{job['class_ids'][0]}")
        assert api.best(photos) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gmie.json", '{"format": 1, "revision": "9999", "damaged": []}', "newer gmie"),
        ("gmie.json", '{"format": 2}', "newer gmie"),
        ("gmie.json", "[]", "not a whole"),
        ("tables/images.jsonl", "{", "not a whole"),
        ("tables/projects.jsonl", "", "not a whole"),
    ],
)
def test_a_backup_that_cannot_be_read_is_refused_with_the_cause(release, tmp_path, name, content, message):
    with zipfile.ZipFile(release / "backup.zip") as whole, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for each in whole.namelist():
            bad.writestr(each, content if each == name else whole.read(each))
    with pytest.raises(InvalidError, match=message):
        restoring.restore(Registry.open(Settings(data_dir=tmp_path)), tmp_path / "bad.zip")
    assert not (tmp_path / "blobs").exists()
