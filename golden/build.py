"""What a build directory records of its core, so that it works when moved or when the model is gone."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .data.samples import Columns
from .design import Design
from .evaluate import Stream
from .hopfield.boltzmann import BoltzmannMachine
from .hopfield.design import HEADER, HopfieldDesign, Timing
from .hopfield.memory import Memory
from .learning.design import FIELDS, LearningDesign
from .learning.model import Learner
from .network import Network
from .ports import Port
from .problems.problem import Problem

SAMPLES_KEPT = 64


@dataclass(frozen=True, eq=False)
class Build:
    top: str
    board: str | None
    model: Network | Memory | BoltzmannMachine | Problem
    design: Design | HopfieldDesign | LearningDesign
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
    step_interval: int = 0
    """For a learning core, the clocks of a sample that is learnt from."""

    @property
    def input_names(self) -> tuple[str, ...]:
        """Of every value in a packet."""
        if not isinstance(self.design, LearningDesign):
            return (*HEADER[: self.design.input.count - self.design.features.count], *self.columns.titles)
        header = (*FIELDS, *(f"target {name}" for name in self.output_names[: self.design.targets]))
        return (*header, *[""] * (self.design.header - len(header)), *self.columns.titles)

    @property
    def multipliers(self) -> int:
        return self.lanes if self.probe.size or isinstance(self.design, LearningDesign) else 0

    @property
    def remembers(self) -> bool:
        """Whether an answer can depend on earlier samples."""
        if isinstance(self.design, Design):
            return isinstance(self.model, Network) and self.model.has_memory
        return isinstance(self.design, LearningDesign) or self.design.hebb_bits > 0

    @property
    def longest(self) -> int:
        """More clocks than any sample can take; for a stochastic core, at the hold that it was built with."""
        if self.timing is None or not isinstance(self.design, HopfieldDesign):
            return self.latency + max(self.interval, self.step_interval)
        design = self.design
        if design.stochastic:
            return self.latency * (1 if design.mode == "anneal" else design.size + 1) + 1
        moves = np.array((design.limit + design.top + 1) * (design.size + 1))
        return int(self.timing.cycles(moves, moves, moves))

    @property
    def sample_clocks(self) -> int:
        """The clocks that one of `samples` adds to a stream."""
        if self.timing is None or not isinstance(self.design, HopfieldDesign):
            return max(self.interval, self.step_interval)
        return max(int(self.golden().run(self.samples[:16]).cycles(self.timing).mean()), self.step_interval)

    def golden(self) -> Any:
        """The golden model at power-up: call it with rows of input codes. Its `reset` does what `rst` does."""
        if isinstance(self.design, HopfieldDesign):
            from .hopfield.session import Session

            return Session(self.design)
        return Learner(self.design) if isinstance(self.design, LearningDesign) else Stream(self.design)

    def evaluate(self, codes: np.ndarray) -> np.ndarray:
        """The golden model's output codes, from power-up."""
        return self.golden()(codes)
