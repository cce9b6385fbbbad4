import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import push_samples, random_design

from neuroloom import Design, Format
from neuroloom.boards.catalogue import BOARDS
from neuroloom.golden.delays import fed_back
from neuroloom.golden.evaluate import evaluate
from neuroloom.hw import Unrolled
from neuroloom.hw.unrolled.sharing import signed_digits
from neuroloom.sim.vectors import corner_cases, random_codes


@given(st.integers(-(2**40), 2**40))
def test_signed_digits_add_up_and_are_never_adjacent(value):
    digits = signed_digits(value)
    assert sum(sign << shift for shift, sign in digits) == value
    assert (np.diff([shift for shift, _ in digits]) > 1).all()


@pytest.mark.parametrize("top", [1, 2, 128, 1 << 30])
@pytest.mark.parametrize("signed", [False, True])
def test_matrices_are_exact_at_their_limits(top, signed):
    rng = np.random.default_rng(top)
    weights = rng.integers(-top, top, (5, 4))
    weights[1], weights[2] = 0, [-4, 0, -16, 0]
    design = Design.of_matrix(weights, Format(8, signed))
    codes = np.vstack([corner_cases(design, rng), random_codes(design, 8, rng)])
    assert np.array_equal(push_samples(Unrolled(design, stalls=False), codes)[0], codes @ weights.T)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([20, 100, 400]), st.sampled_from([0, 5]))
def test_random_designs_give_golden_every_clock(seed, clock, dsps):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    assume(not fed_back(design.layers))
    core, codes = Unrolled(design, clock, BOARDS["ulx3s"].family.target, dsps), random_codes(design, 12, rng)
    outputs, starts, ends = push_samples(core, codes)
    assert np.array_equal(outputs, evaluate(design, codes))
    assert (ends - starts == core.latency).all() and (np.diff(ends) == 1).all()


def test_stalls_lose_nothing():
    rng = np.random.default_rng(0)
    design = Design.of_matrix(rng.integers(-128, 128, (8, 8)), Format(8))
    codes = random_codes(design, 60, rng)
    patterns = {"gaps": lambda *_: rng.random() < 0.2, "stalls": lambda _: rng.random() < 0.5}
    assert np.array_equal(push_samples(Unrolled(design), codes, 300, **patterns)[0], evaluate(design, codes))


def test_a_faster_clock_means_more_stages():
    design = Design.of_matrix(np.random.default_rng(0).integers(-128, 128, (8, 8)), Format(8))
    slow, usual, fast = (Unrolled(design, clock).latency for clock in (20, 100, 250))
    assert slow == 1 < usual < fast
