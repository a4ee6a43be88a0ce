"""`gmie backup`, `gmie restore`, `gmie prune` and `gmie keys`."""

import shutil
import signal
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select

from gmie_service.registry import Registry, backup, garbage, jobs, projects, restoring
from gmie_service.registry.tables import Table
from gmie_service.settings import Settings
from tests.support.api import Api, ok, parts, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, eventually, gmie
from tests.support.queueing import queue
from tests.support.receiver import Receiver
from tests.support.tripwires import Tripwires

KEY = {"backbone": "colour", "api_key": "secret"}


def succeeds(*arguments, **settings):
    run = gmie(*arguments, **settings)
    assert run.returncode == 0, run.stderr
    return run.stdout


def fails(*arguments, **settings):
    run = gmie(*arguments, **settings)
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    return " ".join(run.stderr.split())


def spoil_weights(file, copy):
    with zipfile.ZipFile(file) as whole, zipfile.ZipFile(copy, "w") as rotten:
        for name in whole.namelist():
            rotten.writestr(name, b"rot" if name.endswith(".safetensors") else whole.read(name))


def everything(api):
    pages = [
        "/accuracy",
        "/versions",
        "/classes",
        "/images",
        "/jobs",
        "/inbox",
        "/versions/3/graph",
        "/versions/3/confusion",
    ]
    return {
        "pages": [api.read(page) for page in pages],
        "originals": [api.get(f"/images/{image['id']}/content").content for image in api.items("/images")],
        "answers": [
            ok(api.ask([drawing(kind, 50) for kind in range(4)], version=number)) for number in (2, 3)
        ],
        "inbox": [api.get(f"/inbox/{item['id']}/content").content for item in api.items("/inbox")],
    }


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("taught"), **KEY) as server:
        api = Api(server)
        api.teach_kinds(0, 1, tests=2)
        api.teach("곽 =1+1", drawings(2))
        api.run("POST", "/inbox", files=parts("images", drawings(4, 2)))
        yield api


def test_a_backup_moves_to_postgresql_and_s3_and_back(taught, tmp_path, postgres, s3):
    key = ok(taught.post(taught.root("/v1/keys"), json={"role": "teach", "project": "default"}), 201)["key"]
    expected = everything(taught)
    assert sorted(expected["inbox"]) == sorted(drawings(4, 2))
    succeeds("backup", tmp_path / "first.zip", "--data-dir", taught.server.data_dir)

    production = {"database_url": postgres.create("restored"), **s3.create("restored")}
    succeeds("restore", tmp_path / "first.zip", **production)
    with Server(tmp_path / "production", **KEY, **production) as server:
        api = Api(server, key=key)
        assert everything(api) == expected
        api.teach_kinds(3)
        expected = everything(api)
        succeeds("backup", tmp_path / "second.zip", **production)

    embedded = Server(tmp_path / "embedded", **KEY)
    succeeds("restore", tmp_path / "second.zip", "--data-dir", embedded.data_dir)
    with embedded:
        assert everything(Api(embedded, key=key)) == expected


def test_backup_and_restore_overwrite_nothing_and_refuse_a_damaged_file(taught, tmp_path):
    file, folder = tmp_path / "backup.zip", taught.server.data_dir
    assert "no installation" in fails("backup", file, "--data-dir", tmp_path / "nowhere")
    succeeds("backup", file, "--data-dir", folder)
    assert "exists" in fails("backup", file, "--data-dir", folder)
    assert "taught already" in fails("restore", file, "--data-dir", folder)

    spoil_weights(file, tmp_path / "rotten.zip")
    assert "damaged" in fails("restore", tmp_path / "rotten.zip", "--data-dir", tmp_path / "new")
    assert not stored_files(tmp_path / "new")
    succeeds("restore", file, "--data-dir", tmp_path / "new")


@pytest.fixture(scope="module")
def backup_file(taught, tmp_path_factory):
    file = tmp_path_factory.mktemp("backup") / "backup.zip"
    succeeds("backup", file, "--data-dir", taught.server.data_dir)
    return file


def restore(file, folder):
    restoring.restore(Registry.open(Settings(data_dir=folder)), file)


def stored_files(folder):
    return {str(path.relative_to(folder / "blobs")) for path in folder.glob("blobs/**/*") if path.is_file()}


def assert_whole(folder):
    """The store holds what the rows name and nothing else, even once all garbage has come due."""
    with closing(sqlite3.connect(folder / "gmie.db")) as database, database:
        database.execute("UPDATE garbage SET due_at = 0")
    registry = Registry.open(Settings(data_dir=folder))
    garbage.collect(registry)
    with registry.database.read() as session:
        wanted = backup.checksums(session)
    assert stored_files(folder) == wanted.keys()
    assert all(registry.blobs.get(key, digest) for key, digest in wanted.items())
    return len(wanted)


