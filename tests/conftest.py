import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import small_network

import neuroloom

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No result may come from an earlier run."""
    os.environ["NEUROLOOM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def inputs():
    if not os.environ.get("NEUROLOOM_INPUTS"):
        pytest.skip("NEUROLOOM_INPUTS does not name the folder of real models and data")
    return Path(os.environ["NEUROLOOM_INPUTS"])


@pytest.fixture(scope="session")
def digits():
    from neuroloom.flow.demos.digits import train_digits

    return train_digits()


@pytest.fixture
def rows():
    return np.random.default_rng(1).normal(size=(300, 6))


@pytest.fixture
def built(tmp_path, rows):
    """A small portable classifier."""
    neuroloom.build(small_network(), rows, tmp_path / "out", bits=8, lanes=4, name="tiny")
    return tmp_path / "out"
