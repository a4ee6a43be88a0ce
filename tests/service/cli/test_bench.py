import json
import re

import pytest
import torch
import typer
from PIL import Image
from typer.testing import CliRunner

from gmie_core.protocol.experiment import BASELINES
from gmie_core.protocol.variants import OWN, PAPER
from gmie_core.vision.encoders.resnet import LAST_LAYER, build_network, save_trained
from gmie_service.cli.bench import bench
from tests.gmie_core.protocol import layouts


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on a ResNet20 that is on record as trained on the first four of classes a to f."""
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("gmie_service.logs.configure_logging", lambda _: None)  # it would outlive the test
    torch.manual_seed(0)
    network = tmp_path / "[b]net|1"
    record = {
        "classes": list("abcdef"),
        "base_classes": 4,
        "held_out": 1,
        "recipe": {"seed": 7},
        "epochs": [],
    }
    save_trained(network, build_network("resnet20"), 32, LAST_LAYER, record)
    app = typer.Typer()
    app.command()(bench)
    usual = ["--output", tmp_path / "report", "--backbone", network, "--runtime", "torch", "--threads", 1]
    return lambda *arguments: CliRunner().invoke(app, list(map(str, [*usual, *arguments])))


def report_in(folder):
    return json.loads((folder / "report/report.json").read_text(), parse_constant=pytest.fail)


def test_the_report_has_every_method_table_and_figure(tmp_path, run):
    data = layouts.write_folders(tmp_path / "data", ["$a^$", "<b>", "c", "d", "e$^$", "곽"])
    result = run("folders", data, "--base-classes", 4, "--ways", 1, "--seeds", 2)
    assert result.exit_code == 0, result.output
    report = report_in(tmp_path)
    assert report["methods"].keys() == {*OWN, *PAPER, *BASELINES}
    assert all([len(seed) for seed in method["runs"]] == [3, 3] for method in report["methods"].values())
    assert report["methods"]["gmie"]["final"]["accuracy"]["mean"] > 90
    assert list(report["shots"]["gmie"]) == ["1", "2", "3", "5", "8"]
    assert [sum(row) for row in report["confusion"]["gmie"]] == [3] * 6
    markdown = (tmp_path / "report/report.md").read_text()
    assert r"\[b\]net\|1" in markdown
    for figure in ("accuracy", "new-classes", "shots", "confusion", "attention"):
        assert f"({figure}.png)" in markdown
        with Image.open(tmp_path / f"report/{figure}.png") as image:
            assert image.entropy() > 2


@pytest.mark.parametrize(
    ("name", "write", "images"),
    [
        ("cifar100", layouts.write_cifar, [24, 2, 2]),
        ("miniimagenet", layouts.write_mini_imagenet, [24, 10]),
        ("cub200", layouts.write_cub, [24, 10]),
    ],
)
def test_each_benchmark_runs_on_its_real_layout_and_index_list(tmp_path, run, name, write, images):
    result = run(name, write(tmp_path), "--shots-from", tmp_path / "index_list", "--seeds", 1)
    assert result.exit_code == 0, result.output
    assert report_in(tmp_path)["setup"]["session_images"] == images
    assert "| Paper |" in (tmp_path / "report/report.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--base-classes", 3], "they cannot be new"),
        (["--base-classes", 4, "--held-out", 2], "cannot be held out"),
        (["--base-classes", 7], "has 6 classes"),
        (["--base-classes", 4, "--method", "plain"], "Choose from: Class means; "),
        (["--shots-from", "missing.tsv"], "missing.tsv"),
        (["--backbone", "no such thing"], "There is no backbone"),
    ],
)
def test_a_run_that_cannot_be_fair_or_cannot_start_is_refused(tmp_path, run, options, cause):
    result = run("folders", layouts.write_folders(tmp_path / "data"), *options)
    assert result.exit_code == 1
    assert cause in result.output
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize("options", [[], ["--brief"]])
def test_all_classes_can_be_taught_in_one_session_of_a_few_shots(tmp_path, run, options):
    data = layouts.write_folders(tmp_path / "data")
    result = run("folders", data, "--base-classes", 6, "--base-images", 2, "--seeds", 1, *options)
    assert result.exit_code == 0, result.output
    report = report_in(tmp_path)
    assert report["setup"]["session_images"] == [12]
    assert (report["methods"].keys() == OWN.keys()) == bool(options)
    figures = re.findall(r"\]\((.+)\)", (tmp_path / "report/report.md").read_text())
    assert set(figures) == {path.name for path in (tmp_path / "report").glob("*.png")}


def test_chosen_methods_run_beside_gmie_and_the_report_says_how_the_network_was_trained(tmp_path, run):
    data = layouts.write_folders(tmp_path / "data")
    result = run("folders", data, "--base-classes", 4, "--method", "Plain session", "--method", "TEEN")
    assert result.exit_code == 0, result.output
    report = report_in(tmp_path)
    assert list(report["methods"]) == ["gmie", "Plain session", "TEEN"]
    assert report["setup"]["training"] == {"recipe": {"seed": 7}, "epochs": []}
    assert (tmp_path / "report/report.md").read_text().count("| TEEN |") == 2


def test_a_trained_folder_named_like_a_pretrained_model_is_the_one_that_is_scored(tmp_path, run, monkeypatch):
    (tmp_path / "[b]net|1").rename(tmp_path / "resnet18")
    monkeypatch.chdir(tmp_path)
    data = layouts.write_folders(tmp_path / "data")
    result = run("folders", data, "--base-classes", 4, "--backbone", "resnet18", "--method", "gmie")
    assert result.exit_code == 0, result.output
    assert report_in(tmp_path)["setup"]["backbone"]["dimension"] == 64


@pytest.mark.parametrize(("option", "views"), [("--crops", 4), ("--no-crops", 1)])
def test_crops_can_be_left_out(tmp_path, run, option, views):
    data = layouts.write_folders(tmp_path / "data")
    result = run("folders", data, "--base-classes", 4, "--seeds", 1, "--method", "gmie", option)
    assert result.exit_code == 0, result.output
    assert len(list((tmp_path / "cache/embeddings").iterdir())) == views
    assert report_in(tmp_path)["setup"]["crops"] == (views > 1)


def test_an_image_that_is_missing_is_named(tmp_path, run):
    data = layouts.write_mini_imagenet(tmp_path)
    missing = sorted(data.rglob("*.jpg"))[0]
    missing.unlink()
    result = run("miniimagenet", data, "--shots-from", tmp_path / "index_list", "--seeds", 1)
    assert result.exit_code == 1
    assert missing.name in result.output
    assert "Errno" not in result.output


def test_every_protected_method_tells_real_photos_apart(tmp_path, run, real_data):
    for folder in sorted((real_data / "grocery/train").iterdir())[::14]:
        for split in ("train", "test"):
            (tmp_path / split).mkdir(exist_ok=True)
            (tmp_path / split / folder.name).symlink_to(real_data / "grocery" / split / folder.name)
    result = run("folders", tmp_path, "--backbone", "fast", "--seeds", 1, "--test-images", 5)
    assert result.exit_code == 0, result.output
    methods = report_in(tmp_path)["methods"]
    for name in {"gmie", *BASELINES} - {"Fine-tuning"}:
        assert methods[name]["final"]["accuracy"]["mean"] > 75, name
