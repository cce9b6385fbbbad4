"""How a Hopfield design is folded onto lanes: its exact timing and its memories' contents."""

from dataclasses import dataclass

import numpy as np

from ...golden.errors import InputError
from ...golden.hopfield.design import NOISE, WARM_UP, HopfieldDesign, Mode, Timing
from ...golden.ports import Port
from ..loader import Image, to_bytes
from ..pipeline import tree_latency
from ..target import PORTABLE, Target

NOISE_BITS = int(NOISE.max()).bit_length()


@dataclass(frozen=True, eq=False)
class Layout:
    """Neuron `fold * lanes + lane` is worked on by `lane`, in clock `fold` of each pass over the fields."""

    design: HopfieldDesign
    lanes: int
    target: Target = PORTABLE

    def __post_init__(self) -> None:
        if not 1 <= self.lanes <= self.design.size:
            raise InputError(f"--lanes must be from 1 to {self.design.size}, not {self.lanes}")

    @property
    def folds(self) -> int:
        return -(-self.design.size // self.lanes)

    @property
    def graded(self) -> bool:
        return self.design.rungs.size > 0

    @property
    def output(self) -> Port:
        return Port.single_beat(self.design.size, self.design.output.format)

    @property
    def input(self) -> Port:
        return Port.single_beat(self.design.input.count, self.design.input.format)

    @property
    def issue_latency(self) -> int:
        """A row's address takes a clock to count from, and another to work out unless it is only wiring."""
        return (self.folds > 1) + (self.folds.bit_count() > 1)

    @property
    def burst_latency(self) -> int:
        """From a set of neurons to the first of their tokens."""
        return 2 + self.issue_latency

    @property
    def row_latency(self) -> int:
        return self.target.read_latency(self.lanes * self.folds**2, self.design.writable)

    @property
    def change_latency(self) -> int:
        """A clock to negate a row. An unfolded recall waits on it every round, so a registered row goes without."""
        design = self.design
        return int(self.folds > 1 or self.row_latency == 1 or design.stochastic or design.hebb_bits > 0)

    @property
    def fields_latency(self) -> int:
        """From a token to the last of the fields that it changes."""
        return self.issue_latency + self.folds - 1 + self.row_latency + self.change_latency + 1 + self.graded

    @property
    def search_latency(self) -> int:
        """From there to the result of the search."""
        return 1 + (tree_latency(self.lanes) + 1) // 2 + (self.folds > 1)

    @property
    def loop_latency(self) -> int:
        """From one replica's flip to its next, at the soonest."""
        return self.fields_latency + self.search_latency + 2

    @property
    def period(self) -> int:
        return max(self.loop_latency, self.design.replicas * self.folds)

    @property
    def noise_latency(self) -> int:
        return 1 + self.target.read_latency(len(NOISE)) + tree_latency(NOISE_BITS)

    @property
    def closing_latency(self) -> int:
        """From the last fields of a synchronous run until its energy is known."""
        return max(self.search_latency + 1, 3)

    @property
    def timing(self) -> Timing:
        design, per_round = self.design, self.burst_latency + self.fields_latency + 1 - self.folds
        if design.stochastic:
            return Timing(WARM_UP + self.noise_latency + 2 + (design.replicas - 1) * self.folds, self.period, 0, 0)
        if design.mode is Mode.SYNC:
            return Timing(self.closing_latency - 1, 0, self.folds, per_round)
        return Timing(1, self.period, self.folds, per_round)

    def _folded(self, values: np.ndarray) -> np.ndarray:
        """Pads the last axis, and splits it into (fold, lane)."""
        padding = [(0, 0)] * (values.ndim - 1) + [(0, -self.design.size % self.lanes)]
        return np.pad(values, padding).reshape(*values.shape[:-1], self.folds, self.lanes)

    def images(self) -> dict[str, Image]:
        """The memories, in the order in which a reloadable engine takes them."""
        design = self.design
        # Rows are ordered by (lane, fold), so that with 2**k folds an address needs no multiplier.
        rows = self._folded(self._folded(design.weights).transpose(1, 2, 0)).transpose(3, 2, 0, 1)
        images = {
            "weights": Image.of(rows.reshape(-1, self.lanes), design.weight_format.bits),
            "fields": Image.of(self._folded(design.bias + design.weights @ design.start), design.field_format.bits),
        }
        if design.stochastic:
            images["temperatures"] = Image.of(design.temperatures[:, None], self.temperature_bits)
        return images

    def image(self) -> bytes:
        """The design as bytes for a reloadable engine of the same size, lanes and widths."""
        return to_bytes(self.images().values())

    @property
    def temperature_bits(self) -> int:
        return max(int(self.design.temperatures.max(initial=0)).bit_length(), 1)

    @property
    def start_levels(self) -> Image:
        return Image.of(self._folded(self.design.start), self.design.output.format.bits)
