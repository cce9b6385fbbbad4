"""A soft sensor for a simulated process: a stirred reactor whose product concentration is a slow lab value."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..building import build
from ..directory import Directory
from ..training import train


def simulated_reactor(count: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Made-up plant readings, with noise and a few sensor spikes. The lab sees the product two steps late."""
    rng = np.random.default_rng(seed)
    drives = np.zeros((count, 3))
    for step in range(1, count):
        drives[step] = 0.95 * drives[step - 1] + rng.normal(0, 0.31, 3)
    feed, kelvin, pressure = ([12.0, 350.0, 2.4e5] + drives * [1.5, 4.0, 9e3]).T
    rate, product = np.exp(5000 * (1 / 350 - 1 / kelvin)) * pressure / 2.4e5, np.full(count, 0.5)
    for step in range(1, count):
        product[step] = product[step - 1] + 0.3 * (
            rate[step] * (1 - product[step - 1]) - feed[step] / 12 * product[step - 1]
        )
    readings = np.column_stack([feed, kelvin, pressure]) + rng.normal(0, [0.03, 0.08, 200], (count, 3))
    readings[rng.integers(0, count // 2, 6), 1] += 40
    table = pd.DataFrame(readings, columns=["feed_kg_s", "temperature_K", "pressure_Pa"])
    return table.assign(product_percent=100 * np.append([0.5, 0.5], product[:-2]) + rng.normal(0, 0.1, count))


def make(out: Path, board: str) -> None:
    table = simulated_reactor()
    trained = train("mlp", table, target="product_percent", lags=6, outliers=6, hidden=10)
    build(trained.model, table[len(table) // 2 :], out, target="product_percent", board=board, name="soft_sensor")
    with Directory(out).writing(
        {"demo": {"Data": "a simulated reactor, not a real plant"} | trained.summary}, fresh=False
    ) as staging:
        table.to_csv(staging / "simulated_reactor.csv", index=False)
