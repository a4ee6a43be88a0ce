import io
import os
import tracemalloc
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from gmie_client.uploads import ZippedFolders, file_parts, files_under


def pieces(stream):
    return iter(stream.read, b"")


def test_folders_are_zipped_under_their_own_names_and_can_be_read_again(tmp_path, monkeypatch):
    for name in ("곽/a.jpg", "곽/deep/b.jpg", "곽/.DS_Store", "곽/.git/config", "Crème/c.JPG"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    os.utime(tmp_path / "곽/a.jpg", (0, 0))  # ZIP has no dates before 1980
    monkeypatch.chdir(tmp_path / "곽")
    stream = ZippedFolders([Path(), tmp_path / "Crème"])
    data = b"".join(pieces(stream))

    with ZipFile(io.BytesIO(data)) as archive:
        assert archive.namelist() == ["곽/a.jpg", "곽/deep/b.jpg", "Crème/c.JPG"]
        assert [archive.read(name).decode() for name in archive.namelist()] == archive.namelist()
    stream.seek(0)
    assert b"".join(pieces(stream)) == data


def test_a_large_folder_is_sent_in_little_memory(tmp_path):
    for index in range(4):
        with (tmp_path / f"{index}.jpg").open("wb") as file:
            file.truncate(25_000_000)
    request = httpx.Request("POST", "http://gmie", files=[("archive", ("a.zip", ZippedFolders([tmp_path])))])
    tracemalloc.start()
    sent = sum(len(chunk) for chunk in request.stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sent > 100_000_000
    assert peak < 10_000_000


def test_a_request_of_many_files_knows_its_length_and_keeps_none_open(tmp_path):
    paths = [tmp_path / f"{index}.jpg" for index in range(300)]
    for path in paths:
        path.write_text(f"content of {path.name}")
    open_before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    request = httpx.Request("POST", "http://gmie", files=file_parts("images", paths))
    body = request.read()
    assert len(os.listdir("/dev/fd")) <= open_before  # noqa: PTH208
    assert int(request.headers["Content-Length"]) == len(body)
    assert b"content of 299.jpg" in body


def test_linked_folders_are_followed_and_a_loop_is_not(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/a.jpg").touch()
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/kiwi").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "shop/loop").symlink_to(tmp_path / "shop")
    assert list(files_under(tmp_path / "shop")) == [tmp_path / "shop/kiwi/a.jpg"]


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        (b"one", ["image-1"]),
        (("a.jpg", b"one"), ["a.jpg"]),
        ((b"one", b"two"), ["image-1", "image-2"]),
        ([("a.jpg", b"one"), b"two"], ["a.jpg", "image-2"]),
        (__file__, ["test_uploads.py"]),
        ((__file__, __file__), ["test_uploads.py"] * 2),
    ],
)
def test_one_image_is_told_from_several(sources, names):
    assert [name for _, (name, _) in file_parts("images", sources)] == names
