"""How far a measured share may be from the true one."""

import math

Z_95 = 1.959964


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share of `count` independent trials."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))
