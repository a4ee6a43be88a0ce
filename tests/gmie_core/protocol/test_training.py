import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize

from gmie_core.protocol.augmentation import augment
from gmie_core.protocol.datasets import ProtocolError
from gmie_core.protocol.recipes import OWN, PAPER, choose_recipe
from gmie_core.protocol.training import BaseTraining
from gmie_core.protocol.transfer_losses import contrastive_loss, separation
from gmie_core.vision.encoders.resnet import LAST_LAYER, WEIGHTS, build_network, save_trained
from tests.gmie_core.protocol.layouts import picture

RECIPE = replace(PAPER["cifar100"], epochs=3, batch_size=8)
#: Everything that gmie adds to the paper's recipe.
ADDED = {"muon": 0.2, "logit_scale": 32, "crop_scale": 0.75, "contrast": 0.1, "pull": 1}
BOTH_RECIPES = pytest.mark.parametrize("added", [{}, ADDED], ids=["paper", "own"])
LABELS = torch.arange(3).repeat(8)
PIXELS = torch.from_numpy(np.stack([picture(int(c), n, 16) for n, c in enumerate(LABELS)])).permute(
    0, 3, 1, 2
)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def training_in(folder, labels=LABELS, device="cpu", start=None, **changes):
    return BaseTraining(
        replace(RECIPE, **changes), PIXELS, labels, folder / "checkpoint", torch.device(device), start
    )


@pytest.mark.parametrize(("name", "millions"), [("resnet20", 0.27), ("resnet18", 11.18)])
def test_the_networks_have_their_usual_size(name, millions):
    assert round(sum(weight.numel() for weight in build_network(name).parameters()) / 1e6, 2) == millions


@pytest.mark.parametrize("device", DEVICES)
@BOTH_RECIPES
def test_training_learns_the_classes(tmp_path, device, added):
    training = training_in(tmp_path, device=device, epochs=15, learning_rate=0.02, **added)
    first, *_, last = training.run()
    assert last.cross_entropy < first.cross_entropy / 2
    assert training.accuracy(PIXELS, LABELS) == 100


def test_a_network_that_is_trained_further_starts_with_what_it_knew(tmp_path):
    first = training_in(tmp_path / "a", epochs=15, learning_rate=0.02)
    list(first.run())
    save_trained(tmp_path, first.model.network, 16, LAST_LAYER, {})
    second = training_in(tmp_path / "b", start=tmp_path / WEIGHTS, seed=1)
    torch.testing.assert_close(second.model.network.state_dict(), first.model.network.state_dict())
    assert second.accuracy(PIXELS, LABELS) == 100

    next(second.run())
    with pytest.raises(ProtocolError, match=r"other settings \(start\)"):
        training_in(tmp_path / "b", seed=1)


@BOTH_RECIPES
def test_a_resumed_run_equals_an_unbroken_one_and_another_seed_does_not(tmp_path, added):
    unbroken, other = training_in(tmp_path / "a", **added), training_in(tmp_path / "b", seed=1, **added)
    list(unbroken.run()), list(other.run())
    next(training_in(tmp_path / "c", **added).run())
    resumed = training_in(tmp_path / "c", **added)
    assert [epoch.number for epoch in resumed.run()] == [2, 3]
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)
    assert not torch.equal(other.model.patterns, unbroken.model.patterns)


@pytest.mark.parametrize(("changes", "cause"), [({"gml": 0}, "gml"), ({"labels": LABELS.flip(0)}, "images")])
def test_a_run_does_not_resume_with_other_settings_or_data(tmp_path, changes, cause):
    next(training_in(tmp_path).run())
    with pytest.raises(ProtocolError, match=rf"other settings \({cause}\)"):
        training_in(tmp_path, **changes)


# The distance is a sine, which starts near 1 and falls slowly: at weight 1, eight epochs take off some 4%.
# So GML gets a weight at which a fall of 10% is due.
@pytest.mark.parametrize(
    ("option", "weight", "term"), [("gml", 10, "distance"), ("orthogonality", 1, "orthogonality")]
)
def test_each_optional_loss_lowers_its_term(tmp_path, option, weight, term):
    *_, off = training_in(tmp_path / "off", epochs=8, **{option: 0}).run()
    *_, on = training_in(tmp_path / "on", epochs=8, **{option: weight}).run()
    assert getattr(on, term) < 0.9 * getattr(off, term)


