"""Chooses weights for their cost in adders: each signed binary digit must be worth its price in error."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from ..accuracy import spread
from ..delays import by_source, gather
from ..network import Network

_MOST_UNKNOWNS = 2200  # weights that are solved for together
_MOST_ROWS = 3000
_MOST_DIRECTIONS = 16
_SMOOTHING = 0.05  # of a sum's deviation: a ReLU that is nearly on will be on for some errors
_LEAK, _RIDGE = 0.01, 1e-5


def output_slopes(network: Network, sums: list[np.ndarray]) -> list[np.ndarray]:
    """Per layer, how each row's relative error moves with each sum, as (row, direction, neuron)."""
    outputs = []
    for head in network.heads:
        layer, scores = network.layers[head - 1], sums[head - 1]
        outputs.append(scores - scores.mean(axis=1, keepdims=True) if layer.reduction else layer.function(scores))
    gains = np.split(np.abs(network.gain), np.cumsum([network.size(head) for head in network.heads])[:-1])
    outputs = [part * gain for part, gain in zip(outputs, gains, strict=True)]
    count = sum(part.shape[1] for part in outputs)
    directions = np.eye(count)
    if count > _MOST_DIRECTIONS:
        directions = np.random.default_rng(0).choice([-1, 1], (len(sums[0]), _MOST_DIRECTIONS, count))
        directions = directions / np.sqrt(_MOST_DIRECTIONS)
    # A quiet output has a tolerance of its own to meet.
    pooled, alone = spread(np.hstack(outputs)), np.hstack(outputs).std(axis=0)
    directions = directions / np.clip(1.5 * alone, 1e-3 * pooled, pooled) / np.sqrt(count)
    parts = np.split(directions, np.cumsum([part.shape[1] for part in outputs])[:-1], axis=-1)
    pulls = {head: part * gain for head, part, gain in zip(network.heads, parts, gains, strict=True)}
    slopes = []
    for value, layer in reversed(list(enumerate(network.layers, 1))):
        pull, at = pulls.get(value, np.zeros((directions.shape[-2], layer.size))), sums[value - 1]
        if layer.reduction and value not in network.heads:
            shares = layer.outputs(at)[:, None]
            pull = shares * (pull - (pull * shares).sum(axis=-1, keepdims=True))
        elif layer.reduction:
            pull = pull - pull.mean(axis=-1, keepdims=True)
        width = _SMOOTHING * at.std(axis=0) + 1e-12
        slopes.append(pull * ((layer.function(at + width) - layer.function(at - width)) / (2 * width))[:, None])
        for source, block in by_source(layer, network.size, layer.weights):
            pulls[source] = pulls.get(source, 0) + (slopes[-1] @ block if source else 0)
    return slopes[::-1]


def pricers(network: Network, rows: np.ndarray) -> list["Pricer"]:
    values, sums = network.trace(rows[:_MOST_ROWS])
    slopes = output_slopes(network, sums)
    return [Pricer(gather(layer, values), slope) for layer, slope in zip(network.layers, slopes, strict=True)]


