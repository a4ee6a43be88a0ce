import pytest

from gmie_core.measures import wilson_interval


@pytest.mark.parametrize(
    ("right", "count", "expected"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1))]
)
def test_the_interval_is_wilsons(right, count, expected):
    assert wilson_interval(right / count, count) == pytest.approx(expected, abs=1e-4)
