"""A 1-5-1 network learns 0.4 exp(-(0.2 - p)^2) from 21 points, by Levenberg-Marquardt."""

from pathlib import Path

import numpy as np

from ..building import build
from ..directory import Directory
from ..running import run
from ..training import train


def bell(p: np.ndarray) -> np.ndarray:
    return 0.4 * np.exp(-np.square(0.2 - p))


def make(out: Path, board: str) -> None:
    points, checks, fine = (np.linspace(-1, 1, count)[:, None] for count in (21, 7, 201))
    trained = train("mlp", points, target=bell(points), hidden=5, method="lm", epochs=100)
    build(trained.model, fine, out, target=bell(fine), board=board, name="approximation")
    outputs = [np.asarray(run(out, checks, on=on).outputs) for on in ("float", "golden")]
    rows = np.hstack([checks, bell(checks), *outputs])
    shown = {"p, exact, float, fixed point": "\n".join("".join(f"{value:10.5f}" for value in row) for row in rows)}
    with Directory(out).writing({"demo": shown | trained.summary}, fresh=False):
        pass