class Pricer:
    """Holds the curvature of the network's squared error in one layer's weights.

    Weights are fixed a few at a time, the cheapest first, and all the rest then move to make up for
    them: those of the other neurons too, as far as the later layers let one stand in for another.
    """

    def __init__(self, operands: np.ndarray, slopes: np.ndarray) -> None:
        self._mean, deviation = operands.mean(axis=0), operands.std(axis=0)
        deviation = np.maximum(deviation, np.ptp(operands, axis=0) / 10)
        self._deviation = np.where(deviation > 0, deviation, deviation.max() or 1.0)
        self._slopes, scaled = slopes, self._scaled(operands)
        neurons, size = slopes.shape[2], scaled.shape[1]
        # A neuron that is seldom on must still stay off for the other rows, which its slopes do not see.
        strength = np.square(slopes).sum(axis=1)
        self._leak = _LEAK * np.square(strength).sum(axis=0) / (strength.sum(axis=0) + 1e-300)
        self._leak += 1e-6 * (self._leak.max() or 1.0)
        self._groups = np.array_split(np.arange(neurons), min(-(-neurons * size // _MOST_UNKNOWNS), neurons))
        self._inverses = [linalg.inv(curvature, assume_a="pos") for curvature in self._curvatures(scaled)]

    def _scaled(self, operands: np.ndarray) -> np.ndarray:
        """Centred, of unit deviation, and with a last column for the bias."""
        return np.column_stack([(operands - self._mean) / self._deviation, np.ones(len(operands))])

    def _curvatures(self, scaled: np.ndarray) -> Iterator[np.ndarray]:
        rows, size = scaled.shape
        alone, single = scaled.T @ scaled / rows + _RIDGE / _LEAK * np.eye(size), scaled.astype(np.float32)
        for group in self._groups:
            slopes = self._slopes[:, :, group].astype(np.float32)
            coupling, curvature = slopes.transpose(0, 2, 1) @ slopes, np.kron(np.diag(self._leak[group]), alone)
            for k in range(len(group)):  # the upper triangle is enough
                weighted = (coupling[:, k, k:, None] * single[:, None]).reshape(rows, -1)
                curvature[k * size : (k + 1) * size, k * size :] += single.T @ weighted / rows
            yield np.triu(curvature) + np.triu(curvature, 1).T

    def choose(
        self,
        weights: np.ndarray,
        sums: np.ndarray,
        operands: np.ndarray,
        steps: np.ndarray,
        prices: np.ndarray,
        most: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whole multiples of `steps`, up to `most`, and real biases, with which `operands` best give `sums`.

        `prices` is the squared error that a digit is worth, for each operand.
        """
        sums, operands = sums[:_MOST_ROWS], operands[:_MOST_ROWS]
        scaled, missing = self._scaled(operands), sums - operands @ weights.T
        centres = missing.mean(axis=0)
        missing -= centres
        start = np.column_stack([weights * self._deviation, centres + weights @ self._mean])
        units = np.column_stack([steps * self._deviation, np.ones(len(steps))])
        chosen = np.empty_like(start)
        for group, inverse in zip(self._groups, self._inverses, strict=True):
            slopes = self._slopes[:, :, group]
            pull = np.einsum("rdn,rd->rn", slopes, np.einsum("rdn,rn->rd", slopes, missing[:, group]))
            pull = (pull + self._leak[group] * missing[:, group]).T @ scaled / len(scaled)
            unit, price = units[group].ravel(), np.tile(np.append(prices, np.nan), len(group))
            ideal = (start[group].ravel() + inverse @ pull.ravel()) / unit
            chosen[group] = _fix_in_turn(ideal, inverse / np.outer(unit, unit), price, most).reshape(len(group), -1)
        whole = np.rint(chosen[:, :-1]).astype(np.int64)
        return whole, chosen[:, -1] - (whole * steps) @ self._mean


def count_digits(weights: np.ndarray) -> np.ndarray:
    """The fewest signed powers of two that make each weight."""
    return np.bitwise_count((3 * np.abs(weights)) ^ np.abs(weights))


def _cheapest(ideal: np.ndarray, variance: np.ndarray, price: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The best whole number for each weight, and its error plus its price."""
    best, trial, least = np.zeros_like(ideal), np.zeros_like(ideal), np.square(ideal) / variance
    for digits in range(1, most.bit_length() // 2 + 2):
        rest = np.clip(ideal, -most, most) - trial
        trial = trial + np.sign(rest) * np.exp2(np.floor(np.log2(np.maximum(np.abs(rest) * 4 / 3, 1))))
        cost = np.where(np.abs(trial) <= most, np.square(ideal - trial) / variance + digits * price, np.inf)
        best, least = np.where(cost < least, trial, best), np.minimum(cost, least)
    return best, least


def _fix_in_turn(ideal: np.ndarray, inverse: np.ndarray, price: np.ndarray, most: int) -> np.ndarray:
    """Unknowns whose price is NaN stay real."""
    values, free = ideal.copy(), np.arange(len(ideal))
    while (priced := np.flatnonzero(~np.isnan(price[free]))).size:
        whole, cost = _cheapest(values[free[priced]], inverse.diagonal()[priced], price[free[priced]], most)
        cost /= price[free[priced]]
        order = np.argsort(cost, kind="stable")[: 4 + len(priced) // 10]
        batch, whole = priced[order], whole[order]
        # The batch is tried on its own corner of the matrix. A weight that those before it made dearer waits.
        errors, corner = values[free[batch]] - whole, inverse[np.ix_(batch, batch)]
        allowed = np.square(errors) / corner.diagonal() + (cost[order[-1]] - cost[order] + 0.02) * price[free[batch]]
        taken = np.zeros(len(batch), bool)
        for k in range(len(batch)):
            if errors[k] ** 2 <= allowed[k] * corner[k, k] or not k:
                taken[k], share = True, corner[k, k + 1 :] / corner[k, k]
                errors[k + 1 :] -= share * errors[k]
                corner[k + 1 :, k + 1 :] -= np.outer(share, corner[k, k + 1 :])
        batch, whole = batch[taken], whole[taken]
        rest = np.setdiff1d(np.arange(len(free)), batch, assume_unique=True)
        rows = inverse[batch]
        shares = np.linalg.solve(rows[:, batch], rows[:, rest])
        values[free[rest]] -= (values[free[batch]] - whole) @ shares
        values[free[batch]] = whole
        inverse, free = inverse[rest].take(rest, axis=1), free[rest]
        inverse -= rows[:, rest].T @ shares
    return values
