"""Trains and builds Boltzmann machines."""

from dataclasses import replace

import numpy as np

from ..boards.family import Board
from ..boards.hopfield_fitting import fit_layout
from ..golden.accuracy import relative_error
from ..golden.build import Build
from ..golden.data.samples import Columns, Samples
from ..golden.errors import CheckFailed, InputError
from ..golden.hopfield.boltzmann import SWEEPS, BoltzmannMachine, fit_machine
from ..golden.quantise.search import MIN_BITS
from .directory import Directory, Report
from .memories import cycle_counts, write_engine

_MOST_BITS = 16


def train_machine(
    samples: Samples, seed: int, hidden: tuple[int, ...] = (2,), epochs: int = 300
) -> tuple[BoltzmannMachine, dict[str, str], list[float]]:
    if not (np.isin(samples.rows, (0, 1)).all() or np.isin(samples.rows, (-1, 1)).all()):
        raise InputError("a Boltzmann machine learns rows of 0 and 1, or of -1 and 1; name other columns with --target")
    rng = np.random.default_rng(seed)
    rows = rng.permutation(samples.rows > 0).astype(np.int64)
    test, train = np.split(rows, [len(rows) // 5 if len(rows) >= 50 else 0])
    machine, curve = fit_machine(train, sum(hidden), samples.columns.names, rng, epochs)
    scored = test if len(test) else train
    bits = -np.log2(machine.visible_probabilities()[scored @ (1 << np.arange(machine.visible))]).mean()
    summary = {
        "Network": f"{machine.visible} visible and {sum(hidden)} hidden units",
        "Score": f"{bits:.3f} bits of surprise per {'test' if len(test) else 'training'} row; "
        f"fair coins would give {machine.visible}",
    }
    return machine, summary, curve


def machine_error(machine: BoltzmannMachine, bits: int) -> float:
    """Between the exact distributions of the visible units, before and after rounding."""
    return relative_error(*(m.visible_probabilities()[:, None] for m in (machine.quantise(bits)[1], machine)))


def fewest_bits(machine: BoltzmannMachine, tolerance: float) -> int:
    for bits in range(MIN_BITS, _MOST_BITS + 1):
        if machine_error(machine, bits) <= tolerance:
            return bits
    raise CheckFailed(
        f"a tolerance of {tolerance:g} cannot be met with {_MOST_BITS}-bit weights; use --bits {_MOST_BITS}"
    )


def build_machine(
    machine: BoltzmannMachine,
    directory: Directory,
    top: str,
    board: Board | None,
    lanes: int | None,
    bits: int,
    reloadable: bool,
) -> Report:
    from ..golden.hopfield.dynamics import run

    layout = fit_layout(replace(machine.quantise(bits)[0], reloadable=reloadable), board, lanes)
    seeds = np.arange(16)
    cycles = cycle_counts(run(layout.design, np.column_stack([seeds, np.full(16, SWEEPS)])).cycles(layout.timing))
    build = Build(
        *(top, board.name if board else None, machine, layout.design, layout.input, layout.output),
        *(cycles["latency"], cycles["interval"], layout.lanes, Columns(("seed",), (0,), 1), machine.names),
        samples=np.column_stack([seeds, seeds % 3 + 1]),
        timing=layout.timing,
    )
    accuracy = {"error": machine_error(machine, bits), "rows": 1 << machine.visible}
    return write_engine(directory, build, layout, {"accuracy": accuracy, "cycles": cycles, "hold": SWEEPS})
