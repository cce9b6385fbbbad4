"""Chooses the range that each channel's codes cover."""

import math

import numpy as np

_INSIDE = np.array([0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.87])[:, None]  # of the way to the extreme
_BEYOND = np.array([0, 0.5, 1, 2, 3, 4.5, 7, 10, 15, 22, 32, 48, 80])[:, None]  # tail lengths past it
_CLIP_WEIGHT = 1.5  # clipping makes outliers, so it counts for more than rounding does
_TAIL_POWER = 8.0  # tails are taken to be somewhat heavier than exponential
_QUIET_SHARE = 0.35


class _End:
    """Candidate upper ends for each channel, and the mean squared error of clipping there."""

    def __init__(self, ordered: np.ndarray, floor: float, limit: float) -> None:
        count = len(ordered)
        middle, top = np.clip(ordered[count // 2], floor, limit), ordered[-1]
        extremes = min(max(round(math.sqrt(count) / 4), 2), count - 1)
        # The mean gap of the largest values is how fast the tail decays past those that were seen.
        tail = (ordered[count - extremes :] - ordered[count - extremes - 1]).mean(axis=0)
        tail = np.maximum(tail, np.where(tail > 0, 0.2, 0.02) * ordered.std(axis=0))
        inside = middle + _INSIDE * (np.clip(top, floor, limit) - middle)
        upper = np.minimum(ordered[count // 2 :], limit)
        seen = np.array([np.square(np.maximum(upper - end, 0)).sum(axis=0) for end in inside])
        unseen = np.square(np.clip(top + tail, floor, limit) - inside) + np.square(tail)
        self.places = np.clip(np.vstack([inside, top + _BEYOND * tail]), floor, limit)
        loss = np.vstack([seen + unseen, 2 * np.square(tail) * (1 + _BEYOND / _TAIL_POWER) ** -_TAIL_POWER])
        self.loss = np.where(self.places < limit, _CLIP_WEIGHT * loss / count, 0)


class Spread:
    """How each channel's values are spread, seen or not, within the `limits` that clamp them."""

    def __init__(self, values: np.ndarray, limits: tuple[float, ...] = (-math.inf, math.inf)) -> None:
        self.limits = limits
        ordered = np.sort(values, axis=0)
        self._upper, self._lower = _End(ordered, *limits), _End(-ordered[::-1], -limits[1], -limits[0])
        self.least, self.median, self.most = ordered[0], ordered[len(ordered) // 2], ordered[-1]
        self.rounded_share = np.maximum(((values > limits[0]) & (values < limits[1])).mean(axis=0), 0.02)
        """Values at a limit have a code of their own, so only this share suffers rounding."""

    def choose(self, bits: int, influence: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's centre and span, for the least rounding plus clipping error.

        Channels with little `influence` on what follows get more room, which costs next to nothing
        and covers those that calibration hardly saw move.
        """
        lows, highs = -self._lower.places[:, None], self._upper.places[None, :]
        loss = self._lower.loss[:, None] + self._upper.loss[None, :]
        loss = loss + self.rounded_share * np.square((highs - lows) / ((1 << bits) - 1)) / 12
        low, high = np.divmod(loss.reshape(-1, loss.shape[2]).argmin(axis=0), loss.shape[1])
        channels = np.arange(loss.shape[2])
        low, high = lows[low, 0, channels], highs[0, high, channels]
        span = high - low
        widest = span.max() or max(np.abs(high).max(), 1.0)
        if influence is not None and influence.any():
            typical = np.sqrt(np.mean(np.square(span * influence)))
            span = np.maximum(span, np.minimum(_QUIET_SHARE * typical / (influence + 1e-300), widest))
        span = np.where(span > 1e-12 * np.abs(high), span, widest)
        return (low + high) / 2, np.minimum(span, self.limits[1] - self.limits[0])

    def lower_end(self, centre: np.ndarray, span: np.ndarray) -> np.ndarray:
        """Where a range starts once it is pushed inside the limits."""
        return np.clip(centre - span / 2, self.limits[0], self.limits[1] - span)


def common_step(values: np.ndarray, most_steps: int, tolerance: float = 2e-6, reach: float = 0) -> float | None:
    """The coarsest step of which all `values` are multiples, with at most `most_steps` up to `reach`.

    By default `reach` is the largest of them. `tolerance` is a share of it.
    """
    reach = reach or float(np.abs(values).max())
    if not reach:
        return None
    shares = np.unique(np.abs(values)) / reach
    for counts in np.split(np.arange(1, most_steps + 1), [256]):
        while len(counts):  # the first value that the coarsest step misses rules out most others too
            missed = shares[np.abs(shares * counts[0] - np.rint(shares * counts[0])) > tolerance * counts[0]]
            if not len(missed):
                return reach / int(counts[0])
            counts = counts[np.abs(missed[0] * counts - np.rint(missed[0] * counts)) <= tolerance * counts]
    return None
