import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from gmie_core.vision.backbones import PRESETS, fetch_backbone, resolve_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.encoders import timm_network
from gmie_core.vision.errors import BackboneError

CNN = "mobilenetv3_large_100.ra_in1k"


def fetch(name):
    (source,) = fetch_backbone(str(name))
    return source


@pytest.fixture
def timm_folder(tmp_path):
    """A copy of a model's repository on the hub."""
    config = timm.models.get_pretrained_cfg(CNN)
    described = {"architecture": config.architecture, "num_classes": 1000, "pretrained_cfg": config.to_dict()}
    (tmp_path / "config.json").write_text(json.dumps(described))
    shutil.copy(fetch(CNN).weights, tmp_path / "model.safetensors")
    return tmp_path


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_resolves_to_a_lasting_name(preset):
    name = resolve_backbone(preset)
    assert resolve_backbone(name) == name != preset


@pytest.mark.parametrize("name", ["dinov2-small", "mobilenet-v3"])
def test_a_pinned_network_is_prepared_as_timm_says(name):
    source = fetch(name)
    config = timm.models.get_pretrained_cfg(source.model)
    assert (source.mean, source.std) == (list(config.mean), list(config.std))
    assert (source.classes, source.revision) == (config.num_classes, timm_network.PINS[name].revision)


def test_a_name_without_a_tag_is_pinned_to_todays_weights():
    assert resolve_backbone(" resnet18 ") == "resnet18.a1_in1k"
    assert resolve_backbone("resnet18@96") == "resnet18.a1_in1k@96"


@pytest.mark.parametrize(
    "name",
    ["", "nonsense", "resnet18.nonsense", "hf-hub:timm/resnet18.a1_in1k", "resnet18@5", "a\0b", "x" * 5000],
    ids=lambda name: repr(name[:30]),
)
def test_any_other_name_is_refused(name):
    with pytest.raises(BackboneError, match=r"no backbone|input size"):
        resolve_backbone(name)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("colour+colour", "twice"),
        ("colour+", "no backbone"),
        ("light+colour", "no backbone"),
        ("siglip-base@336", "no backbone"),
        ("colour+" * 1000, "at most 4"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_list_of_encoders_is_refused(name, problem):
    with pytest.raises(BackboneError, match=problem):
        resolve_backbone(name)


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("vit_small_patch14_dinov2.lvd142m", "6b08414769b5e642c1b62b8d837ee1ec"),
        ("dinov2-small", "6b08414769b5e642c1b62b8d837ee1ec"),
        (CNN, "59df3ac061dd579d7bb91d45c6583e15"),
    ],
)
def test_a_fingerprint_that_projects_store_never_changes(name, fingerprint):
    assert fetch(name).fingerprint == fingerprint


def test_a_timm_name_keeps_the_weights_that_the_first_release_recorded(timm_folder, monkeypatch):
    weights = timm_folder / "model.safetensors"
    record = {"name": CNN, "weights": str(weights), "architecture": "mobilenetv3_large_100", "classes": 1000}
    record |= {"input_size": 224, "mean": [0.5] * 3, "std": [0.5] * 3, "licence": None, "arguments": {}}
    (timm_folder / "backbones").mkdir()
    (timm_folder / f"backbones/{CNN}.json").write_text(json.dumps(record))
    monkeypatch.setenv("GMIE_CACHE_DIR", str(timm_folder))
    assert fetch(CNN).weights == weights


def test_the_fingerprint_covers_the_preprocessing():
    backbone = fetch(CNN)
    changed = [replace(backbone, input_size=96), replace(backbone, mean=[0.5] * 3)]
    assert len({other.fingerprint for other in [backbone, *changed]}) == 3


def test_a_folder_copy_is_the_same_backbone_as_the_name(timm_folder):
    named, copied = fetch(CNN), fetch(timm_folder)
    images = 255 * torch.rand(1, 224, 224, 3)
    assert torch.equal(copied.build()(images), named.build()(images))
    assert copied.fingerprint == named.fingerprint


def test_a_folder_is_stored_by_its_absolute_path(timm_folder, monkeypatch):
    monkeypatch.chdir(timm_folder.parent)
    assert Path(resolve_backbone(f"./{timm_folder.name}/")) == timm_folder.resolve()


def test_a_plus_in_a_folders_name_joins_nothing(trained_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(trained_folder, tmp_path / "c++" / "net")
    assert fetch(folder).name == str(folder)
    monkeypatch.chdir(folder.parent)
    with pytest.raises(BackboneError, match="path without"):
        resolve_backbone("net+colour")


def test_a_folder_of_pickled_weights_is_refused(timm_folder):
    (timm_folder / "model.safetensors").rename(timm_folder / "pytorch_model.bin")
    with pytest.raises(BackboneError, match=r"model\.safetensors"):
        resolve_backbone(str(timm_folder))


def test_weights_that_lack_a_layer_are_refused(timm_folder):
    weights = load_file(fetch(CNN).weights)
    del weights["conv_head.bias"]
    save_file(weights, timm_folder / "model.safetensors")
    with pytest.raises(BackboneError, match=r"conv_head\.bias"):
        fetch(timm_folder).build()


def test_a_size_that_would_crop_the_image_is_refused():
    with pytest.raises(BackboneError, match="multiple of 14"):
        fetch("dinov2-small@200").build()


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("3:cpu:/docker/abc", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_cores_follow_the_tightest_cgroup_quota(own, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert available_cores(tmp_path, tmp_path / "own") == cores
