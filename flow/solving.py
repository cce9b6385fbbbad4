"""`solve`: anneals an optimisation problem on the Hopfield engine."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..boards.hopfield_fitting import fit_layout
from ..golden.build import Build
from ..golden.data.samples import Columns
from ..golden.errors import CheckFailed, InputError
from ..golden.hopfield.design import HOLD_BITS
from ..golden.hopfield.dynamics import run
from ..golden.problems.encoding import LEVELS, PENALTY, default_steps, encode
from ..golden.problems.files import load_problem
from ..golden.problems.problem import Problem
from ..golden.quantise.search import check_bits
from ..hw.hopfield.layout import Layout
from ..hw.names import module_name
from .backends import open_backend
from .directory import Directory, Report
from .memories import write_engine

log = logging.getLogger(__name__)

DEFAULT_RUNS, _MOST_RUNS = 16, 100_000
_PENALTIES = PENALTY * 1.4 ** np.arange(6)


def run_inputs(runs: int, steps: int, seed: int) -> np.ndarray:
    """A seed and a hold for each run."""
    hold = -(-steps // LEVELS)
    if not 1 <= runs <= _MOST_RUNS or not 0 < hold < 1 << HOLD_BITS:
        raise InputError(f"there must be from 1 to {_MOST_RUNS} runs, of 1 to {LEVELS * (2**HOLD_BITS - 1)} steps")
    return np.column_stack([np.random.default_rng(seed).integers(0, 2**32, runs), np.full(runs, hold)])


def anneal(layout: Layout, codes: np.ndarray) -> np.ndarray:
    """The golden model's best state for each run, on all cores."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = np.array_split(codes, min(len(codes), 8 * (os.cpu_count() or 1)))
        return np.vstack([runs.states for runs in pool.map(lambda part: run(layout.design, part), parts)])


def solve(
    problem: Any,
    out: Path | str | None = None,
    *,
    on: str = "golden",
    runs: int = DEFAULT_RUNS,
    seed: int = 0,
    board: str | None = None,
    port: str | None = None,
    kind: str | None = None,
    steps: int | None = None,
    lanes: int | None = None,
    replicas: int | None = None,
    bits: int | None = None,
    reloadable: bool = False,
) -> Report:
    """Anneals a problem file or a matrix. With `out`, also writes the core there, for `verify` and `synth`.

    The result's `solution` is the best of its `runs`, with the objective worked out from the problem itself.
    """
    if bits is not None:
        check_bits(bits)
    top = module_name(Path(problem).stem if isinstance(problem, str | Path) else "annealer")
    log.info("Reading the problem")
    problem, chosen = load_problem(problem, kind), find_board(board) if board else None
    codes = run_inputs(runs, steps or default_steps(problem), seed)
    design = encode(problem, bits, _penalty(problem, bits, seed))
    layout = fit_layout(replace(design, reloadable=reloadable), chosen, lanes, replicas)
    cycles = np.full(runs, layout.timing.cycles(LEVELS * codes[0, 1], np.array(0), np.array(0)))
    build = Build(
        *(top, chosen.name if chosen else None, problem, layout.design, layout.input, layout.output),
        *(int(cycles[0]), int(cycles[0]) + 1, layout.lanes, Columns(("seed", "hold"), (0, 1), 2)),
        output_names=tuple(f"x{k}" for k in range(problem.size)),
        samples=np.column_stack([np.random.default_rng(seed).integers(0, 2**32, 8), np.arange(8) % 3 + 1]),
        timing=layout.timing,
    )
    details = {"problem": problem.kind, "hold": int(codes[0, 1])}
    log.info("Annealing")
    if on == "golden" and not port:
        states = anneal(layout, codes)
    else:
        with TemporaryDirectory() as scratch:  # `out` stays as it is until there is an answer
            write_engine(Directory(scratch), build, layout, details)
            with open_backend(Directory(scratch), on, port) as backend:
                states = backend(codes)
                if on == "rtl":
                    cycles = np.diff(backend.clocks)[:, 0]  # type: ignore[attr-defined]
    details |= _results(problem, states, cycles)
    return details if out is None else write_engine(Directory(out), build, layout, details)


def _penalty(problem: Problem, bits: int | None, seed: int) -> float:
    """For a tour, the least penalty with which most short trial runs are valid: higher ones slow the search."""
    if problem.kind != "tsp":
        return PENALTY
    for penalty in _PENALTIES:
        states = run(encode(problem, bits, penalty), run_inputs(8, default_steps(problem) // 2, seed + 1)).states
        if sum(problem.answer(state) is not None for state in states) >= 7:
            break
    return float(penalty)


def _results(problem: Problem, states: np.ndarray, cycles: np.ndarray) -> Report:
    answers = [problem.answer(state) for state in states]
    if not (valid := [answer for answer in answers if answer]):
        raise CheckFailed(f"none of the {len(answers)} runs gave a valid tour; use more --steps or --runs")
    return {
        "problem": problem.kind,
        "solution": (max if problem.maximises else min)(valid, key=lambda answer: answer["objective"]),
        "runs": [{"objective": a and a["objective"], "cycles": int(n)} for a, n in zip(answers, cycles, strict=True)],
    }
