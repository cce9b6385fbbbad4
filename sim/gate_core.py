"""Streams samples through a simulated netlist."""

import numpy as np

from ..golden.errors import CheckFailed
from ..golden.ports import Port
from .gates import GateSimulator


def _to_beats(packets: np.ndarray, beat_bytes: int) -> np.ndarray:
    return np.unpackbits(packets.reshape(-1, beat_bytes), axis=1, bitorder="little")


class GateCore:
    """A core behind its stream ports, reset for one clock. `patience` idle clocks count as a hang."""

    def __init__(self, gates: GateSimulator, ports: tuple[Port, Port], patience: int) -> None:
        self._gates, self._ports, self._patience = gates, ports, patience
        gates["rst"] = gates["m_axis_tready"] = 1
        gates.settle()
        gates.tick()
        gates["rst"] = 0

    def load(self, weights: bytes) -> None:
        self._stream("w", _to_beats(np.frombuffer(weights, np.uint8), 1), 0, 0)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        source, sink = self._ports
        beats = self._stream("s", _to_beats(source.pack(codes), source.beat_bytes), source.beats, len(codes) * sink.beats)
        packets = np.packbits(np.array(beats, np.uint8), axis=None, bitorder="little")
        return sink.unpack(packets.reshape(len(codes), sink.packet_bytes))

    def _stream(self, side: str, beats: np.ndarray, per_packet: int, wanted: int) -> list[np.ndarray]:
        gates, sent, idle = self._gates, 0, 0
        received: list[np.ndarray] = []
        while sent < len(beats) or len(received) < wanted:
            gates[f"{side}_axis_tvalid"] = offers = sent < len(beats)
            if offers:
                gates[f"{side}_axis_tdata"] = beats[sent]
                gates["s_axis_tlast"] = per_packet > 0 and sent % per_packet == per_packet - 1
            gates.settle()
            idle += 1
            if offers and gates[f"{side}_axis_tready"][0]:
                sent, idle = sent + 1, 0
            if gates["m_axis_tvalid"][0]:
                received.append(gates["m_axis_tdata"])
                framed = gates["m_axis_tlast"][0] == (len(received) % self._ports[1].beats == 0)
                idle = 0 if framed else self._patience + 1
            if idle > self._patience:
                raise CheckFailed("the simulated netlist hung or broke its framing; build it again")
            gates.tick()
        gates[f"{side}_axis_tvalid"] = 0
        return received
