"""The integer design of a learning core, and its packets.

A packet is a header (`command`, `rate`, `index`, `extra`), any target values, zeros up to a whole beat,
and the inputs. The step size is `2**-rate`.
"""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from ..design import Coding, Design, Transfer
from ..formats import Format
from ..ports import Port

VALUE = Format(14, fraction=9)
ERROR = Format(16, fraction=17)  # an error that has been scaled by the step size
SLOPE = Format(5, signed=False, fraction=4)
WORD = Format(16)
ONE = 1 << VALUE.fraction
RATE_BITS = 4
DITHER_BITS, DITHER_STEP = 16, 40503  # the golden ratio's fraction, whose multiples spread most evenly
FIELDS = ("command", "rate", "index", "extra")
_WIDEST_BEAT = 16


class Rule(StrEnum):
    PERCEPTRON = "perceptron"
    DELTA = "delta"
    BACKPROP = "backprop"
    HEBB = "hebb"
    COMPETITIVE = "competitive"
    REWARD = "reward"


class Command(IntEnum):
    INFER = 0
    LEARN = 1
    """`index` is the class or the action, and `extra` the reward or the neighbourhood's radius."""
    READ = 2
    """Gives the weights of word `index`, from lane `extra` on."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A function of a value: shift it right with rounding, then apply the transfer."""

    transfer: Transfer
    shift: int


@dataclass(frozen=True, eq=False)
class LearningDesign:
    """A chain of layers that learn, after a `front` of layers that do not.

    The last column of each of `weights` is for the constant input. `features` codes the user's inputs, and
    `output` the outputs and targets. With a `momentum` of k, a velocity loses 2**-k of itself each step.
    `columns` is the width of a map.
    """

    rule: Rule
    weights: tuple[np.ndarray, ...]
    weight_format: Format
    features: Coding
    output: Coding
    classifies: bool = False
    activation: Curve | None = None
    slope: Curve | None = None
    square: Curve | None = None
    front: Design | None = None
    lanes: int = 1
    momentum: int = 0
    dither: bool = True
    columns: int = 1

    @property
    def constant(self) -> int:
        return 0 if self.rule in (Rule.HEBB, Rule.COMPETITIVE) else ONE

    @property
    def neurons(self) -> int:
        return len(self.weights[-1])

    @property
    def targets(self) -> int:
        """How many target values a packet has."""
        return self.neurons * (self.rule in (Rule.DELTA, Rule.BACKPROP) and not self.classifies)

    @property
    def needs_index(self) -> bool:
        return self.rule not in (Rule.HEBB, Rule.COMPETITIVE) and not self.targets

    @property
    def per_beat(self) -> int:
        widest = 1 if self.front else min(max(self.lanes // 3, 1), _WIDEST_BEAT)
        return max(count for count in range(1, widest + 1) if self.lanes % count == 0)

    @property
    def header(self) -> int:
        """The codes before the inputs."""
        return -(-(len(FIELDS) + self.targets) // self.per_beat) * self.per_beat

    @cached_property
    def input(self) -> Coding:
        scale, offset = np.ones(self.header), np.zeros(self.header)
        place = slice(len(FIELDS), len(FIELDS) + self.targets)
        scale[place], offset[place] = self.output.scale[: self.targets], self.output.offset[: self.targets]
        return Coding(WORD, np.append(scale, self.features.scale), np.append(offset, self.features.offset))

    @property
    def ports(self) -> tuple[Port, Port]:
        return Port(self.input.count, self.per_beat, WORD), Port(self.output.count, 1, WORD)

    @property
    def update_shift(self) -> int:
        """The bits that an error times a value has below a weight's lowest."""
        return ERROR.fraction + VALUE.fraction - self.weight_format.fraction

    def words(self, layer: int) -> int:
        return -(-self.weights[layer].shape[1] // self.lanes)

    def image(self, weights: Any = None) -> np.ndarray:
        """The weight memory as (word, lane): layer by layer and neuron by neuron."""
        padded = (np.pad(w, ((0, 0), (0, -w.shape[1] % self.lanes))) for w in weights or self.weights)
        return np.vstack([w.reshape(-1, self.lanes) for w in padded])

    def packets(self, codes: np.ndarray, targets: Any = 0, **fields: Any) -> np.ndarray:
        """Packets for rows of feature codes. The fields that are left out are 0."""
        header = np.zeros((len(codes), self.header), np.int64)
        for name, values in fields.items():
            header[:, FIELDS.index(name)] = values
        header[:, len(FIELDS) : len(FIELDS) + self.targets] = targets
        return np.hstack([header, codes])

    def read_packets(self) -> np.ndarray:
        """The packets whose answers, in `weights_in`, are every weight."""
        words, lanes = np.mgrid[: len(self.image()), : self.lanes : self.output.count].reshape(2, -1)
        blank = np.zeros((len(words), self.features.count), np.int64)
        return self.packets(blank, command=Command.READ, index=words, extra=lanes)

    def weights_in(self, answers: np.ndarray) -> tuple[np.ndarray, ...]:
        image = answers.reshape(len(self.image()), -1)[:, : self.lanes]
        parts = np.split(image, np.cumsum([len(w) * self.words(k) for k, w in enumerate(self.weights)])[:-1])
        return tuple(part.reshape(len(w), -1)[:, : w.shape[1]] for part, w in zip(parts, self.weights, strict=True))
