"""The compose files. No image is built: that needs a Docker engine."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

from gmie_service.settings import Settings
from tests.support.processes import environment, program

ROOT = Path(__file__).parents[2]


def compose(*files, folder=ROOT):
    has_plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    command = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    options = [part for file in files for part in ("--file", ROOT / file)]
    options += ["--project-directory", folder]
    run = subprocess.run(
        [*command, *options, "config", "--format", "json"], capture_output=True, text=True, env=environment()
    )
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)["services"]


def test_compose_publishes_only_the_api_and_checks_every_service():
    services = compose("docker-compose.yml")
    assert services.keys() == {"api", "worker", "redis", "postgres"}
    assert [name for name, service in services.items() if service.get("ports")] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert services["api"]["volumes"] == services["worker"]["volumes"]


def test_the_override_gives_the_worker_a_gpu_and_keeps_its_settings():
    worker = compose("docker-compose.yml", "docker-compose.gpu.yml")["worker"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert worker["environment"].keys() >= {"GMIE_DEVICE", "GMIE_BROKER_URL", "GMIE_DATABASE_URL"}


def test_only_the_gpu_override_builds_with_cuda_and_under_another_name():
    plain, gpu = compose("docker-compose.yml"), compose("docker-compose.yml", "docker-compose.gpu.yml")
    assert "ARG DEVICE=cpu" in (ROOT / "Dockerfile").read_text()
    assert [service["build"].get("args") for service in (plain["worker"], gpu["api"])] == [None, None]
    assert gpu["worker"]["build"]["args"] == {"DEVICE": "cuda"}
    assert gpu["worker"]["image"] != plain["worker"].get("image")


def test_the_image_is_given_every_package_of_the_wheel():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {f"!{Path(package).parts[0]}" for package in wheel["packages"]} <= set(
        (ROOT / ".dockerignore").read_text().split()
    )


def test_compose_takes_the_database_and_the_broker_from_the_env_file(tmp_path):
    chosen = {
        "GMIE_DATABASE_URL": "postgresql://me:a%40b@db.example/x",
        "GMIE_BROKER_URL": "rediss://q.example/1",
    }
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in chosen.items()))
    services = compose("docker-compose.yml", folder=tmp_path)
    assert all(services[name]["environment"].items() >= chosen.items() for name in ("api", "worker"))


def test_compose_passes_any_password_to_both_sides_unchanged(tmp_path):
    password = "p@ss/w:rd#?%41"
    (tmp_path / ".env").write_text(f"POSTGRES_PASSWORD='{password}'\n")
    services = compose("docker-compose.yml", folder=tmp_path)
    api = services["api"]["environment"]
    assert api["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"] == password
    assert api["GMIE_DATABASE_URL"] == "postgresql://gmie@postgres/gmie"


def test_every_setting_is_documented():
    text = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"GMIE_{name.upper()}" not in text] == []
