"""Tests of a learning core."""

import numpy as np

from ...golden.learning.design import Command
from .. import vectors
from .scenario import Bench, require, scenario


@scenario
async def real_rows(bench: Bench) -> None:
    await bench.check(bench.job.rows)


@scenario
async def corner_cases(bench: Bench) -> None:
    await bench.check(vectors.corner_cases(bench.build.design, bench.rng))


@scenario
async def reported_cycles(bench: Bench) -> None:
    for command, interval in ((Command.INFER, bench.build.interval), (Command.LEARN, bench.build.step_interval)):
        packets = bench.job.rows[[0, 0, 0]].copy()
        packets[:, :2] = command, 8
        for simulated in np.diff(await bench.check(packets)):
            require("the interval", int(simulated), interval)