def test_a_checkpoint_of_the_first_release_resumes_with_the_papers_recipe(tmp_path):
    next(training_in(tmp_path).run())
    with safe_open(tmp_path / "checkpoint", "pt") as file:
        metadata = file.metadata()
    identity = {k: v for k, v in json.loads(metadata["identity"]).items() if k not in {*ADDED, "muon_decay"}}
    tensors = {name: tensor.clone() for name, tensor in load_file(tmp_path / "checkpoint").items()}
    save_file(tensors, tmp_path / "checkpoint", metadata | {"identity": json.dumps(identity)})
    assert [epoch.number for epoch in training_in(tmp_path).run()] == [2, 3]
    with pytest.raises(ProtocolError, match=r"other settings \(muon\).*--paper"):
        training_in(tmp_path, muon=0.2)


@pytest.mark.parametrize(("muon", "is_even"), [(0, False), (0.2, True)])
def test_muon_moves_a_kernel_about_equally_far_in_every_direction(tmp_path, muon, is_even):
    training = training_in(tmp_path, epochs=1, batch_size=len(LABELS), muon=muon)
    kernel = training.model.network.blocks[-1].conv2.weight
    before = kernel.detach().clone()
    list(training.run())
    moves = torch.linalg.svdvals((kernel.detach() - before).flatten(1))
    assert (moves.median() > moves.max() / 2) == is_even


def test_separation_is_the_mean_cosine_distance_between_classes():
    features = normalize(torch.tensor([[1.0, 0], [0, 1], [1, 0]]))
    assert separation(features @ features.T, torch.tensor([0, 0, 1])) == 0.5
    assert separation(features @ features.T, torch.tensor([0, 0, 0])) == 0


def test_the_contrastive_loss_asks_each_view_for_its_own_partner():
    def loss(*images):
        features = torch.eye(4)[list(images)]
        return contrastive_loss(32 * features @ features.T, pairs=2)

    assert loss(0, 1, 2, 3, 0, 1) < 1e-6
    assert loss(0, 1, 2, 3, 1, 0) == pytest.approx(32)


def test_the_papers_recipe_can_be_chosen_and_has_nothing_of_gmies():
    assert choose_recipe("cifar100", None, None) == OWN["cifar100"] != PAPER["cifar100"]
    paper = choose_recipe("cifar100", "resnet20", None, paper=True)
    assert (paper.epochs, paper.logit_scale, paper.muon, paper.contrast, paper.pull) == (600, 16, 0, 0, 0)


@pytest.mark.parametrize(("network", "pretrained"), [("resnet20", None), (None, False)])
def test_a_folder_that_starts_from_scratch_does_not_get_a_benchmarks_short_recipe(network, pretrained):
    recipe = choose_recipe("folders", network, pretrained)
    assert (recipe.epochs, recipe.batch_size, recipe.muon) == (600, 128, 0)


def test_a_diverging_run_stops_with_advice(tmp_path):
    with pytest.raises(ProtocolError, match="Lower the learning rate"):
        list(training_in(tmp_path, learning_rate=1e20).run())


def test_training_from_scratch_does_not_keep_the_fine_tuning_rate():
    recipe = choose_recipe("cub200", None, pretrained=False)
    assert (recipe.pretrained, recipe.input_size, recipe.learning_rate) == (False, 224, 0.1)


@pytest.mark.parametrize("device", DEVICES)
def test_each_image_of_a_batch_gets_its_own_seeded_view(device):
    batch = PIXELS[:1].repeat(8, 1, 1, 1)
    views = augment(batch.to(device), 0.5, torch.Generator().manual_seed(0)).cpu()
    assert len(views.unique(dim=0)) == 8
    torch.testing.assert_close(
        views, augment(batch, 0.5, torch.Generator().manual_seed(0)), atol=1e-2, rtol=0
    )
