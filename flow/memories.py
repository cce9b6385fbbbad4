"""Trains and builds Hopfield memories."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..boards.family import Board
from ..boards.hopfield_fitting import fit_layout
from ..golden.accuracy import label_text, relative_error
from ..golden.build import SAMPLES_KEPT, Build
from ..golden.data.images import image_files
from ..golden.data.samples import Column, Columns, read_samples
from ..golden.errors import CheckFailed, InputError
from ..golden.hopfield.design import HopfieldDesign
from ..golden.hopfield.memory import Memory, couplings, with_noise
from ..golden.quantise.search import DEFAULT_TOLERANCE, MIN_BITS
from ..hw.hopfield.engine import Hopfield
from ..hw.hopfield.layout import Layout
from .directory import Directory, Report
from .writing import Extras, write_core

log = logging.getLogger(__name__)

_MOST_BITS = 16
_NOISE, _NOISY_ROWS = (0.05, 0.1, 0.15), 900


def recall(design: HopfieldDesign, rows: np.ndarray) -> np.ndarray:
    """The golden model, in the user's coding."""
    from ..golden.hopfield.dynamics import run

    return design.output.decode(run(design, design.features.encode(rows)).states)


def in_values(memory: Memory, bits: np.ndarray) -> np.ndarray:
    return np.array(memory.values)[bits]


def same_pattern(memory: Memory, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each row, whether every neuron is on the same side in both."""
    middle = np.mean(memory.values)
    return ((first > middle) == (second > middle)).all(axis=1)


class MemoryStudy:
    """A memory, with the rows on which fixed point is compared to float: the user's, or noisy patterns."""

    def __init__(self, memory: Memory, data: Any, target: Any, inputs: Sequence[Column], seed: int) -> None:
        self.memory, self.stored = memory, in_values(memory, memory.patterns)
        self.columns = Columns(memory.inputs, tuple(range(memory.size)), memory.size)
        if data is None and not len(memory.patterns):
            rows = in_values(memory, np.random.default_rng(seed).integers(0, 2, (SAMPLES_KEPT, memory.size)))
        elif data is None:
            rng, copies = np.random.default_rng(seed), -(-_NOISY_ROWS // len(_NOISE) // len(memory.patterns))
            noisy = [with_noise(memory.patterns, share, copies, rng)[1] for share in _NOISE]
            rows = rng.permutation(in_values(memory, np.vstack([memory.patterns, *noisy])))
        else:
            samples = read_samples(data, target, inputs, memory.size, memory.inputs)
            rows, self.columns = samples.rows[: 4 * _NOISY_ROWS], samples.columns
        reference = memory(rows)
        # Where float itself ends in a spurious state, there is no right answer for fixed point to match.
        recalled = np.any([same_pattern(memory, reference, pattern) for pattern in self.stored], axis=0)
        self._recalled = float(recalled.mean())
        self.rows, self.reference = (array[recalled] if recalled.any() else array for array in (rows, reference))

    def unstable(self, design: HopfieldDesign | None = None) -> list[str]:
        """The names of the patterns that do not stay as they are, in `design` or else in float."""
        outputs = recall(design, self.stored) if design else self.memory(self.stored)
        return [
            self.memory.names[k] if self.memory.names else str(k)
            for k in np.flatnonzero(~same_pattern(self.memory, outputs, self.stored))
        ]

    def accuracy(self, design: HopfieldDesign) -> Report:
        outputs = recall(design, self.rows)
        return {
            "error": relative_error(outputs, self.reference),
            "agreement": float(same_pattern(self.memory, outputs, self.reference).mean()),
            "metric": "recall",
            "float_score": self._recalled,
            "fixed_score": self._recalled * float(same_pattern(self.memory, outputs, self.reference).mean()),
            "rows": len(outputs),
            "unstable": self.unstable(design),
        }

    def fewest_bits(self, tolerance: float) -> tuple[int, float]:
        """The fewest weight bits that meet `tolerance` and lose no pattern, else the most; and their error."""
        lost = set(self.unstable())
        for bits in range(MIN_BITS, _MOST_BITS + 1):
            accuracy = self.accuracy(self.memory.quantise(bits))
            if accuracy["error"] <= tolerance and set(accuracy["unstable"]) <= lost:
                break
        return bits, accuracy["error"]

    def bits_for(self, tolerance: float) -> int:
        bits, error = self.fewest_bits(tolerance)
        if error > tolerance:
            raise CheckFailed(
                f"a tolerance of {tolerance:g} cannot be met: the error is {error:.2g} with {bits}-bit weights; "
                "use --bits"
            )
        return bits


def train_memory(
    data: Any,
    target: Any,
    inputs: Sequence[Column],
    seed: int,
    rule: str = "projection",
    update: str = "sync",
    epochs: int = 1,
) -> tuple[Memory, dict[str, str]]:
    samples = read_samples(data, target, inputs)
    images = image_files(Path(data)) if isinstance(data, str | Path) else []
    rows = np.where(samples.rows > 127, 255.0, 0.0) if images else samples.rows
    levels = np.unique(rows).tolist()
    values = next((pair for pair in ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0)) if set(levels) <= set(pair)), None)
    if values is None:
        shown = ", ".join(f"{level:g}" for level in levels[:6])
        raise InputError(
            f"patterns must be rows of 0 and 1, or of -1 and 1, not of {shown}; name a label column with --target"
        )
    patterns = (rows == values[1]).astype(np.int64)
    names = [file.name for file in images] or [label_text(label) for label in samples.targets[:, :1].ravel()]
    memory = Memory(couplings(patterns, rule), patterns, values, update, tuple(names), samples.columns.names)
    for note in samples.notes:
        log.warning("Note: %s.", note)
    if not epochs:
        empty = replace(memory, weights=0 * memory.weights, patterns=patterns[:0], names=())
        return empty, {"Stored": f"nothing yet, in {memory.size} neurons; build it with --learn hebb"}
    study = MemoryStudy(memory, None, (), (), seed)
    bits, _ = study.fewest_bits(DEFAULT_TOLERANCE)
    unstable = study.unstable(memory.quantise(bits))
    _warn_of(unstable, bits, rule)
    summary = {
        "Stored": f"{len(patterns)} patterns of {memory.size} neurons by the {rule} rule, for {update} updates",
        "Stable": f"{len(patterns) - len(unstable)} of {len(patterns)} with {bits}-bit weights",
    }
    return memory, summary


