import pytest

from gmie_worker.metrics import harmonic_mean, wilson_interval


@pytest.mark.parametrize(
    ("right", "count", "expected"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1))]
)
def test_the_interval_is_wilsons(right, count, expected):
    assert wilson_interval(right / count, count) == pytest.approx(expected, abs=1e-4)


def test_the_harmonic_mean_is_zero_when_nothing_is_right_and_null_without_new_classes():
    assert (harmonic_mean(0, 0), harmonic_mean(0.9, None), harmonic_mean(1, 0.25)) == (0, None, 0.4)
