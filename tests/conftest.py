import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `grocery/`, `cifar100/` and `formats/`."""
    if "GMIE_TEST_DATA" not in os.environ:
        pytest.skip("GMIE_TEST_DATA does not name a folder of real photos")
    return Path(os.environ["GMIE_TEST_DATA"])
