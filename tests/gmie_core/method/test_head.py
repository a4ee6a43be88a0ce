"""The head, and what cross-validation gives it: calibration and warnings."""

import json
import math
from dataclasses import asdict, replace

import pytest
import torch
from torch.testing import assert_close

from gmie_core.method import (
    Calibration,
    Head,
    SessionSettings,
    calibrate,
    cross_validate,
    find_lookalikes,
    find_outliers,
    run_session,
)
from gmie_core.method.space import Space


def teach(x, y):
    state = run_session(None, x, y).state
    validation = cross_validate(state, x, y, torch.arange(len(y)) % 5)
    return state, validation, calibrate(state, validation)


def test_cross_validation_equals_refitting_without_each_fold(world):
    x, y = world(range(9), 5, spread=2)
    state, validation, _ = teach(x, y)
    for fold in range(5):
        out = torch.arange(len(y)) % 5 == fold
        rest = run_session(None, x[~out], y[~out], SessionSettings(steps=0)).state
        space = Space(rest.statistics, plain=False, noise=state.space.noise)  # these two carry over
        head = Head(replace(rest, space=space, crowding=state.crowding, corrections=rest.corrections[:0]))
        assert torch.equal(validation.predicted[out], head.classify(x[out]))
        assert_close(validation.own_score[out], head.scores(x[out]).diagonal(), atol=1e-4, rtol=0)


def test_cross_validation_is_at_chance_on_noise():
    x, y = torch.randn(200, 256, generator=torch.Generator().manual_seed(0)), torch.arange(200) // 20
    state, validation, calibration = teach(x, y)
    assert (Head(state).classify(x) == y).float().mean() > 0.9
    assert (validation.predicted == y).float().mean() < 0.2
    assert calibration.logit_scale < Calibration().logit_scale / 2


def test_a_one_image_class_competes_but_is_not_scored(world):
    x, y = world([3], 5, spread=0.3)
    _, validation, _ = teach(torch.cat([x, x[:1]]), torch.cat([y, torch.tensor([8])]))
    assert validation.scored.tolist() == [True] * 5 + [False]
    assert validation.predicted[0] == 8


def test_a_class_that_lies_wholly_in_one_fold_competes_there_but_is_not_scored(world):
    x, y = world([0, 1], 2)
    validation = cross_validate(run_session(None, x, y).state, x, y, torch.tensor([0, 0, 0, 1]))
    assert validation.scored.tolist() == [False, False, True, True]
    assert validation.rival.tolist() == [1, 1, 0, 0]


def test_cross_validation_refuses_images_that_were_not_learned(world):
    state = run_session(None, *world([0], 5)).state
    with pytest.raises(ValueError, match="has learned"):
        cross_validate(state, *world([1], 5), torch.arange(5))


