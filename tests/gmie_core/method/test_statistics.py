import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch.testing import assert_close

from gmie_core.method.space import Patterns, Space
from gmie_core.method.statistics import Statistics


def examples(seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(40, 6, generator=generator) + 1, torch.randint(
        -3, 4, (40,), generator=generator
    ) * 10**12


@given(seed=st.integers(0, 999), cut=st.integers(1, 39))
def test_statistics_do_not_depend_on_how_the_images_were_split(seed, cut):
    x, y = examples(seed)
    pooled = Statistics.of(x[:cut], y[:cut]).plus(Statistics.of(x[cut:], y[cut:]))
    groups = [normalize(x[y == label]) for label in y.unique()]
    assert pooled.counts.tolist() == [len(group) for group in groups]
    assert_close(pooled.means, torch.stack([group.mean(0) for group in groups]))
    assert_close(pooled.scatter, sum(len(group) * group.T.cov(correction=0) for group in groups))


@given(seed=st.integers(0, 999), cut=st.integers(1, 39))
def test_taking_images_out_leaves_the_statistics_of_the_rest(seed, cut):
    x, y = examples(seed)
    left, rest = Statistics.of(x, y).minus(Statistics.of(x[:cut], y[:cut])), Statistics.of(x[cut:], y[cut:])
    assert_close(left.counts[left.counts > 0], rest.counts)
    assert_close(left.means[left.counts > 0], rest.means)
    assert_close(left.scatter, rest.scatter)


def test_whitening_evens_out_the_variation_within_classes(world):
    x, y = world(range(10), 200)
    statistics = Statistics.of(x, y)
    whitening = Space.fit(statistics, plain=False).whitening
    assert torch.linalg.cond(statistics.scatter) > 50
    assert torch.linalg.cond(whitening.T @ statistics.scatter @ whitening) < 3


@pytest.mark.parametrize("classes", [8, 40])
def test_the_noise_is_that_of_fresh_images_and_not_of_the_fitted_ones(world, classes):
    space = Space.fit(Statistics.of(*world(range(classes), 5)), plain=False)
    fresh = Statistics.of(*world(range(classes), 100, seed=1))
    actual = (space.whitening.T @ fresh.scatter @ space.whitening).trace() / fresh.degrees_of_freedom
    assert space.noise == pytest.approx(float(actual), rel=0.2)


def test_a_class_with_few_shots_gets_the_larger_gain(world):
    statistics = Statistics.of(*world(range(5), 200)).plus(Statistics.of(*world([5], 2)))
    gains = Patterns.of(statistics, Space.fit(statistics, plain=False)).gains
    assert gains[:5].max() < 1.01
    assert gains[5] > 1.1
