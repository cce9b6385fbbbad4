"""Tests of a learning core. Its weights carry over from one test to the next, and so do golden's."""

import numpy as np

from ...golden.learning.design import Command, LearningDesign
from ..driver import Mismatch
from .scenario import Bench, require, scenario


@scenario
async def real_rows(bench: Bench) -> None:
    await bench.check(bench.job.rows)


@scenario
async def reported_cycles(bench: Bench) -> None:
    for command, interval in ((Command.INFER, bench.build.interval), (Command.LEARN, bench.build.step_interval)):
        packets = bench.job.rows[[0, 0, 0]].copy()
        packets[:, :2] = command, 8
        for simulated in np.diff(await bench.check(packets)):
            require("the interval", int(simulated), interval)


@scenario
async def all_weights(bench: Bench) -> None:
    """After many updates, with stalls and with inference mixed in."""
    design = bench.build.design
    assert isinstance(design, LearningDesign)
    bench.core.stall(bench.rng, 0.3, 0.3)
    await bench.check(bench.pick(4 * bench.job.allowance))
    bench.core.stall(bench.rng, 0, 0)
    try:
        await bench.check(design.read_packets())
    except Mismatch as error:
        raise Mismatch(f"reading the weights, {error}") from None
