"""How a sample's codes are laid out on an AXI4-Stream port."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .design import Coding
from .formats import Format


@dataclass(frozen=True)
class Port:
    """`count` codes, `per_beat` to a beat with the first in the low bits.

    A lane is whole bytes, unless the port is `dense`: then narrow codes get lanes of 1, 2 or 4 bits.
    """

    count: int
    per_beat: int
    format: Format
    dense: bool = False

    @classmethod
    def single_beat(cls, count: int, fmt: Format) -> "Port":
        per_byte = max(8 // cls(count, count, fmt, dense=True).lane_bits, 1)
        return cls(count, count + -count % per_byte, fmt, dense=True)

    @property
    def lane_bits(self) -> int:
        bits = self.format.bits
        return 1 << (bits - 1).bit_length() if self.dense and bits < 8 else -(-bits // 8) * 8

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
        if self.lane_bits < 8:
            bits = (padded >> np.arange(self.lane_bits) & 1).astype(np.uint8)
            return np.packbits(bits.reshape(len(codes), 8 * self.packet_bytes), axis=1, bitorder="little")
        return padded.view(np.uint8)[:, :, : self.lane_bits // 8].reshape(len(codes), self.packet_bytes)

    def unpack(self, packets: np.ndarray) -> np.ndarray:
        """The codes in rows of bytes."""
        if self.lane_bits < 8:
            bits = np.unpackbits(packets, axis=1, count=self.count * self.lane_bits, bitorder="little")
            return bits.reshape(len(packets), self.count, self.lane_bits) @ (1 << np.arange(self.lane_bits))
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
            "min_code": coding.ends[0],
            "max_code": coding.ends[1],
            "scale": coding.scale.tolist(),
            "offset": coding.offset.tolist(),
        }
