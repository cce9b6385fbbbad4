"""Several networks in one."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..functions import Function
from ..network import Dense
from .task import Fit


def _joined(name: str, parts: list[tuple[Dense, np.ndarray]], sizes: dict[int, int]) -> Dense:
    """The sum of `mix @ layer` over linear layers, reading each of their sources once."""
    sources = sorted({source for layer, _ in parts for source in layer.sources})
    starts = dict(zip(sources, np.cumsum([0] + [sizes[source] for source in sources]), strict=False))
    weights = np.zeros((len(parts[0][1]), sum(sizes[source] for source in sources)))
    for layer, mix in parts:
        columns = np.concatenate([starts[source] + np.arange(sizes[source]) for source in layer.sources])
        weights[:, columns] += mix @ layer.weights
    return Dense(name, tuple(sources), weights, np.sum([mix @ layer.bias for layer, mix in parts], axis=0))


def combine(members: list[Fit], features: int, how: str) -> Fit:
    """ "average" takes the mean of the outputs, or of the scores before a softmax; "vote" the commonest class."""
    if how not in ("average", "vote"):
        raise InputError(f"--combine must be average or vote, not {how!r}")
    layers: list[Dense] = []
    lasts = []
    for number, member in enumerate(members, 1):
        before = len(layers)
        moved = [
            replace(k, name=f"{k.name}.{number}", sources=tuple(s and s + before for s in k.sources))
            for k in member.layers
        ]
        layers += moved[:-1]
        lasts.append(moved[-1])
    sizes, count = ({0: features} | {value: layer.size for value, layer in enumerate(layers, 1)}, len(lasts[0].weights))
    if how == "average":
        layers.append(
            replace(
                _joined("average", [(last, np.eye(count) / len(lasts)) for last in lasts], sizes),
                reduction=lasts[0].reduction,
            )
        )
    else:
        # A member votes for the class that wins all its duels; the earlier class takes a tie.
        first, second = np.triu_indices(count, 1)
        duels = np.eye(count)[first] - np.eye(count)[second]
        places = np.eye(len(lasts))[:, :, None]
        parts = [(last, np.kron(place, duels)) for last, place in zip(lasts, places, strict=True)]
        layers.append(replace(_joined("duels", parts, sizes), function=Function("step")))
        needed = np.tile(np.arange(count) - (count - 1.0), len(lasts))
        layers.append(
            Dense("ballots", (len(layers),), np.kron(np.eye(len(lasts)), duels.T), needed, Function("step"), exact=True)
        )
        tally = np.tile(np.eye(count), len(lasts))
        layers.append(Dense("tally", (len(layers),), tally, np.zeros(count), reduction="winner", exact=True))
    curves = {
        f"{name} {number}": losses
        for number, member in enumerate(members, 1)
        for name, losses in list(member.curve.items())[-1:]
    }
    return Fit(layers, curves, list(dict.fromkeys(note for member in members for note in member.notes)))