def test_a_backup_is_whole_although_images_are_deleted_and_added_meanwhile(taught, tmp_path):
    api, wires, folder = Api.fresh(taught.server), Tripwires(tmp_path), taught.server.data_dir
    first, _ = api.teach_kinds(0, 1)
    with ThreadPoolExecutor() as pool, wires.pausing("command-blob-read"):
        run = pool.submit(succeeds, "backup", tmp_path / "backup.zip", "--data-dir", folder, **wires.settings)
        wires.wait("command-blob-read")
        before = stored_files(folder)
        api.run("DELETE", f"/classes/{first}")
        eventually(lambda: len(before - stored_files(folder)) >= 5)
        api.teach_kinds(2)
    run.result()
    restore(tmp_path / "backup.zip", tmp_path / "new")
    assert_whole(tmp_path / "new")
    assert stored_files(tmp_path / "new") == stored_files(folder)


def rows_of(folder):
    with Registry.open(Settings(data_dir=folder)).database.read() as session:
        return {
            name: session.scalar(select(func.count()).select_from(table))
            for name, table in Table.metadata.tables.items()
        }


def test_daily_use_is_restored_without_its_old_events_and_goes_with_its_project(taught, tmp_path):
    api, folder = Api.fresh(taught.server, capture="all"), tmp_path / "new"
    with Receiver() as receiver:
        receiver.status = 500
        ok(api.post("/webhooks", json={"url": receiver.url, "events": ["job.finished"]}), 201)
        api.teach_kinds(0, 1)
        api.predict([drawing(0, 50)])
        eventually(lambda: api.items("/inbox") and rows_of(api.server.data_dir)["field_counts"])
        succeeds("backup", tmp_path / "backup.zip", "--data-dir", api.server.data_dir)
        before = rows_of(api.server.data_dir)
        api.delete(api.itself)
    restore(tmp_path / "backup.zip", folder)
    assert_whole(folder)
    after = rows_of(folder)
    assert (before["deliveries"], after["deliveries"]) == (2, 0)
    assert all(after[table] for table in ("webhooks", "inbox_items", "inbox_embeddings", "field_counts"))

    erase_projects(folder)
    assert assert_whole(folder) == 0
    assert {table for table, count in rows_of(folder).items() if count} <= {"api_keys"}


def erase_projects(folder):
    """Their rows. Their files are left to the worker, as if the server had been killed just then."""
    with Registry.open(Settings(data_dir=folder)).database.write() as session:
        for project in projects.listed(session):
            projects.erase(session, project.id)


def test_a_backup_tells_of_a_missing_store_and_of_a_missing_photo(backup_file, tmp_path):
    folder, file = tmp_path / "data", tmp_path / "backup.zip"
    restore(backup_file, folder)
    lost = min(key for key in stored_files(folder) if "/images/" in key)
    (folder / "blobs" / lost).unlink()
    assert lost in fails("backup", file, "--data-dir", folder).replace(" ", "")
    restored = gmie("restore", file, "--data-dir", tmp_path / "new")
    assert restored.returncode == 0
    assert lost in "".join(restored.stderr.split())

    shutil.rmtree(folder / "blobs")
    assert "GMIE_STORAGE_URL" in fails("backup", tmp_path / "empty.zip", "--data-dir", folder)
    assert not list(tmp_path.glob("*empty*"))


def test_a_killed_backup_leaves_nothing_hidden_and_can_be_run_again(taught, tmp_path):
    wires, target = Tripwires(tmp_path), tmp_path / "backups"
    target.mkdir()
    command = ["backup", target / "shop.zip", "--data-dir", taught.server.data_dir]
    wires.arm("command-blob-read", signal.SIGKILL)
    assert gmie(*command, **wires.settings).returncode == -signal.SIGKILL
    assert [path.name for path in target.iterdir()] in ([], ["shop.zip.partial"])
    succeeds(*command)
    assert [(path.name, path.stat().st_mode & 0o777) for path in target.iterdir()] == [("shop.zip", 0o600)]


def test_a_killed_restore_orphans_nothing_and_can_be_run_again(backup_file, tmp_path):
    wires, folder = Tripwires(tmp_path), tmp_path / "data"
    wires.arm("command-before-commit", signal.SIGKILL)
    assert gmie("restore", backup_file, "--data-dir", folder, **wires.settings).returncode == -signal.SIGKILL
    written = stored_files(folder)
    assert written
    assert assert_whole(shutil.copytree(folder, tmp_path / "left alone")) == 0
    succeeds("restore", backup_file, "--data-dir", folder)
    assert assert_whole(folder) == len(written)


