"""Files that a released version saved must open whole. Never write these fixtures again."""

from pathlib import Path

import numpy as np
import pytest

from neuroloom import load_model
from neuroloom.golden import archive
from neuroloom.golden.build import Build

FOLDER = Path(__file__).parent / "fixtures/format1"
ANSWERS = np.load(FOLDER / "answers.npz")


@pytest.mark.parametrize("name", ["classifier", "elman", "memory", "learner"])
def test_designs(name):
    build = archive.load(FOLDER / f"{name}_design.npz", Build)
    assert np.array_equal(build.evaluate(build.samples), ANSWERS[name])


@pytest.mark.parametrize("name", ["classifier", "elman", "memory"])
def test_models(name):
    np.testing.assert_allclose(load_model(FOLDER / f"{name}.npz")(ANSWERS["rows"]), ANSWERS[f"{name}_float"])
