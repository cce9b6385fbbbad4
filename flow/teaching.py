"""Turns rows and targets into a learning core's packets, and scores its answers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..golden.accuracy import task_truth
from ..golden.data.samples import Samples
from ..golden.errors import InputError
from ..golden.learning.design import ONE, RATE_BITS, Command, LearningDesign, Rule
from ..golden.network import Network
from .backends import Backend

Critic = Callable[[int, int], float]


def default_rate(design: LearningDesign, codes: np.ndarray) -> float:
    """A step size that stays stable for inputs of this size."""
    if design.rule in (Rule.COMPETITIVE, Rule.PERCEPTRON):
        return 2.0 ** -(2 if design.rule is Rule.COMPETITIVE else 5)
    power = design.front.output.count if design.front else np.square(codes / ONE).sum(axis=1).mean()
    share = 0.5 if len(design.weights) > 1 else 0.1
    return min(share / (1 + power), 0.125) * 2.0**-design.momentum


@dataclass(frozen=True)
class Course:
    """`truth` has a class per row (-1 if none), or target values (NaN if none); None if the rule needs none."""

    design: LearningDesign
    codes: np.ndarray
    truth: np.ndarray | None
    in_order: bool
    rate: float | None = None
    critic: Critic | None = None

    def teach(self, core: Backend, epochs: int, seed: int) -> Iterator[tuple[float, np.ndarray]]:
        """For each epoch, the score and the output codes of the answers made before each row was learnt."""
        rate = default_rate(self.design, self.codes) if self.rate is None else self.rate
        if not 2.0 ** (1 - 2**RATE_BITS) <= rate <= 1:
            raise InputError(f"--rate must be from 2^-15 to 1, not {rate}")
        rng, count = np.random.default_rng(seed), len(self.codes)
        for epoch in range(epochs):
            order = np.arange(count) if self.in_order else rng.permutation(count)
            # The step halves three times over the last half of the epochs, and a map's radius falls to 0.
            slower = max(6 * (epoch + 1) // (epochs + 1) - 2, 0)
            shift = min(round(-math.log2(rate)) + slower, 2**RATE_BITS - 1)
            outputs = np.empty((count, self.design.output.count))
            outputs[order] = self._epoch(core, order, shift, (epoch + np.arange(count) / count) / epochs)
            yield self._score(outputs), outputs

    def _epoch(self, core: Backend, order: np.ndarray, shift: int, progress: np.ndarray) -> np.ndarray:
        design, codes = self.design, self.codes[order]
        if design.rule is Rule.REWARD:
            return np.array([self._try(core, int(row), shift) for row in order])
        fields: dict = {"command": Command.LEARN, "rate": shift}
        if design.rule is Rule.COMPETITIVE and design.columns > 1:
            widest = max(design.columns, design.neurons // design.columns) // 2 + 1
            fields["extra"] = (widest * np.maximum(1 - 1.5 * progress, 0)).astype(int)
        elif self.truth is not None and design.targets:
            known = ~np.isnan(self.truth[order]).any(axis=1)
            fields |= {
                "command": known * Command.LEARN,
                "targets": design.output.encode(np.nan_to_num(self.truth[order])),
            }
        elif self.truth is not None:
            fields["index"] = self.truth[order]
        return core(design.packets(codes, **fields))

    def _try(self, core: Backend, row: int, shift: int) -> np.ndarray:
        """The core acts, and hears only how good that action was."""
        codes = self.codes[row : row + 1]
        values = core(self.design.packets(codes))[0]
        action = int(values.argmax())
        if self.critic or (self.truth is not None and self.truth[row] >= 0):
            reward = self.critic(row, action) if self.critic else 2.0 * (action == self.truth[row]) - 1  # type: ignore[index]
            extra = round(ONE * float(np.clip(reward, -15, 15)))
            core(self.design.packets(codes, command=Command.LEARN, rate=shift, index=action, extra=extra))
        return values

    @property
    def metric(self) -> str:
        return "none" if self.truth is None else "rmse" if self.design.targets else "accuracy"

    def _score(self, outputs: np.ndarray) -> float:
        if self.truth is None:
            return 0.0
        if self.design.targets:
            return float(np.sqrt(np.nanmean(np.square(self.design.output.decode(outputs) - self.truth))))
        return float(np.mean((outputs.argmax(axis=1) == self.truth)[self.truth >= 0]))


def course_of(
    design: LearningDesign, model: Network, samples: Samples, rate: float | None = None, critic: Critic | None = None
) -> Course:
    truth = None
    if design.rule not in (Rule.HEBB, Rule.COMPETITIVE):
        truth = task_truth(model, samples.targets, design.classifies)
        usable = truth is not None and (truth >= 0 if design.classifies else ~np.isnan(truth).any(axis=1)).any()
        if not usable and not critic:
            raise InputError(f"--learn {design.rule} needs the model's classes or outputs; name them with --target")
    in_order = bool(samples.time_order) or model.has_memory
    return Course(design, design.features.encode(samples.rows), truth, in_order, rate, critic)