@pytest.mark.parametrize("classes", [1, 2, 3, 12])
@pytest.mark.parametrize("shots", [1, 2, 5])
@pytest.mark.parametrize("spread", [0, 1e-4, 0.2])
def test_tiny_projects_and_identical_shots_give_a_sound_head(world, classes, shots, spread):
    state, validation, calibration = teach(*world(range(classes), shots, spread=spread))
    assert Calibration(**json.loads(json.dumps(asdict(calibration), allow_nan=False))) == calibration
    queries, truth = world(range(classes), 10, seed=1, spread=0.2)
    probabilities, _, unknown = Head(state, calibration)(queries)
    assert torch.equal(probabilities.argmax(1), truth)
    assert not unknown.any()
    assert find_outliers(state, validation) == []
    assert find_lookalikes(state, validation, range(classes)) == []


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_classes_with_one_and_the_same_embedding_share_the_probability(value):
    x = torch.full((10, 16), value)
    state, _, calibration = teach(x, torch.arange(10) // 5)
    assert_close(Head(state, calibration)(x)[0], torch.full((10, 2), 0.5), atol=0.02, rtol=0)


@pytest.mark.parametrize("level", [0, 3], ids=["centred", "all positive, as after a ReLU"])
def test_a_single_class_refuses_strangers_though_its_probability_is_one(world, level):
    def draw(classes, shots, seed):
        x, y = world(classes, shots, seed=seed, dimension=256, spread=0.4)
        return x + level, y

    state, _, calibration = teach(*draw([0], 5, 0))
    probabilities, _, unknown = Head(state, calibration)(draw(range(1, 100), 1, 1)[0])
    assert (probabilities == 1).all()
    assert unknown.float().mean() > 0.95
    assert Head(state, calibration)(draw([0], 100, 2)[0])[2].float().mean() <= 0.05


def test_a_varied_class_is_not_held_to_the_threshold_of_uniform_ones(world):
    uniform, varied = world(range(9), 10, spread=0.05), world([9], 10, spread=0.8)
    state, _, calibration = teach(torch.cat([uniform[0], varied[0]]), torch.cat([uniform[1], varied[1]]))
    queries, _ = world([9], 200, seed=1, spread=0.8)
    head = Head(state, calibration)
    refused = head(queries)[2].sum()
    head.to_looks.reaches[:] = head.to_looks.reaches.min()
    assert refused < head(queries)[2].sum() / 2


def test_strictness_runs_from_refusing_nothing_to_refusing_typical_images(world):
    state, _, calibration = teach(*world(range(5), 20, spread=0.5))
    heads = [Head(state, calibration, strictness=strictness) for strictness in (0, 0.25, 0.5, 0.75, 1)]
    assert [head.threshold for head in heads] == sorted({head.threshold for head in heads})
    assert heads[2].threshold == calibration.threshold
    queries, _ = world(range(5), 40, seed=1, spread=0.5)
    assert not heads[0](-queries)[2].any()
    assert 0.3 < heads[4](queries)[2].float().mean() < 0.7
    with pytest.raises(ValueError, match="from 0 to 1"):
        Head(state, strictness=math.nan)


def test_negatives_make_their_kind_unknown_and_spare_the_classes(world):
    state, _, calibration = teach(*world(range(5), 5, spread=0.5))
    head = Head(state, calibration, negatives=world([9], 3, spread=0.5)[0], strictness=0)
    assert head(world([9], 50, seed=1, spread=0.5)[0])[2].all()
    assert not head(world(range(5), 10, seed=1, spread=0.5)[0])[2].any()


def test_an_excluded_class_is_never_answered(world):
    x, y = world(range(4), 5, spread=0.2)
    state, _, calibration = teach(x, y)
    head = Head(state, calibration, exclude={2})
    assert head.class_ids.tolist() == [0, 1, 3]
    assert torch.equal(head.classify(x) == y, y != 2)
    assert torch.equal(head(x)[2], y == 2)
    with pytest.raises(ValueError, match="Every class is excluded"):
        Head(state, exclude=range(4))


def test_scores_have_a_gradient_and_ignore_length_and_batch(world):
    x, y = world(range(4), 5)
    head = Head(run_session(None, x, y).state)
    assert_close(head.scores(7 * x[:1]), head.scores(x)[:1])
    assert torch.autograd.grad(head.scores(x.requires_grad_())[0, 0], x)[0][0].norm() > 0


@pytest.mark.parametrize("spread", [1, 2])
def test_confidence_matches_accuracy_among_many_classes(world, spread):
    state, _, calibration = teach(*world(range(200), 10, spread=spread))
    queries, truth = world(range(200), 5, seed=1, spread=spread)
    confidence, predicted = Head(state, calibration)(queries)[0].max(1)
    assert float(confidence.mean()) == pytest.approx(float((predicted == truth).float().mean()), abs=0.08)


@pytest.mark.parametrize("source", [3, 99], ids=["of another class", "of no class"])
def test_a_planted_shot_is_the_only_outlier(world, source):
    x, y = world(range(6), 5, spread=0.3)
    x[7] = world([source], 1, seed=1, spread=0.3)[0]
    assert find_outliers(*teach(x, y)[:2]) == [7]


def test_one_thing_under_two_names_is_named_once(world):
    x, y = world([0, 1, 2, 3, 1], 5, spread=0.3)
    y[-5:] = 40
    state, validation, _ = teach(x, y)
    assert find_lookalikes(state, validation, [40]) == [(40, 1)]
    assert find_lookalikes(state, validation, [0, 1, 2, 3, 40]) == [(1, 40)]


def test_cross_validation_is_the_same_on_several_threads_and_in_inference_mode():
    generator = torch.Generator().manual_seed(0)
    labels, folds = torch.arange(12).repeat_interleave(5), torch.arange(60) % 5
    embeddings = torch.randn(12, 32, generator=generator)[labels] + torch.randn(60, 32, generator=generator)
    state = run_session(None, embeddings, labels).state
    alone = cross_validate(state, embeddings, labels, folds)
    with torch.inference_mode():
        together = cross_validate(state, embeddings.clone(), labels, folds, threads=4)
    torch.testing.assert_close(vars(together), vars(alone), rtol=0, atol=0)


def test_holding_out_whole_scenes_takes_the_flattery_out_of_bursts():
    chance = torch.Generator().manual_seed(0)
    scenes = torch.arange(240) // 4
    x = torch.randn(60, 64, generator=chance)[scenes] + 0.2 * torch.randn(240, 64, generator=chance)
    y = scenes // 3  # the classes mean nothing
    state = run_session(None, x, y).state
    by_shot, by_scene = cross_validate(state, x, y), cross_validate(state, x, y, scenes=scenes)
    assert (by_scene.predicted == y).float().mean() < 0.2 < 0.8 < (by_shot.predicted == y).float().mean()
    assert by_scene.estimated.all()


def test_tolerance_is_the_strictness_at_which_an_image_turns_unknown():
    calibration, strictness = Calibration(), torch.linspace(0, 1, 21)
    thresholds = torch.tensor([calibration.threshold_at(float(each)) for each in strictness])
    assert_close(calibration.tolerance(thresholds), strictness)