def test_an_erasing_that_was_cut_short_does_not_take_a_restored_project(backup_file, tmp_path):
    restore(backup_file, tmp_path)
    files = assert_whole(tmp_path)
    erase_projects(tmp_path)
    succeeds("restore", backup_file, "--data-dir", tmp_path)
    assert assert_whole(tmp_path) == files


def test_a_failed_move_to_another_database_leaves_a_shared_store_alone(backup_file, tmp_path):
    old, rotten = tmp_path / "old", tmp_path / "rotten.zip"
    restore(backup_file, old)
    files = assert_whole(old)
    spoil_weights(backup_file, rotten)
    assert "damaged" in fails("restore", rotten, "--data-dir", tmp_path / "new", storage_url=old / "blobs")
    assert assert_whole(old) == files


def test_a_restore_resumes_a_job_that_was_running_and_cancels_a_dry_run(tmp_path):
    old = Registry.open(Settings(data_dir=tmp_path / "old"))
    old.migrate()
    running, dry_run = queue(old.database, "shop", 2)
    with old.database.write() as session:
        assert jobs.claim(session, running, "worker", -1, 5)
        jobs.get(session, dry_run).dry_run = True
    with (tmp_path / "backup.zip").open("wb") as file:
        backup.back_up(old, file)
    restore(tmp_path / "backup.zip", tmp_path)
    with Registry.open(Settings(data_dir=tmp_path)).database.read() as session:
        assert jobs.due(session) == [running]
        assert jobs.get(session, dry_run).error_code == "cancelled"


def test_prune_removes_old_weights_but_keeps_the_active_ones_and_the_history(taught):
    api, folder = Api.fresh(taught.server), taught.server.data_dir
    of_others = set(folder.rglob("*.safetensors"))
    first, *_ = api.teach_kinds(0, 1, 2, 3)
    ok(api.post("/versions/2/activate"))
    api.best([drawing(0, 50)], version=1)
    options = ["--keep", 1, "--project", api.project, "--data-dir", folder]
    assert "would prune 2 versions" in succeeds("prune", "--dry-run", *options)
    assert "pruned 2 versions" in succeeds("prune", *options)
    assert [row["pruned"] for row in api.items("/accuracy")] == [True, False, True, False]
    assert "pruned" in refused(api.ask([drawing(0, 50)], version=1), 410)
    assert "pruned" in refused(api.post("/versions/3/activate"), 410)
    assert api.best([drawing(1, 50)]) == ["kind 1"]
    assert api.best([drawing(3, 50)], version=4) == ["kind 3"]

    # A kept version may be stored as a difference from a pruned one. After a delete it is stored whole.
    api.run("DELETE", f"/classes/{first}")
    succeeds("prune", *options)
    assert len(set(folder.rglob("*.safetensors")) - of_others) == 1


def test_a_key_cancels_only_jobs_that_it_could_have_started(taught):
    api = Api.fresh(taught.server)
    job = api.run("POST", "/region", json={"region": [0, 0, 0.5, 0.5]})
    for project, role, status in [
        (api.project, "teach", 403),
        ("default", "admin", 404),
        (api.project, "admin", 409),
    ]:
        key = ok(api.post(api.root("/v1/keys"), json={"role": role, "project": project}), 201)["key"]
        refused(Api(api.server, key=key).post(api.root(f"/v1/jobs/{job['id']}/cancel")), status)


def test_a_key_from_the_command_line_works_until_it_is_revoked(taught):
    folder = ["--data-dir", taught.server.data_dir]
    api = Api(
        taught.server,
        key=succeeds("keys", "create", "--role", "predict", "--label", "[till]", *folder).strip(),
    )
    assert api.best([drawing(0, 50)]) == ["kind 0"]
    [row] = [line for line in succeeds("keys", "list", *folder).splitlines() if "[till]" in line]
    succeeds("keys", "revoke", row.split()[0], *folder)
    refused(api.ask([drawing(0, 50)]), 401)


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        ("serve", {"device": "tpu"}, "GMIE_DEVICE"),
        ("serve", {"database_url": "mysql://user:hunter2@localhost/gmie"}, "GMIE_DATABASE_URL"),
        ("restore none.zip", {"database_url": "postgresql://user:a@hunter2@localhost/gmie"}, "%40"),
        ("worker", {}, "GMIE_BROKER_URL"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not_shown(command, settings, message, tmp_path):
    said = fails(*command.split(), "--data-dir", tmp_path, **settings)
    assert message in said
    assert "hunter2" not in said


def test_a_port_in_use_is_named(taught, tmp_path):
    assert "--port" in fails("serve", "--port", taught.server.port, "--data-dir", tmp_path)
