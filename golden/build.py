"""What a build directory records of its core, so that it works when moved or when the model is gone."""

from dataclasses import dataclass, field

import numpy as np

from .data.samples import Columns
from .design import Design
from .evaluate import evaluate
from .hopfield.boltzmann import BoltzmannMachine
from .hopfield.design import HopfieldDesign, Timing
from .hopfield.memory import Memory
from .network import Network
from .ports import Port
from .problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Build:
    top: str
    board: str | None
    model: Network | Memory | BoltzmannMachine | Problem
    design: Design | HopfieldDesign
    input: Port
    output: Port
    latency: int
    interval: int
    lanes: int
    columns: Columns
    output_names: tuple[str, ...]
    samples: np.ndarray
    """A few real rows as input codes, for `verify`."""
    probe: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    """For each value of the core's `probe_index`: the layer, first neuron and number of sums shown."""
    timing: Timing | None = None
    """Set if a sample's clocks depend on its values; `latency` is then that of a typical one."""

    @property
    def multipliers(self) -> int:
        return self.lanes if self.probe.size else 0

    @property
    def has_memory(self) -> bool:
        return isinstance(self.design, Design) and self.design.has_memory

    @property
    def longest(self) -> int:
        """More clocks than any sample can take; for a stochastic core, at the hold that it was built with."""
        if self.timing is None or not isinstance(self.design, HopfieldDesign):
            return self.latency + self.interval
        design = self.design
        if design.stochastic:
            return self.latency * (1 if design.mode == "anneal" else design.size + 1) + 1
        moves = np.array((design.limit + design.top + 1) * (design.size + 1))
        return int(self.timing.cycles(moves, moves, moves))

    @property
    def sample_clocks(self) -> int:
        """The clocks that one of `samples` adds to a stream."""
        if self.timing is None or not isinstance(self.design, HopfieldDesign):
            return self.interval
        from .hopfield.dynamics import run

        return int(run(self.design, self.samples[:16]).cycles(self.timing).mean())

    def evaluate(self, codes: np.ndarray) -> np.ndarray:
        """The golden model's output codes."""
        if isinstance(self.design, Design):
            return evaluate(self.design, codes)
        from .hopfield.dynamics import run

        return run(self.design, codes).states
