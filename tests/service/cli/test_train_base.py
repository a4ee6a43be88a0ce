import json

import pytest
import torch
import typer
from typer.testing import CliRunner

from gmie_core.method import Head, run_session
from gmie_core.protocol.datasets import load_dataset
from gmie_core.vision.embedding import load_embedder
from gmie_service.cli.train_base import train_base
from tests.gmie_core.protocol import layouts

QUICK = ["--network", "resnet20", "--epochs", "2", "--batch-size", "8"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path / "cache"))


def run(*arguments):
    app = typer.Typer()
    app.command()(train_base)
    return CliRunner().invoke(app, [*map(str, arguments), "--threads", "1"])


def test_a_network_trained_on_class_folders_is_a_backbone_that_learns_new_classes(tmp_path):
    data = layouts.write_folders(tmp_path / "data")
    result = run(
        "folders", data / "train", "--output", tmp_path / "net", "--base-classes", 4, "--held-out", 2, *QUICK
    )
    assert result.exit_code == 0, result.output
    assert "Epoch 2/2" in result.output
    assert "held-out accuracy" in result.output

    embedder, dataset = (
        load_embedder(str(tmp_path / "net"), threads=1),
        load_dataset("folders", data),
    )
    train, test = (embedder.embed([s.decode() for s in split]) for split in (dataset.train, dataset.test))
    state = run_session(None, train, torch.tensor([sample.label for sample in dataset.train])).state
    assert Head(state).classify(test).tolist() == [sample.label for sample in dataset.test]
    assert load_embedder(str(tmp_path / "net/last-layer"), runtime="torch", threads=1).dimension == 64


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("cifar100", layouts.write_cifar, ("resnet20", 32, False)),
        ("miniimagenet", layouts.write_mini_imagenet, ("resnet18", 84, False)),
        ("cub200", layouts.write_cub, ("resnet18", 224, True)),
    ],
)
def test_each_benchmarks_recipe_trains_on_its_real_layout(tmp_path, name, write, expected):
    result = run(name, write(tmp_path), "--output", tmp_path / "net", "--epochs", 1, "--base-classes", 2)
    assert result.exit_code == 0, result.output
    recipe = json.loads((tmp_path / "net/network.json").read_text())["training"]["recipe"]
    assert (recipe["network"], recipe["input_size"], recipe["pretrained"]) == expected
    embedder = load_embedder(str(tmp_path / "net"), runtime="torch", threads=1)
    assert embedder.embed([load_dataset(name, tmp_path).test[0].decode()]).isfinite().all()


def test_a_finished_backbone_is_never_overwritten(tmp_path):
    arguments = [
        "folders",
        layouts.write_folders(tmp_path / "data", "ab"),
        "--output",
        tmp_path / "net",
        *QUICK,
    ]
    run(*arguments)
    weights = (tmp_path / "net/network.safetensors").read_bytes()
    result = run(*arguments, "--seed", 1)
    assert result.exit_code == 1
    assert "holds a finished backbone" in result.output
    assert (tmp_path / "net/network.safetensors").read_bytes() == weights


def test_an_unreadable_image_is_named_before_training(tmp_path):
    (layouts.write_folders(tmp_path / "data", "ab") / "train/b/3.png").write_bytes(b"")
    result = run("folders", tmp_path / "data", "--output", tmp_path / "net", *QUICK)
    assert result.exit_code == 1
    assert "b/3.png" in result.output


def test_a_backbone_is_trained_further_by_its_own_recipe_and_on_its_own_data_only(tmp_path):
    data = layouts.write_folders(tmp_path / "data", "abc")
    run("folders", data, "--output", tmp_path / "first", "--base-classes", 2, *QUICK)
    first = json.loads((tmp_path / "first/network.json").read_text())["training"]
    further = ["folders", data, "--output", tmp_path / "second", "--epochs", 1, "--start-from"]

    assert "trained with other base classes" in run(*further, tmp_path / "first").output
    assert "is not the output" in run(*further, data, "--base-classes", 2).output
    assert run(*further, tmp_path / "first", "--base-classes", 2, "--paper").exit_code == 2
    assert not (tmp_path / "second").exists()

    result = run(*further, tmp_path / "first", "--base-classes", 2)
    assert result.exit_code == 0, result.output
    second = json.loads((tmp_path / "second/network.json").read_text())["training"]
    assert second["recipe"] == first["recipe"] | {"epochs": 1, "learning_rate": 0.05, "seed": 1}
    assert second["earlier"] == [{"recipe": first["recipe"], "epochs": first["epochs"]}]
