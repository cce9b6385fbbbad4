"""How a sample's codes are laid out on an AXI4-Stream port."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .design import Coding
from .formats import Format


@dataclass(frozen=True)
class Port:
    """`count` codes, `per_beat` to a beat with the first in the low bits, each in a lane of whole bytes."""

    count: int
    per_beat: int
    format: Format

    @property
    def lane_bits(self) -> int:
        return -(-self.format.bits // 8) * 8

    @property
    def lane(self) -> Format:
        return Format(self.lane_bits, self.format.signed)

    @property
    def beats(self) -> int:
        return -(-self.count // self.per_beat)

    @property
    def beat_bytes(self) -> int:
        return self.per_beat * self.lane_bits // 8

    @property
    def packet_bytes(self) -> int:
        return self.beats * self.beat_bytes

    def pack(self, codes: np.ndarray) -> np.ndarray:
        """One row of bytes per row of codes, low byte first."""
        padded = np.zeros((len(codes), self.beats * self.per_beat, 1), "<i8")
        padded[:, : self.count, 0] = codes
        return padded.view(np.uint8)[:, :, : self.lane_bits // 8].reshape(len(codes), self.packet_bytes)

    def unpack(self, packets: np.ndarray) -> np.ndarray:
        """The codes in rows of bytes."""
        size = self.lane_bits // 8
        words = np.zeros((len(packets), self.beats * self.per_beat, 8), np.uint8)
        words[:, :, 8 - size :] = packets.reshape(*words.shape[:2], size)
        codes = words.view("<i8" if self.format.signed else "<u8")[:, : self.count, 0]
        return (codes >> 64 - self.lane_bits).astype(np.int64)

    def describe(self, coding: Coding) -> dict[str, Any]:
        return {
            "count": self.count,
            "per_beat": self.per_beat,
            "lane_bits": self.lane_bits,
            "signed": self.format.signed,
            "min_code": self.format.low,
            "max_code": self.format.high,
            "scale": coding.scale.tolist(),
            "offset": coding.offset.tolist(),
        }
