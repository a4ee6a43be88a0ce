import secrets
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from s3fs import S3FileSystem

from gmie_service.errors import DamagedError, OutageError
from gmie_service.registry import Registry, garbage
from gmie_service.registry.blobs import BlobStore, checksum
from gmie_service.registry.database import Database


def test_a_folder_that_several_remove_at_once_is_gone_when_any_of_them_returns(tmp_path):
    store, folder = BlobStore(tmp_path), tmp_path / "project"

    def remove(_):
        store.remove("project")
        return folder.exists()

    for _ in range(5):
        for upload in range(20):
            (folder / str(upload)).mkdir(parents=True)
            for image in range(10):
                (folder / str(upload) / str(image)).touch()
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(remove, range(4))) == [False] * 4


@pytest.fixture
def bucket(s3, monkeypatch):
    name = f"b{secrets.token_hex(4)}"
    for variable, value in s3.create(name).items():
        if variable.isupper():
            monkeypatch.setenv(variable, value)
    yield name
    S3FileSystem.clear_instance_cache()


def test_a_mistyped_bucket_or_prefix_is_not_taken_for_a_damaged_photo(bucket):
    store = BlobStore(f"s3://{bucket}/gmie/")
    store.put("projects/a/1", b"photo")
    assert store.keys("projects") == {"projects/a/1"}
    with pytest.raises(DamagedError):
        store.get("projects/a/2", checksum(b"photo"))
    for wrong in (f"s3://{bucket}x/gmie", f"s3://{bucket}/gmei"):
        with pytest.raises(OutageError, match="GMIE_STORAGE_URL"):
            BlobStore(wrong).get("projects/a/1", checksum(b"photo"))


def test_a_denied_delete_is_tried_again_and_holds_up_no_other(bucket, s3, tmp_path):
    registry = Registry(Database(tmp_path / "gmie.db"), BlobStore(f"s3://{bucket}/gmie"))
    registry.migrate()
    for key in ("projects/a/1", "projects/b/1"):
        registry.blobs.put(key, b"photo")
    denial = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:DeleteObject",
        "Resource": f"arn:aws:s3:::{bucket}/gmie/projects/a/*",
    }
    policy = f"{s3.url}/{bucket}?policy"
    httpx.put(policy, json={"Version": "2012-10-17", "Statement": [denial]}).raise_for_status()
    with registry.database.write() as session:
        garbage.discard(session, ["projects/a", "projects/b"])
    for _ in range(2):
        with pytest.raises(OutageError, match="did not delete"):
            garbage.collect(registry)
    assert registry.blobs.keys("projects") == {"projects/a/1"}
    httpx.delete(policy).raise_for_status()
    garbage.collect(registry)
    assert registry.blobs.keys("projects") == set()
