import os
import re
import subprocess
import sys

import httpx
import pytest

from gmie_client.cli.terminal import UsageError
from gmie_service.demo import photos as demo_photos
from gmie_service.demo.drawings import FRUIT
from tests.support.client_commands import write_photos


def start_demo(tmp_path, *arguments, **variables):
    (tmp_path / "temporary").mkdir()
    return subprocess.Popen(
        [sys.executable, "-m", "gmie_service.cli.main", "demo", *arguments],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary"), "COLUMNS": "120"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def leftovers(tmp_path):
    return list(tmp_path.glob("temporary/gmie-*"))


def test_the_demo_does_the_whole_job_and_touches_no_real_installation(tmp_path):
    demo = start_demo(tmp_path, GMIE_DATABASE_URL=f"sqlite:///{tmp_path}/real.db", GMIE_API_KEY="real")
    printed, _ = demo.communicate()
    assert demo.returncode == 0, printed
    right = [name for name in FRUIT if re.search(rf"^{name}\.jpg +{name} ", printed, re.MULTILINE)]
    assert len(right) >= len(FRUIT) - 1, printed
    assert re.search(r"never taught\.jpg +\(unknown\)", printed)
    assert re.search(rf"\* 4 +3 +{len(FRUIT)} ", printed)
    assert [path.name for path in tmp_path.iterdir()] == ["temporary"]
    assert leftovers(tmp_path) == []


def test_a_demo_that_is_kept_open_serves_its_page_and_cleans_up_when_terminated(tmp_path):
    write_photos(tmp_path / "mine/[a]", 0)
    write_photos(tmp_path / "mine/b", 1)
    with start_demo(tmp_path, "mine", "--keep-open", GMIE_BACKBONE="fast") as demo:
        try:
            url = next(
                found[1] for line in demo.stdout if (found := re.match(r"The page is at (\S+),", line))
            )
            classes = httpx.get(f"{url}/v1/projects/default/classes").json()["items"]
        finally:
            demo.terminate()
            printed, _ = demo.communicate()
    assert {each["name"] for each in classes} == {"[a]", "b"}
    assert "Traceback" not in printed
    assert leftovers(tmp_path) == []


def test_a_users_test_folder_gives_the_unseen_photos(tmp_path):
    for kind, name in enumerate(["a", "b", "c"]):
        write_photos(tmp_path / "mine/train" / name, kind, range(7))
        write_photos(tmp_path / "mine/test" / name, kind, [8, 9])
    first, second = demo_photos.borrow(tmp_path / "mine", tmp_path / "demo")
    assert sorted(path.name for path in (first / "train").iterdir()) == ["a", "b"]
    assert len(list(second.glob("train/c/*"))) == demo_photos.SHOTS
    assert [path.name for path in second.glob("test/c/*")] == ["2-9.jpg"]
    assert (tmp_path / "demo/new/c.jpg").read_bytes() == (tmp_path / "mine/test/c/2-8.jpg").read_bytes()


def test_a_folder_without_class_folders_is_refused(tmp_path):
    write_photos(tmp_path / "mine", 0)
    with pytest.raises(UsageError, match="two class folders"):
        demo_photos.borrow(tmp_path / "mine", tmp_path / "demo")
