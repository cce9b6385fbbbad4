"""The digit memory. Targets: recall of 99% and 97% at 10% and 20% noise; 120 cycles unfolded; every board."""

import numpy as np
from common import limit, table

import neuroloom
from neuroloom.flow.backends import open_backend
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.golden.hopfield.memory import RULES, capacity, with_noise


def measure(folder, board):
    digits = dot_matrix_digits()
    report = neuroloom.build(neuroloom.train("hopfield", digits).model, None, folder, board=board)
    row = {"board": board, "lanes": report["engine"]["lanes"]}
    with open_backend(neuroloom.Directory(folder), "rtl") as core:
        for share in (0.1, 0.2):
            clean, noisy = with_noise(digits, share, 500, np.random.default_rng(1))
            row[f"recall at {share:.0%}"] = f"{(core(noisy) == clean).all(axis=1).mean():.2%}"
        cycles = np.diff(core.clocks)[:, 0]
    used = neuroloom.synth(folder)
    return row | {
        "cycles at 20%: mean, 99th percentile, most": f"{cycles.mean():.0f}, "
        f"{np.percentile(cycles, 99):.0f}, {cycles.max()}",
        "within 120": f"{np.mean(cycles <= 120):.2%}",
        "LUT4, RAM with link": f"{used['lut4']}, {used['bram']}",
        "clock, Fmax": f"{used['clock_mhz']:g}, {used['fmax_mhz']:.1f}",
        "critical path": limit(used),
        "recalls/s": f"{used['clock_mhz'] * 1e6 / (cycles.mean() + 1):,.0f}",
    }


def main(folder):
    table(
        "Capacity, in patterns per neuron",
        ({"neurons": n} | {rule: capacity(rule, n) for rule in RULES} for n in (100, 200)),
    )
    table("Digit memory", (measure(folder, board) for board in ("icebreaker", "tangnano9k", "tangnano20k", "ulx3s")))
