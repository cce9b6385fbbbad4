"""The learning rules in float, on the same packets as the core: what fixed point is compared with."""

from typing import Any

import numpy as np

from ..functions import SLOPES, Function
from .design import ERROR, ONE, LearningDesign, Rule
from .model import Session, neighbours

_LARGEST_ERROR = ERROR.high * ERROR.step  # limiting it is part of the rule: one wild row cannot wreck the weights


class FloatLearner(Session):
    """Gives outputs in units of a code, but not rounded. `activation` is that of the hidden layers."""

    def __init__(self, design: LearningDesign, activation: str, weights: Any = None) -> None:
        super().__init__(design)
        self.weights = [w.copy() for w in weights or (w * design.weight_format.step for w in design.weights)]
        self._activation, self._velocities = activation, [0.0 * w for w in self.weights]

    def _sample(self, inputs: np.ndarray, lesson: Any) -> np.ndarray:
        design, values = self.design, [np.append(inputs, self.design.constant) / ONE]
        if design.rule is Rule.COMPETITIVE:
            winner = int(np.linalg.norm(values[0] - self.weights[0], axis=1).argmin())
            if lesson:
                pull = neighbours(design, winner, lesson[2]) * min(2.0 ** -lesson[0], _LARGEST_ERROR)
                self.weights[0] += pull[:, None] * (values[0] - self.weights[0])
            return np.array([winner])
        for weights in self.weights[:-1]:
            values.append(np.append(Function(self._activation)(weights @ values[-1]), 1))
        outputs = self.weights[-1] @ values[-1]
        if lesson:
            self._learn(values, outputs, *lesson)
        return outputs * ONE

    def _learn(self, values: list[np.ndarray], y: np.ndarray, rate: int, index: int, extra: int, targets: Any) -> None:
        design, step = self.design, 2.0**-rate
        wanted = targets / ONE if design.targets else np.eye(len(y))[index % len(y)]
        if design.rule is Rule.HEBB:
            errors = y
        elif design.rule is Rule.REWARD:
            errors = wanted * (extra / ONE - y)
        elif design.rule is Rule.PERCEPTRON:
            errors = wanted - np.eye(len(y))[y.argmax()]
        else:
            errors = wanted - (y if design.targets else np.clip(y, 0, 1))
        errors = np.clip(step * errors, -_LARGEST_ERROR, _LARGEST_ERROR)
        for layer in reversed(range(len(self.weights))):
            change = np.outer(errors, values[layer])
            if layer:
                errors = (errors @ self.weights[layer] * SLOPES[self._activation](values[layer]))[:-1]
            if design.momentum:
                change = self._velocities[layer] = self._velocities[layer] * (1 - 2.0**-design.momentum) + change
            self.weights[layer] += change
        if design.square:
            self.weights[0] -= np.minimum(step * y * y, _LARGEST_ERROR)[:, None] * self.weights[0]
