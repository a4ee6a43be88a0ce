"""The two packages, installed and run outside the checkout, beside modules of a user's own."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gmie_client import __version__
from tests.support.api import Api
from tests.support.client_commands import write_photos
from tests.support.pictures import drawing
from tests.support.processes import Server, environment

ROOT = Path(__file__).parents[2]
PACKAGES = ("client/gmie_client", "gmie_core", "service/gmie_service", "worker/gmie_worker")
PIP = [sys.executable, "-m", "pip"]


def files_below(package):
    found = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in found}


@pytest.fixture
def users_folder(tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("service", "worker"):
        (tmp_path / f"mine/{name}.py").write_text(f"raise SystemExit('the user has a {name} of their own')")
    return tmp_path / "mine"


def test_the_wheel_is_whole_and_runs_the_main_job(tmp_path, users_folder):
    site = tmp_path / "site"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*PIP, "install", *options, "--target", site, ROOT], check=True)
    installed = {path.name for path in site.iterdir()} - {"bin", f"gmie-{__version__}.dist-info"}
    assert installed == {Path(package).name for package in PACKAGES}
    for package in PACKAGES:
        assert files_below(site / Path(package).name) == files_below(ROOT / package)
    with Server(
        users_folder, command=[site / "bin/gmie"], PYTHONPATH=f"{users_folder}:{site}", backbone="fast"
    ) as server:
        api = Api(server)
        api.teach_kinds(0, 1)
        assert api.best([drawing(1, 50)]) == ["kind 1"]
        assert api.get(api.root("/")).status_code == 200


def test_the_client_alone_is_small_and_teaches_and_classifies(tmp_path, users_folder, server, project):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["install", "--quiet", "--constraint", ROOT / "requirements.txt", ROOT / "client"]
    subprocess.run([*PIP, "--python", venv / "bin/python", *install], check=True)
    assert sum(path.stat().st_size for path in (venv / "lib").rglob("*") if path.is_file()) < 50_000_000

    def gmie(*arguments):
        variables = environment(url=server.url, PYTHONPATH=users_folder)
        return subprocess.check_output(
            [venv / "bin/gmie", *arguments], env=variables, cwd=users_folder, text=True
        )

    assert gmie("--version") == f"gmie {__version__}\n"
    write_photos(users_folder / "photos/Kiwi", 0)
    write_photos(users_folder / "photos/Leek", 1)
    gmie("teach", "photos", "-p", project)
    [result] = json.loads(gmie("predict", *write_photos(tmp_path, 1, [9]), "--json", "-p", project))[
        "results"
    ]
    assert result["top"][0]["label"] == "Leek"


def test_the_whole_package_needs_what_the_client_needs():
    whole, client = (
        set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])
        for folder in (ROOT, ROOT / "client")
    )
    assert client < whole
