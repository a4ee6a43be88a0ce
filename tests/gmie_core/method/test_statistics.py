import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch.testing import assert_close

from gmie_core.method import State, run_session
from gmie_core.method.shots import Shots
from gmie_core.method.space import BAND, Space
from gmie_core.method.statistics import Statistics


def examples(seed):
    """Every third shot has two crops."""
    generator = torch.Generator().manual_seed(seed)
    views = torch.randn(40, 3, 6, generator=generator) + 1
    return views, torch.cat([torch.arange(7), torch.randint(7, (33,), generator=generator)])


def part(views, labels, rows):
    crops = {at: views[row, 1:] for at, row in enumerate(rows) if row % 3 == 0}
    return Shots(views[rows, 0], labels[rows], crops), labels[rows]


def statistics_of(embeddings, labels):
    return Statistics.empty(embeddings.shape[1]).plus(Shots(embeddings, labels, {}), labels)


@given(seed=st.integers(0, 999), cut=st.integers(1, 39))
def test_statistics_do_not_depend_on_how_the_images_were_split_and_crops_share_a_shot_s_weight(seed, cut):
    views, y = examples(seed)
    pooled = Statistics.empty(6).plus(*part(views, y, range(cut))).plus(*part(views, y, range(cut, 40)))
    views = views[:, [0, 0, 0, 1, 2]]  # the whole image weighs as much as three crops
    weighted = normalize(torch.where(torch.arange(40)[:, None, None] % 3 == 0, views, views[:, :1]), dim=2)
    groups = [weighted[y == label].flatten(0, 1) for label in range(7)]
    assert pooled.counts.tolist() == y.bincount().tolist()
    assert_close(pooled.means, torch.stack([group.mean(0) for group in groups]))
    assert_close(pooled.scatter, sum(len(group) / 5 * group.T.cov(correction=0) for group in groups))


@given(seed=st.integers(0, 999), cut=st.integers(7, 39))
def test_taking_images_out_leaves_the_statistics_of_the_rest(seed, cut):
    views, y = examples(seed)
    left = Statistics.empty(6).plus(*part(views, y, range(40))).minus(*part(views, y, range(cut, 40)))
    rest = Statistics.empty(6).plus(*part(views, y, range(cut)))
    assert left.degrees_of_freedom == rest.degrees_of_freedom
    assert_close(left.means, rest.means)
    assert_close(left.scatter, rest.scatter)


def test_whitening_evens_out_the_variation_within_classes(world):
    x, y = world(range(10), 200)
    statistics = statistics_of(x, y)
    whitening = Space(statistics, plain=False).whitening
    assert torch.linalg.cond(statistics.scatter) > 50
    assert torch.linalg.cond(whitening.T @ statistics.scatter @ whitening) < 3


@pytest.mark.parametrize("dimension", [BAND - 1, BAND, 2 * BAND + 1])
def test_the_whitening_matrix_does_what_whiten_does(dimension):
    generator = torch.Generator().manual_seed(0)
    x = normalize(torch.randn(300, 20, generator=generator) @ torch.randn(20, dimension, generator=generator))
    space = Space(statistics_of(x, torch.arange(300) % 10), plain=False)
    assert_close((x - space.centre) @ space.whitening, space.whiten(x), atol=1e-4, rtol=0)


def test_a_bare_state_scores_alike_and_leaves_nothing_behind_in_its_source(world):
    x, y = world(range(10), 5)
    state = run_session(None, x, y).state
    stored = State.from_bytes(state.to_bytes())
    assert_close(stored.bare().scores(x), state.scores(x))
    assert not vars(stored).keys() & {"scorer", "patterns"}
    assert not vars(stored.space).keys() & {"_fit", "whitening"}


@pytest.mark.parametrize("classes", [8, 40])
def test_the_noise_is_that_of_fresh_images_and_not_of_the_fitted_ones(world, classes):
    space = Space(statistics_of(*world(range(classes), 5)), plain=False)
    fresh = statistics_of(*world(range(classes), 100, seed=1))
    actual = (space.whitening.T @ fresh.scatter @ space.whitening).trace() / fresh.degrees_of_freedom
    assert space.noise == pytest.approx(float(actual), rel=0.2)


def test_a_class_with_few_shots_gets_the_larger_gain(world):
    gains = run_session(run_session(None, *world(range(5), 200)).state, *world([5], 2)).state.patterns.gains
    assert gains[:5].max() < 1.01
    assert gains[5] > 1.1
