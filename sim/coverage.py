"""Functional coverage: which of the things that can happen to a core did happen while it was checked."""

from typing import Any

import numpy as np

from ..golden.build import Build
from ..golden.design import Design, Layer, Winner
from ..golden.evaluate import Step, Stream
from ..golden.hopfield.design import HopfieldDesign
from ..golden.learning.design import FIELDS, RATE_BITS, Command, LearningDesign
from .vectors import table_entries, takes_seeds


def _stream_events(build: Build) -> list[str]:
    """Those that the ports' shapes allow."""
    several_in, several_out = build.input.beats > 1, build.output.beats > 1
    possible = {
        "input held off": True,
        "input pauses in mid-packet": several_in,
        "output held off in mid-packet": several_out,
        "output held off on its last beat": True,
        "both sides held off": True,
        "reset in mid-packet": several_in,
        "reset with a sample inside": True,
        "reset with output waiting": True,
        "short packet": several_in,
        "long packet": True,
        "code beyond the format": build.input.lane_bits > build.input.format.bits,
    }
    return [event for event, can in possible.items() if can]


class Coverage:
    """`groups` maps the name of each group of bins to which of its bins were hit."""

    def __init__(self, build: Build) -> None:
        self._design, self._input = build.design, build.input
        self._stream = Stream(build.design) if isinstance(build.design, Design) else None
        self._events = dict.fromkeys(_stream_events(build), False)
        self._groups: dict[str, dict[Any, np.ndarray]] = {}
        self._beats = self._inside = 0

    def summary(self) -> dict[str, Any]:
        """For each group, the bins that were hit and those that there are."""
        groups = {name: np.concatenate([np.ravel(p) for p in parts.values()]) for name, parts in self._groups.items()}
        groups = {"stream events": np.array(list(self._events.values()))} | groups
        entry: dict[str, Any] = {name: {"hit": int(bins.sum()), "of": bins.size} for name, bins in groups.items()}
        entry["stream events"]["missed"] = [event for event, hit in self._events.items() if not hit]
        return entry

    def reset(self) -> None:
        self._beats = self._inside = 0
        if self._stream:
            self._stream.reset()

    def clock(self, reset: bool, source: tuple[bool, bool, bool], sink: tuple[bool, bool, bool]) -> None:
        """Takes the pins at one clock edge: each side's valid, ready and last."""
        (offers, takes, ends), (gives, accepts, closes) = source, sink
        held, waiting, beat = offers and not takes, gives and not accepts, offers and takes and not reset
        happened = {
            "input held off": held and not reset,
            "input pauses in mid-packet": not offers and self._beats > 0 and not reset,
            "output held off in mid-packet": waiting and not closes and not reset,
            "output held off on its last beat": waiting and closes and not reset,
            "both sides held off": held and waiting and not reset,
            "reset in mid-packet": reset and self._beats > 0,
            "reset with a sample inside": reset and self._inside > 0,
            "reset with output waiting": reset and waiting,
            "short packet": beat and ends and self._beats + 1 < self._input.beats,
            "long packet": beat and self._beats >= self._input.beats,
        }
        self._events |= {event: True for event, did in happened.items() if did}
        self._beats = 0 if reset or (beat and ends) else self._beats + beat
        self._inside = 0 if reset else self._inside + (beat and ends) - (gives and accepts and closes)

    def _mark(self, group: str, part: Any, *conditions: np.ndarray) -> None:
        """Each condition has a row per sample and a column per bin."""
        parts = self._groups.setdefault(group, {})
        parts[part] = parts.get(part, False) | np.hstack([condition.any(axis=0) for condition in conditions])

    def samples(self, codes: np.ndarray, outputs: np.ndarray) -> None:
        """Takes the input codes of samples that were checked, and the golden model's answers."""
        design, fmt = self._design, self._design.features.format
        if ((codes < self._input.format.low) | (codes > self._input.format.high)).any():
            self._events["code beyond the format"] = True
        features = codes[:, -design.features.count :]
        if not takes_seeds(design):
            self._mark("inputs at each limit", 0, features <= fmt.low, features >= fmt.high)
        if isinstance(design, HopfieldDesign):
            self._mark("neurons ending off and on", 0, outputs == 0, outputs > 0)
            if design.header:
                store, read = codes[:, :1] > 0, codes[:, 1:2] > 0
                self._mark("commands", 0, store, read & ~store, ~read & ~store)
        elif isinstance(design, LearningDesign):
            command, rate, index = (codes[:, [FIELDS.index(name)]] for name in ("command", "rate", "index"))
            learns, classes = command == Command.LEARN, np.arange(design.neurons * design.needs_index)
            self._mark("commands", 0, command == np.array(list(Command)))
            self._mark(
                "rates and targets learnt from",
                0,
                learns & (rate == np.arange(1 << RATE_BITS)),
                learns & (index == classes),
            )
        else:
            assert self._stream is not None
            steps = self._stream.trace(codes)
            for number, (layer, step) in enumerate(zip(design.layers, steps, strict=True)):
                self._layer(number, layer, step)
            entries, total = table_entries(design, steps)
            if total:
                self._mark("table entries", 0, np.bincount(entries.ravel(), minlength=total)[None] > 0)

    def _layer(self, number: int, layer: Layer, step: Step) -> None:
        transfer, rounded = layer.transfer, step.rounded
        if transfer.high - transfer.low > 1:
            self._mark("neurons between their limits", number, (rounded > transfer.low) & (rounded < transfer.high))
        if layer.reduction:
            winners = step.outputs if isinstance(layer.reduction, Winner) else rounded.argmax(axis=1, keepdims=True)
            self._mark("winners", number, winners == np.arange(layer.neurons))
        else:
            every = rounded.reshape(-1, 1)
            self._mark("layers at each limit", number, every <= transfer.low, every >= transfer.high)
