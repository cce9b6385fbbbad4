"""What the tests share. Each records its outcome beside the job."""

import functools
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import cocotb
import numpy as np

from ...golden import archive
from .. import vectors
from ..coverage import Coverage
from ..driver import CoreDriver, Mismatch
from ..job import JOB_VARIABLE, Job

LONG_STALL = 1000


@functools.cache
def _simulation() -> tuple[Path, Job, Any, Coverage]:
    """The job, and one golden model for all its tests, since no reset undoes learning."""
    job = archive.load(path := Path(os.environ[JOB_VARIABLE]), Job)
    return path.parent, job, job.build.golden(), Coverage(job.build)


class Bench:
    """One test's driver, random numbers and scoreboard."""

    def __init__(self, dut: Any, job: Job, golden: Any, coverage: Coverage, name: str) -> None:
        self.job, self.build, self.golden, self._coverage = job, job.build, golden, coverage
        self.rng = np.random.default_rng([job.seed, *name.encode()])
        patience = 10 * job.clocks + job.build.longest + 2 * LONG_STALL
        self.core = CoreDriver(dut, (self.build.input, self.build.output), patience)
        self.samples = 0
        self.faults: list[str] = []

    def watch(self) -> None:
        """Checks the pins at every clock from now on, which is slow."""
        self.core.watch(self.faults.append, self._coverage.clock)

    def pick(self, count: int) -> np.ndarray:
        return vectors.mixed(self.build.design, self.job.rows, count, self.rng)

    async def reset(self, clocks: int = 1) -> None:
        await self.core.reset(clocks)
        self.golden.reset()
        self._coverage.reset()

    async def expect(self, codes: np.ndarray) -> list[int]:
        clocks = await self.core.expect(outputs := self.golden(codes), self.samples)
        self._coverage.samples(codes, outputs)
        self.samples += len(codes)
        return clocks

    async def check(self, codes: np.ndarray) -> list[int]:
        self.core.send(codes)
        return await self.expect(codes)


def require(what: str, simulated: int, expected: int) -> None:
    if simulated != expected:
        raise Mismatch(f"{what} is {simulated} in the Verilog, and should be {expected}")


def seen(watcher: Any, event: str) -> Any:
    """The result of a task that should have ended by now. To await it would hang on a broken core."""
    if not watcher.done():
        raise Mismatch(f"the core gave an output without {event}")
    return watcher.result()


def scenario(body: Callable[[Bench], Awaitable[None]]) -> Any:
    """Makes a cocotb test that starts from reset, and demands that nothing is left over at its end."""

    @functools.wraps(body)
    async def test(dut: Any) -> None:
        folder, job, golden, coverage = _simulation()
        outcomes, bench = folder / "outcomes.jsonl", Bench(dut, job, golden, coverage, body.__name__)
        try:
            await bench.reset(2)
            if job.weights.size and not outcomes.exists():  # memories keep their contents after the first test
                await bench.core.load(bench.job.weights.tobytes())
            await body(bench)
            await bench.core.idle(bench.job.clocks)
            if not bench.core.sink.empty() or not bench.core.sink.idle():
                raise Mismatch("the core gave more output than it was asked for")
            if not bench.samples:
                raise Mismatch("no sample was checked")
        except Mismatch as error:
            bench.faults.append(str(error))
        with open(outcomes, "a") as file:
            print(json.dumps({"test": body.__name__, "samples": bench.samples, "faults": bench.faults}), file=file)
        (folder / "coverage.json").write_text(json.dumps(coverage.summary()))
        assert not bench.faults, bench.faults[0]

    return cocotb.test()(test)
