"""Activation functions on real numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .errors import InputError


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _gelu(x: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return x * ndtr(x)


def _elu(x: np.ndarray, alpha: float = 1.0, gain: float = 1.0) -> np.ndarray:
    return gain * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


# Kinds that are the identity between two limits, and their usual limits.
_CLAMPS = {"linear": (-math.inf, math.inf), "relu": (0.0, math.inf), "satlin": (0.0, 1.0)}
# Kinds that only look at the sign: their outputs below zero, at zero and above zero.
_LEVELS = {"step": (0, 1, 1), "sign": (-1, 1, 1), "ternary": (-1, 0, 1)}
_CURVES: dict[str, Callable[..., np.ndarray]] = {
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, slope * x),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "gaussian": lambda x: np.exp(-np.square(x)),
    "square": np.square,
    "decay": lambda x: np.exp(-np.maximum(x, 0)),
    "elu": _elu,
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "silu": lambda x: x * _sigmoid(x),
    "gelu": _gelu,
    "gelu_tanh": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}
SLOPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # from the output
    "tanh": lambda y: 1 - y * y,
    "sigmoid": lambda y: y * (1 - y),
    "relu": lambda y: y > 0,
}
KINDS = (*_LEVELS, *_CLAMPS, *_CURVES)


@dataclass(frozen=True)
class Function:
    """An activation by name, such as `Function("leaky_relu", (0.1,))` or `Function("satlin", (-1, 1))`."""

    kind: str = "linear"
    parameters: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"unknown activation {self.kind!r}; choose from {', '.join(KINDS)}")

    @classmethod
    def of(cls, function: "Function | str") -> "Function":
        return cls(function) if isinstance(function, str) else function

    @property
    def limits(self) -> tuple[float, ...] | None:
        """The lower and upper limit, if the function is the identity between them."""
        return (self.parameters or _CLAMPS[self.kind]) if self.kind in _CLAMPS else None

    @property
    def levels(self) -> tuple[int, int, int] | None:
        """The outputs below, at and above zero, if the function only looks at the sign."""
        return _LEVELS.get(self.kind)

    @property
    def keeps_order(self) -> bool:
        """Whether a larger input always gives a larger output."""
        return self.kind in ("linear", "sigmoid", "tanh", "softplus", "softsign")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.limits:
            return np.clip(x, self.limits[0], self.limits[1])
        if self.levels:  # rounded, so that 0.1 + 0.2 - 0.3 counts as zero
            return np.array(self.levels, np.float64)[np.sign(np.round(x, 12)).astype(np.intp) + 1]
        return _CURVES[self.kind](x, *self.parameters)


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
