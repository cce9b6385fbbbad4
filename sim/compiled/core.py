"""Streams whole data sets through a compiled core."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numba
import numpy as np

from ...golden.errors import CheckFailed
from ...golden.ports import Port
from ..tools import yosys_sources
from .machine import Machine


@numba.njit(cache=True, nogil=True)
def _stream(
    step: Any,
    pins: np.ndarray,
    patience: int,
    state: np.ndarray,
    beats: np.ndarray,
    answers: np.ndarray,
    clocks: np.ndarray,
) -> int:
    """`beats` and `answers` are (sample, beat, byte). Returns how many samples came back whole."""
    in_data, in_valid, in_ready, in_last, out_data, out_valid, out_last = pins
    samples, in_beats, in_bytes = beats.shape
    out_beats, out_bytes = answers.shape[1:]
    sent = received = clock = progress = 0
    offered = -1
    while (sent < samples * in_beats or received < samples * out_beats) and clock - progress <= patience:
        state[in_valid] = offers = sent < samples * in_beats
        if offers and offered != sent:
            offered = sent
            state[in_last] = sent % in_beats == in_beats - 1
            for k in range(in_bytes):
                state[in_data + k] = beats[sent // in_beats, sent % in_beats, k]
        step(state.ctypes.data)
        if offers and state[in_ready]:
            if sent % in_beats == 0:
                clocks[sent // in_beats, 0] = clock
            sent, progress = sent + 1, clock
        if state[out_valid]:
            if received == samples * out_beats or state[out_last] != (received % out_beats == out_beats - 1):
                return 0
            for k in range(out_bytes):
                answers[received // out_beats, received % out_beats, k] = state[out_data + k]
            clocks[received // out_beats, 1] = progress = clock
            received += 1
        clock += 1
    state[in_valid] = 0
    return received // out_beats if out_beats else sent // in_beats


class CompiledCore:
    """A core behind its stream ports, reset for one clock. Its state carries over from call to call.

    `patience` is how many clocks without a beat count as a hang. After a call, `clocks` holds each
    sample's first clock in and last clock out. If no sample depends on another, set `share`: each processor
    then runs a copy of the core, with a clock of its own, on at least that many samples.
    """

    share: int | None = None

    def __init__(self, machine: Machine, ports: tuple[Port, Port], patience: int) -> None:
        self._machine, self._ports, self._patience = machine, ports, patience
        machine.state[machine.ports["m_axis_tready"]] = 1
        machine.reset()

    @classmethod
    def from_verilog(cls, verilog: bytes, top: str, ports: tuple[Port, Port], patience: int) -> "CompiledCore":
        return cls(Machine(yosys_sources(verilog), "read_verilog -nosynthesis core.v", top), ports, patience)

    def _run(self, side: str, beats: np.ndarray, answers: np.ndarray) -> None:
        names = [*(f"{side}_axis_t{name}" for name in ("data", "valid", "ready")), "s_axis_tlast"]
        machine, self.clocks = self._machine, np.zeros((len(beats), 2), np.int64)
        pins = np.array([machine.ports[name] for name in (*names, "m_axis_tdata", "m_axis_tvalid", "m_axis_tlast")])
        copies = int(np.clip(len(beats) // self.share, 1, os.cpu_count() or 1)) if self.share else 1
        states = [machine.state, *(machine.state.copy() for _ in range(copies - 1))]
        parts = [np.array_split(array, copies) for array in (beats.copy(), answers, self.clocks)]
        with ThreadPoolExecutor(copies) as pool:
            done = sum(pool.map(partial(_stream, machine.step, pins, self._patience), states, *parts))
        if done < len(beats):
            raise CheckFailed(
                f"the simulated core hung or broke its framing, after {done} whole packets; build it again"
            )

    def load(self, weights: bytes) -> None:
        self._run("w", np.frombuffer(weights, np.uint8).reshape(1, -1, 1), np.zeros((1, 0, 0), np.uint8))

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        source, sink = self._ports
        answers = np.zeros((len(codes), sink.beats, sink.beat_bytes), np.uint8)
        self._run("s", source.pack(codes).reshape(len(codes), source.beats, source.beat_bytes), answers)
        return sink.unpack(answers.reshape(len(codes), sink.packet_bytes))
