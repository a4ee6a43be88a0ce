from dataclasses import replace

import numpy as np
import pytest
import torch

from gmie_core.protocol.augmentation import augment
from gmie_core.protocol.datasets import ProtocolError
from gmie_core.protocol.training import RECIPES, BaseTraining, choose_recipe
from gmie_core.vision.encoders.resnet import build_network
from tests.gmie_core.protocol.layouts import picture

RECIPE = replace(RECIPES["cifar100"], epochs=3, batch_size=8)
LABELS = torch.arange(3).repeat(8)
PIXELS = torch.from_numpy(np.stack([picture(int(c), n, 16) for n, c in enumerate(LABELS)])).permute(
    0, 3, 1, 2
)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def training_in(folder, labels=LABELS, device="cpu", **changes):
    return BaseTraining(
        replace(RECIPE, **changes), PIXELS, labels, folder / "checkpoint", torch.device(device)
    )


@pytest.mark.parametrize(("name", "millions"), [("resnet20", 0.27), ("resnet18", 11.18)])
def test_the_networks_have_their_usual_size(name, millions):
    assert round(sum(weight.numel() for weight in build_network(name).parameters()) / 1e6, 2) == millions


@pytest.mark.parametrize("device", DEVICES)
def test_training_learns_the_classes(tmp_path, device):
    training = training_in(tmp_path, device=device, epochs=15, learning_rate=0.02)
    first, *_, last = training.run()
    assert last.cross_entropy < first.cross_entropy / 2
    assert training.accuracy(PIXELS, LABELS) == 100


def test_a_resumed_run_equals_an_unbroken_one_and_another_seed_does_not(tmp_path):
    unbroken, other = training_in(tmp_path / "a"), training_in(tmp_path / "b", seed=1)
    list(unbroken.run()), list(other.run())
    next(training_in(tmp_path / "c").run())
    resumed = training_in(tmp_path / "c")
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
