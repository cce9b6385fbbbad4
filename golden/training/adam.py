"""Gradient descent with a step of its own for each value (Kingma and Ba)."""

import numpy as np


class Adam:
    def __init__(self, values: np.ndarray, unit: np.ndarray | float = 1.0) -> None:
        self.values, self._unit, self._steps = values.astype(np.float64), unit, 0
        self._mean, self._square = np.zeros((2, *values.shape))

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.005 * (np.square(gradient) - self._square)
        spread = np.sqrt(self._square / (1 - 0.995**self._steps))
        self.values -= rate * self._unit * self._mean / (1 - 0.9**self._steps) / (spread + 1e-30)
