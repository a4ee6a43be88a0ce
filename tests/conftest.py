import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.api import Api
from tests.support.processes import S3, Postgres, Server

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import onnxruntime by itself
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `grocery/`, `cifar100/` and `formats/`."""
    if "GMIE_TEST_DATA" not in os.environ:
        pytest.skip("GMIE_TEST_DATA does not name a folder of real photos")
    return Path(os.environ["GMIE_TEST_DATA"])


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """`gmie serve` on the `light` backbone, with every other setting at its default."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), api_key="the administrator's key") as running:
        yield running


@pytest.fixture
def api(server):
    """A fresh project on `server`."""
    with closing(Api.fresh(server)) as fresh:
        yield fresh


@pytest.fixture
def project(api):
    return api.project


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as running:
        yield running


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as running:
        yield running
