"""Scaling, principal components and delay lines: learnt from the training rows, then folded into the weights."""

from dataclasses import dataclass, replace

import numpy as np

from ..delays import delayed, taps
from ..design import MAX_LAG
from ..errors import InputError
from ..limits import MOST_OPERANDS, check_count
from ..network import Dense


@dataclass(frozen=True)
class Features:
    """At each lag, `(rows - centre) @ mix`."""

    centre: np.ndarray
    mix: np.ndarray
    lags: tuple[int, ...]

    @classmethod
    def learn(cls, rows: np.ndarray, lags: tuple[int, ...], components: int | None, common_scale: bool) -> "Features":
        """A constant column gets no weight. `common_scale` keeps the columns' relative sizes, as for pixels."""
        if not 0 <= min(lags) <= max(lags) <= MAX_LAG:
            raise InputError(f"lags must be from 0 to {MAX_LAG}")
        check_count(rows.shape[1] * len(lags), MOST_OPERANDS, "inputs, counting each lag", "this network")
        varies, deviation = np.ptp(rows, axis=0) > 0, rows.std(axis=0)
        if not varies.any():
            raise InputError("no input column varies over the training rows")
        deviation = np.full_like(deviation, deviation.max()) if common_scale else np.where(varies, deviation, 1)
        centre, mix = rows.mean(axis=0), np.diag(1 / deviation)[:, varies]
        if components is not None:
            if not 1 <= components <= min(varies.sum(), len(rows) - 1):
                raise InputError(f"--pca must be from 1 to {min(varies.sum(), len(rows) - 1)}, not {components}")
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((rows - centre) @ mix, rowvar=False)))
            mix = mix @ axes[:, ::-1][:, :components] / np.sqrt(variances[::-1][:components].mean())
        return cls(centre, mix, lags)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = (rows - self.centre) @ self.mix
        return np.hstack([delayed(scaled, 0, lag) for lag in self.lags])

    def fold(self, layer: Dense) -> Dense:
        """The same layer over raw inputs. The features must be its first source, if it reads them."""
        if layer.sources[0]:
            return layer
        own, rest = np.split(layer.weights, [self.mix.shape[1] * len(self.lags)], axis=1)
        blocks = [block @ self.mix.T for block in np.split(own, len(self.lags), axis=1)]
        sources, lags = zip(*((0, lag) for lag in self.lags), *taps(layer)[1:], strict=True)
        bias = layer.bias - np.sum(blocks, axis=0) @ self.centre
        return replace(
            layer, sources=sources, lags=lags if any(lags) else (), weights=np.hstack([*blocks, rest]), bias=bias
        )


def is_image(rows: np.ndarray) -> bool:
    """Many columns with one range are an image, whose quiet pixels must not be blown up."""
    return bool(rows.shape[1] >= 16 and np.ptp(rows.min(axis=0)) == 0 and np.median(rows.max(axis=0)) == rows.max())


def outlying(values: np.ndarray, limit: float) -> np.ndarray:
    """The rows with a value more than `limit` robust deviations from its column's median."""
    if limit <= 0:
        raise InputError(f"--outliers is a number of deviations above 0, not {limit}")
    gaps = np.abs(values - np.median(values, axis=0))
    deviation = np.maximum(1.4826 * np.median(gaps, axis=0), 0.5 * values.std(axis=0))
    return (gaps > limit * deviation).any(axis=1)
