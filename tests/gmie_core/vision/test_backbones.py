import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from gmie_core.vision.backbones import PRESETS, BackboneError, fetch_backbone, resolve_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.embedding import load_embedder

CNN = "mobilenetv3_large_100.ra_in1k"


@pytest.fixture
def timm_folder(tmp_path):
    """A copy of a model's repository on the hub."""
    config = timm.models.get_pretrained_cfg(CNN)
    described = {"architecture": config.architecture, "num_classes": 1000, "pretrained_cfg": config.to_dict()}
    (tmp_path / "config.json").write_text(json.dumps(described))
    shutil.copy(fetch_backbone(CNN).weights, tmp_path / "model.safetensors")
    return tmp_path


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_resolves_to_a_name_in_timms_registry(preset):
    name = resolve_backbone(preset)
    assert timm.models.get_pretrained_cfg(name.partition("@")[0]).hf_hub_id
    assert resolve_backbone(name) == name != preset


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


def test_the_default_fingerprint_never_changes():
    assert fetch_backbone("default").fingerprint == "6b08414769b5e642c1b62b8d837ee1ec"


def test_the_fingerprint_covers_the_preprocessing():
    backbone = fetch_backbone(CNN)
    changed = [replace(backbone, input_size=96), replace(backbone, mean=[0.5] * 3)]
    assert len({other.fingerprint for other in [backbone, *changed]}) == 3


def test_a_folder_copy_is_the_same_backbone_as_the_name(timm_folder):
    named, copied = fetch_backbone(CNN), fetch_backbone(str(timm_folder))
    images = torch.rand(1, 3, 224, 224)
    assert torch.equal(copied.build()(images), named.build()(images))
    assert copied.fingerprint == named.fingerprint


def test_a_folder_is_stored_by_its_absolute_path(timm_folder, monkeypatch):
    monkeypatch.chdir(timm_folder.parent)
    assert Path(resolve_backbone(f"./{timm_folder.name}/")) == timm_folder.resolve()


def test_a_folder_of_pickled_weights_is_refused(timm_folder):
    (timm_folder / "model.safetensors").rename(timm_folder / "pytorch_model.bin")
    with pytest.raises(BackboneError, match=r"model\.safetensors"):
        resolve_backbone(str(timm_folder))


def test_weights_that_lack_a_layer_are_refused(timm_folder):
    weights = load_file(fetch_backbone(CNN).weights)
    del weights["conv_head.bias"]
    save_file(weights, timm_folder / "model.safetensors")
    with pytest.raises(BackboneError, match=r"conv_head\.bias"):
        fetch_backbone(str(timm_folder)).build()


def test_a_size_that_would_crop_the_image_is_refused():
    with pytest.raises(BackboneError, match="multiple of 14"):
        fetch_backbone(f"{PRESETS['default']}@200").build()


def test_an_unusable_cache_folder_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(BackboneError, match="GMIE_CACHE_DIR"):
        load_embedder("default")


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
