from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HOPFIELD_MODES, random_hopfield, simulate

from neuroloom import Memory
from neuroloom.boards.catalogue import BOARDS
from neuroloom.golden.hopfield import dynamics
from neuroloom.golden.hopfield.design import WARM_UP, HopfieldDesign, Mode, Outcome
from neuroloom.golden.hopfield.session import Session
from neuroloom.hw import PORTABLE, Hopfield
from neuroloom.hw.hopfield.layout import Layout
from neuroloom.hw.hopfield.noise import RandomSource
from neuroloom.sim.vectors import mixed

TARGETS = [PORTABLE, *(board.family.target for board in BOARDS.values())]


async def one_run(ctx, engine, row):
    ctx.set(engine.i.payload, {"data": np.pad(row, (0, engine.input.per_beat - len(row))).tolist(), "last": 1})
    ctx.set(engine.i.valid, 1)
    ctx.set(engine.o.ready, 1)
    assert ctx.get(engine.i.ready)
    for clocks in range(1, 20_000):
        await ctx.tick()
        ctx.set(engine.i.valid, 0)
        if ctx.get(engine.o.valid):
            state, status = list(ctx.get(engine.o.payload.data)), ctx.get(engine.status)
            await ctx.tick()
            return state[: engine.design.size], status.outcome, status.flips, status.energy, clocks
    raise AssertionError("the run did not end")


async def compare(ctx, engine, design, codes):
    golden = Session(design).run(codes)
    columns = golden.states, golden.outcomes, golden.flips, golden.energies, golden.cycles(engine.timing)
    for row, expected in zip(codes, zip(*(column.tolist() for column in columns), strict=True), strict=True):
        assert await one_run(ctx, engine, row) == expected


def check(design, codes, lanes=None, target=PORTABLE):
    engine = Hopfield(design, lanes, target)

    async def bench(ctx):
        await compare(ctx, engine, design, np.asarray(codes))

    simulate(engine, bench)


def inputs_for(design, rng):
    if design.stochastic:
        return np.column_stack([rng.integers(0, 2**32, 3), [0, 2, 5]])
    return np.vstack([design.start, rng.integers(0, design.output.format.high + 1, (3, design.size))])


@pytest.mark.parametrize("mode", HOPFIELD_MODES)
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(TARGETS))
def test_states_status_and_cycles_equal_golden(mode, seed, target):
    rng = np.random.default_rng(seed)
    design = random_hopfield(rng, mode, int(rng.integers(1, 20)))
    check(design, inputs_for(design, rng), int(rng.integers(1, design.size + 1)), target)


@pytest.mark.parametrize("lanes", range(1, 10))
def test_every_lane_count_gives_the_same_results(lanes):
    design = replace(random_hopfield(np.random.default_rng(0), "anneal", 9), replicas=3)
    check(design, [[77, 4]], lanes)


@pytest.mark.parametrize("mode", ["async", "anneal"])
def test_wide_engines_whose_lanes_have_local_controls(mode):
    rng = np.random.default_rng(1)
    design = replace(random_hopfield(rng, mode, 70), limit=3, replicas=1 + (mode == "anneal"))
    check(design, inputs_for(design, rng)[1:2], 35, BOARDS["ulx3s"].family.target)


@pytest.mark.parametrize("mode", ["sync", "async", "continuous"])
def test_unfolded_engines_add_rows_straight_from_block_ram(mode):
    rng, target = np.random.default_rng(2), BOARDS["ulx3s"].family.target
    design = replace(random_hopfield(rng, mode, 33 if mode == "sync" else 17), limit=3)
    assert Layout(design, design.size, target).change_latency == 0
    check(design, inputs_for(design, rng)[:2], target=target)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from(["sync", "async"]), st.sampled_from(TARGETS))
def test_storing_recalling_and_reading_equal_golden(seed, update, target):
    rng = np.random.default_rng(seed)
    size, bits = int(rng.integers(1, 11)), int(rng.integers(2, 6))
    design = replace(Memory(np.zeros((size, size)), np.zeros((0, size)), update=update).learner(bits), limit=4)
    design, states = replace(design, hebb_step=int(rng.integers(1, 4))), rng.integers(0, 2, (3, size))
    packets = np.vstack([mixed(design, design.packets(states), 16, rng), design.read_packets()])
    check(design, packets, int(rng.integers(1, size + 1)), target)


def test_a_two_cycle_is_detected():
    design = HopfieldDesign(np.array([[0, -2], [-2, 0]]), np.array([1, 1]), Mode.SYNC)
    assert dynamics.run(design, np.array([[0, 0], [1, 0]])).outcomes.tolist() == [Outcome.TWO_CYCLE, Outcome.CONVERGED]
    check(design, [[0, 0], [1, 0]])


@pytest.mark.parametrize("mode", ["sync", "continuous", "anneal"])
@pytest.mark.parametrize("lanes", [2, 7])
def test_weights_reload_at_run_time(mode, lanes):
    rng = np.random.default_rng(5)
    first = replace(random_hopfield(rng, mode, 7), reloadable=True, base=np.zeros(0, int))
    order = rng.permutation(7)
    second = replace(
        first,
        weights=first.weights[np.ix_(order, order)],
        bias=first.bias[order],
        temperatures=first.temperatures[::-1],
    )
    engine, codes = Hopfield(first, lanes), inputs_for(first, rng)

    async def bench(ctx):
        await compare(ctx, engine, first, codes)
        for design in (second, first):
            for byte in Layout(design, lanes).image():
                ctx.set(engine.weights.payload, byte)
                ctx.set(engine.weights.valid, 1)
                await ctx.tick().until(engine.weights.ready)
            ctx.set(engine.weights.valid, 0)
            await ctx.tick().until(engine.i.ready)
            await compare(ctx, engine, design, codes)

    simulate(engine, bench)


def test_the_random_source_is_the_golden_one():
    source, numbers = RandomSource(), []

    async def bench(ctx):
        ctx.set(source.seed, 2027)
        ctx.set(source.load, 1)
        ctx.set(source.advance, 1)
        for step in range(WARM_UP + 300):
            ctx.set(source.stir, step <= WARM_UP)
            await ctx.tick()
            ctx.set(source.load, 0)
            numbers.append(ctx.get(source.draw))

    simulate(source, bench)
    assert numbers[WARM_UP:] == dynamics.draws(2027, 300).tolist()
