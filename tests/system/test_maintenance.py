"""`gmie backup`, `gmie restore`, `gmie prune` and `gmie keys`."""

import zipfile

import pytest

from tests.support.api import Api, ok, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, gmie

KEY = {"backbone": "fast", "api_key": "secret"}


def succeeds(*arguments, **settings):
    run = gmie(*arguments, **settings)
    assert run.returncode == 0, run.stderr
    return run.stdout


def fails(*arguments, **settings):
    run = gmie(*arguments, **settings)
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    return " ".join(run.stderr.split())


def everything(api):
    pages = [
        "/accuracy",
        "/versions",
        "/classes",
        "/images",
        "/jobs",
        "/versions/3/graph",
        "/versions/3/confusion",
    ]
    return {
        "pages": [api.read(page) for page in pages],
        "originals": [api.get(f"/images/{image['id']}/content").content for image in api.items("/images")],
        "answers": [
            ok(api.ask([drawing(kind, 50) for kind in range(4)], version=number)) for number in (2, 3)
        ],
    }


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("taught"), **KEY) as server:
        api = Api(server)
        api.teach_kinds(0, 1, tests=2)
        api.teach("곽 =1+1", drawings(2))
        yield api


def test_a_backup_moves_to_postgresql_and_s3_and_back(taught, tmp_path, postgres, s3):
    key = ok(taught.post(taught.root("/v1/keys"), json={"role": "teach", "project": "default"}), 201)["key"]
    expected = everything(taught)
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

    with zipfile.ZipFile(file) as whole, zipfile.ZipFile(tmp_path / "rotten.zip", "w") as rotten:
        for name in whole.namelist():
            rotten.writestr(name, b"rot" if name.endswith(".safetensors") else whole.read(name))
    assert "damaged" in fails("restore", tmp_path / "rotten.zip", "--data-dir", tmp_path / "new")
    succeeds("restore", file, "--data-dir", tmp_path / "new")


def test_prune_removes_old_weights_but_keeps_the_active_ones_and_the_history(taught):
    api = Api.fresh(taught.server)
    api.teach_kinds(0, 1, 2, 3)
    ok(api.post("/versions/2/activate"))
    api.best([drawing(0, 50)], version=1)
    folder = api.server.data_dir
    before = len(list(folder.rglob("*.safetensors")))
    options = ["--keep", 1, "--project", api.project, "--data-dir", folder]
    assert "would prune 2 versions" in succeeds("prune", "--dry-run", *options)
    assert "pruned 2 versions" in succeeds("prune", *options)
    assert len(list(folder.rglob("*.safetensors"))) == before - 2
    assert [row["pruned"] for row in api.items("/accuracy")] == [True, False, True, False]
    assert "pruned" in refused(api.ask([drawing(0, 50)], version=1), 410)
    assert "pruned" in refused(api.post("/versions/3/activate"), 410)
    assert api.best([drawing(1, 50)]) == ["kind 1"]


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
        ("worker", {}, "GMIE_BROKER_URL"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not_shown(command, settings, message):
    said = fails(command, **settings)
    assert message in said
    assert "hunter2" not in said


def test_a_port_in_use_is_named(taught, tmp_path):
    assert "--port" in fails("serve", "--port", taught.server.port, "--data-dir", tmp_path)
