import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import push_samples, random_design

from neuroloom import Design, Format, load_model
from neuroloom.boards.catalogue import BOARDS
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.quantise.quantiser import Quantiser, Widths
from neuroloom.hw import PORTABLE, MacArray
from neuroloom.hw.array.plan import Backend
from neuroloom.hw.array.planner import plan_geometry
from neuroloom.hw.array.schedule import Geometry
from neuroloom.sim.vectors import corner_cases, random_codes

TARGETS = [PORTABLE, *(board.family.target for board in BOARDS.values())]


def check(array, design, codes):
    outputs, starts, ends = push_samples(array, codes)
    assert np.array_equal(outputs, evaluate(design, codes))
    assert ends[0] - starts[0] == array.latency
    assert (np.diff(ends) == array.interval).all()
    return outputs


@pytest.mark.parametrize("lanes", [*range(1, 18), 26, 49, 91, 100])
def test_7_by_13_at_any_lane_count(lanes):
    rng = np.random.default_rng(lanes)
    weights, bias = rng.integers(-128, 128, (7, 13)), rng.integers(-999, 999, 7)
    design = Design.of_matrix(weights, Format(8), bias)
    codes = np.vstack([corner_cases(design, rng)[:2], random_codes(design, 4, rng)])
    array = MacArray(design, lanes)
    assert array.plan.geometry.lanes == lanes
    assert np.array_equal(check(array, design, codes), codes @ weights.T + bias)


@pytest.mark.parametrize(
    ("weights", "extreme", "bits"), [([64, 64], 128, 9), ([-64, -64], -128, 8), ([-64, -65], -129, 9)]
)
def test_accumulators_are_just_wide_enough(weights, extreme, bits):
    design = Design.of_matrix(np.array([weights]), Format(1, signed=False))
    assert design.bounds[0].format.bits == bits
    assert extreme in check(MacArray(design, 1), design, corner_cases(design, np.random.default_rng(0)))


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.sampled_from(TARGETS))
def test_random_designs_and_grids(seed, rows, columns, drain, target):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    backend = Backend(design, target)
    drain = 1 if backend.reduced else drain
    plan = plan_geometry(backend, Geometry(rows * drain, columns * drain, drain))
    check(MacArray(design, plan), design, random_codes(design, min(2 * plan.credits + 2, 30), rng))


@pytest.mark.parametrize("seed", range(16))
def test_delay_lines_and_feedback(seed):
    rng = np.random.default_rng(seed)
    design = random_design(rng, remembers=True)
    check(MacArray(design, 8), design, random_codes(design, 9, rng))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(2, 24))
def test_stalls_lose_nothing_and_lone_samples_keep_their_latency(seed, lanes):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    array, codes = MacArray(design, lanes), random_codes(design, 12, rng)
    burst = array.latency
    patterns = {
        "gaps": lambda *_: rng.random() < 0.3,
        "stalls": lambda clock: clock // burst % 4 < 2 or rng.random() < 0.2,
    }
    outputs, _, _ = push_samples(array, codes, 12 * burst + 50 * array.interval, **patterns)
    assert np.array_equal(outputs, evaluate(design, codes))

    array, lone = MacArray(design, lanes), array.latency + 1
    _, starts, ends = push_samples(
        array, codes[:3], 3 * lone + 1, gaps=lambda clock, _: clock % lone >= array.input.beats
    )
    assert (ends - starts == array.latency).all()


def test_absent_blocks_cost_no_cycles():
    dense = np.random.default_rng(0).integers(1, 99, (16, 32))
    blocks = dense * np.kron(np.eye(4, dtype=int), np.ones((4, 8), int))
    plans = [plan_geometry(Backend(Design.of_matrix(w, Format(8)), PORTABLE), Geometry(1, 4)) for w in (dense, blocks)]
    assert [plan.interval for plan in plans] == [128, 32]


def test_digits_keeps_16_lanes_busy(digits):
    network = load_model(digits[0])
    design = Quantiser(network, digits[1])(Widths.uniform(network, 8, 8)).design
    array = MacArray(design, 16)
    check(array, design, design.input.encode(digits[1][:3]))
    assert 2368 / (16 * array.interval) >= 0.85
