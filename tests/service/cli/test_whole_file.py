import os

import pytest

from gmie_service.cli.whole_file import whole_file


@pytest.fixture(autouse=True, params=["as this system does", "without unnamed files"])
def system(request, monkeypatch):
    if request.param == "without unnamed files":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def test_the_file_appears_only_when_it_is_whole(tmp_path):
    with whole_file(tmp_path / "a.zip") as file:
        file.write(b"whole")
        assert not (tmp_path / "a.zip").exists()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.zip": b"whole"}
    assert (tmp_path / "a.zip").stat().st_mode & 0o777 == 0o600


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "a.zip"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
