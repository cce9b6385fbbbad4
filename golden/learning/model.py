"""The golden model of a learning core: every output and every weight, bit for bit."""

from typing import Any

import numpy as np

from ..arithmetic import activate, saturate, shift_round
from ..evaluate import Stream
from ..formats import Rounding
from .design import (
    DITHER_BITS,
    DITHER_STEP,
    ERROR,
    FIELDS,
    ONE,
    RATE_BITS,
    SLOPE,
    VALUE,
    WORD,
    Command,
    Curve,
    LearningDesign,
    Rule,
)


def _rounded(codes: np.ndarray, shift: int) -> np.ndarray:
    return shift_round(codes, shift, Rounding.HALF_UP)


def _along(curve: Curve | None, values: np.ndarray) -> np.ndarray:
    assert curve is not None
    return activate(curve.transfer, values, curve.shift)


def neighbours(design: LearningDesign, winner: int, radius: int) -> np.ndarray:
    places = np.column_stack(np.divmod(np.arange(design.neurons), design.columns))
    return np.abs(places - places[winner]).max(axis=1) <= radius


class Session:
    """Takes packets through the front, and tells those that learn from those that do not."""

    def __init__(self, design: LearningDesign) -> None:
        self.design = design
        self.reset()

    def reset(self) -> None:
        """As `rst` does. The weights stay."""
        self._steps, self._front = 0, Stream(self.design.front) if self.design.front else None

    def __call__(self, packets: np.ndarray) -> np.ndarray:
        design, packets = self.design, saturate(packets, WORD)
        features = saturate(packets[:, design.header :], design.features.format)
        features = self._front(features) if self._front else features
        rows = zip(
            packets[:, : len(FIELDS)].tolist(), packets[:, len(FIELDS) :][:, : design.targets], features, strict=True
        )
        answers = []
        for (command, rate, index, extra), targets, inputs in rows:
            learns = command == Command.LEARN and (0 <= index < design.neurons or not design.needs_index)
            lesson = (rate % (1 << RATE_BITS), index, extra, targets) if learns else None
            answers.append(self._read(index, extra) if command == Command.READ else self._sample(inputs, lesson))
            self._steps += learns
        return np.array(answers).reshape(len(packets), design.output.count)

    def _read(self, word: int, lane: int) -> np.ndarray:
        raise NotImplementedError

    def _sample(self, inputs: np.ndarray, lesson: Any) -> np.ndarray:
        raise NotImplementedError


class Learner(Session):
    """Call it with rows of packets for rows of output codes. `weights` carry over from call to call."""

    def __init__(self, design: LearningDesign) -> None:
        super().__init__(design)
        self.weights = [weights.copy() for weights in design.weights]
        self._velocities = [np.zeros_like(weights) for weights in design.weights]
        self._weight_limits = np.int64(design.weight_format.low), np.int64(design.weight_format.high)
        self._image: np.ndarray | None = None  # kept from one read to the next

    def _read(self, word: int, lane: int) -> np.ndarray:
        if self._image is None:
            self._image = self.design.image(self.weights)
        image, lanes = self._image, lane + np.arange(self.design.output.count)
        inside = (0 <= word < len(image)) & (lane >= 0) & (lanes < self.design.lanes)
        return np.where(inside, image[word % len(image), lanes % self.design.lanes], 0)

    def _as_values(self, weights: np.ndarray) -> np.ndarray:
        shift = self.design.weight_format.fraction - VALUE.fraction
        return shift_round(weights, shift, Rounding.FLOOR)

    def _sample(self, inputs: np.ndarray, lesson: Any) -> np.ndarray:
        design = self.design
        operands, slopes = [np.append(inputs, design.constant)], []
        if design.rule is Rule.COMPETITIVE:
            gaps = operands[0] - self._as_values(self.weights[0])
            winner = int(np.square(gaps).sum(axis=1).argmin())
            if lesson:
                self._update(0, self._scaled(ONE * neighbours(design, winner, lesson[2]), lesson[0]), gaps)
            return np.array([winner])
        for layer, weights in enumerate(self.weights):
            outputs = saturate(_rounded(weights @ operands[-1], design.weight_format.fraction), VALUE)
            if layer + 1 < len(self.weights):
                operands.append(np.append(_along(design.activation, outputs), design.constant))
                slopes.append(_along(design.slope, outputs))
        if lesson:
            errors = self._scaled(self._error(outputs, *lesson[1:]), lesson[0])
            for layer in reversed(range(len(self.weights))):
                own = errors
                if layer:  # from the weights as they were before this update
                    blame = _rounded(own @ self.weights[layer][:, :-1], design.weight_format.fraction)
                    errors = _rounded(saturate(blame, ERROR) * slopes[layer - 1], SLOPE.fraction)
                self._update(layer, own, operands[layer])
            if design.square:
                decay = self._scaled(-_along(design.square, outputs), lesson[0])
                self._update(0, decay, self._as_values(self.weights[0]))
        return outputs

    def _error(self, outputs: np.ndarray, index: int, extra: int, targets: np.ndarray) -> np.ndarray:
        design, neurons = self.design, np.arange(len(outputs))
        if design.rule is Rule.HEBB:
            return outputs
        if design.rule is Rule.REWARD:
            return (neurons == index) * (extra - outputs)
        if design.rule is Rule.PERCEPTRON:
            return ONE * (neurons == index) - ONE * (neurons == outputs.argmax())
        return targets - outputs if design.targets else ONE * (neurons == index) - np.clip(outputs, 0, ONE)

    @staticmethod
    def _scaled(errors: np.ndarray, rate: int) -> np.ndarray:
        return saturate(_rounded(errors << ERROR.fraction - VALUE.fraction, rate), ERROR)

    def _update(self, layer: int, errors: np.ndarray, operands: np.ndarray) -> None:
        design, shift = self.design, self.design.update_shift
        phase = (self._steps + np.arange(len(errors))[:, None]) * DITHER_STEP % (1 << DITHER_BITS)
        phase = phase if design.dither else np.full_like(phase, 1 << DITHER_BITS - 1)
        step = errors[:, None] * operands  # then in place: new arrays cost more than the arithmetic
        step += phase << shift >> DITHER_BITS
        step >>= shift
        if design.momentum:
            velocity = self._velocities[layer]
            friction = velocity + (phase >> DITHER_BITS - design.momentum) >> design.momentum
            step = self._velocities[layer] = saturate(velocity - friction + step, design.weight_format)
        weights, self._image = self.weights[layer], None
        weights += step
        weights.clip(*self._weight_limits, out=weights)