def _warn_of(unstable: list[str], bits: int, rule: str = "projection") -> None:
    if unstable:
        remedy = "use more --bits or fewer patterns" if rule == "projection" else "`train --rule projection` holds more"
        log.warning(
            "Note: with %d-bit weights these patterns are not stable: %s; %s.", bits, ", ".join(unstable), remedy
        )


def cycle_counts(runs: np.ndarray) -> Report:
    """The report's `cycles`, from those of some typical runs."""
    latency = round(runs.mean())
    return {"latency": latency, "interval": latency + 1, "fixed": False, "most": int(runs.max())}


def write_engine(
    directory: Directory, build: Build, layout: Layout, details: Report, extras: Extras | None = None
) -> Report:
    design = layout.design
    engine = {
        "mode": "continuous" if layout.graded else str(design.mode),
        "neurons": design.size,
        "lanes": layout.lanes,
        "replicas": design.replicas,
        "weight_bits": design.weight_bits,
        "field_bits": design.field_format.bits,
        **({"header": design.header, "store_cycles": build.step_interval} if design.hebb_bits else {}),
    }
    weights = layout.image() if design.reloadable else b""
    return write_core(
        directory, build, Hopfield(design, layout.lanes, layout.target), {"engine": engine} | details, weights, extras
    )


def write_memory(
    study: MemoryStudy,
    design: HopfieldDesign,
    directory: Directory,
    top: str,
    board: Board | None,
    lanes: int | None,
    more: Report | None = None,
    extras: Extras | None = None,
) -> Report:
    from ..golden.hopfield.session import Session

    layout, memory, accuracy = fit_layout(design, board, lanes), study.memory, study.accuracy(design)
    _warn_of(accuracy["unstable"], design.weight_bits, "hebb" if design.hebb_bits else "projection")
    states, session = design.features.encode(study.rows), Session(design)
    cycles = cycle_counts(session.run(design.packets(states)).cycles(layout.timing))
    storing = design.hebb_bits and session.run(design.packets(states[:1], store=1)).cycles(layout.timing).item() + 1
    names = study.columns.names or tuple(f"y{k}" for k in range(memory.size))
    build = Build(
        *(top, board.name if board else None, memory, design, layout.input, layout.output),
        *(cycles["latency"], cycles["interval"], layout.lanes, study.columns, names),
        samples=design.packets(states[:SAMPLES_KEPT]),
        timing=layout.timing,
        step_interval=storing,
    )
    return write_engine(directory, build, layout, {"accuracy": accuracy, "cycles": cycles} | (more or {}), extras)
