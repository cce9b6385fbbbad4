"""The host end of the link (see `golden.link`), over pyserial."""

import time
import zlib

import numpy as np
import serial

from ..golden.errors import CheckFailed, InputError
from ..golden.link import BAUD, BUFFER_BYTES, CHECK_BYTES, END, ESCAPE, ESCAPE_MASK, IDENTITY_BYTES, Channel
from ..golden.ports import Port

_LARGEST_PAYLOAD = BUFFER_BYTES - 2 * CHECK_BYTES
_SMALLEST_PAYLOAD = 16
_SILENCE_SECONDS = 10.0
_SHORTEST_WAIT = 0.03  # USB serial adapters hold bytes back for up to 16 ms


def encode_frame(body: bytes) -> bytes:
    raw = body + zlib.crc32(body).to_bytes(CHECK_BYTES, "little")
    for special in (ESCAPE, END):
        raw = raw.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPE_MASK]))
    return bytes([END]) + raw + bytes([END])


def decode_frame(raw: bytes) -> bytes | None:
    """The body of what lay between two ENDs, or None if it is damaged."""
    for special in (END, ESCAPE):
        raw = raw.replace(bytes([ESCAPE, special ^ ESCAPE_MASK]), bytes([special]))
    body, check = raw[:-CHECK_BYTES], raw[-CHECK_BYTES:]
    return body if body and zlib.crc32(body).to_bytes(CHECK_BYTES, "little") == check else None


class BoardLink:
    """A core on a board. Opening it resets the core, and refuses a bitstream of another `identity`.

    `patience` is how many seconds the core may take over one sample. `retries` counts repeated requests.
    """

    def __init__(self, device: str, identity: bytes, ports: tuple[Port, Port], patience: float = 60.0) -> None:
        try:
            self._serial = serial.Serial(device, BAUD, timeout=0.005, write_timeout=_SILENCE_SECONDS)
        except (serial.SerialException, ValueError) as error:
            raise InputError(
                f"cannot open {device} ({error}); check the cable, the name and your permissions"
            ) from None
        self._device, self._identity, self._ports, self._patience = device, identity, ports, patience
        self._number, self._payload, self._wait, self._unread = 0, _LARGEST_PAYLOAD, 0.25, b""
        self.retries = 0
        try:
            self._request(Channel.HELLO, b"")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._serial.close()

    def load(self, weights: bytes) -> None:
        self._transfer(Channel.WEIGHTS, weights, 0)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        source, sink = self._ports
        answer = self._transfer(Channel.SAMPLES, source.pack(codes).tobytes(), len(codes) * sink.packet_bytes)
        return sink.unpack(np.frombuffer(answer, np.uint8).reshape(len(codes), sink.packet_bytes))

    def _transfer(self, channel: Channel, data: bytes, expected: int) -> bytes:
        sent, received, progress = 0, bytearray(), time.monotonic()
        while sent < len(data) or len(received) < expected:
            chunk = data[sent : sent + self._payload]
            taken, answer = self._request(channel, chunk)
            sent += len(chunk) * taken
            received += answer
            if answer or (taken and chunk):
                progress = time.monotonic()
            elif time.monotonic() - progress > self._patience:
                raise CheckFailed(f"the core on {self._device} has stopped giving results; flash it again")
        return bytes(received)

    def _request(self, channel: Channel, payload: bytes) -> tuple[bool, bytes]:
        """Repeats one request until its reply arrives intact."""
        self._number = (self._number + 1) % 256
        frame, first_try, wait = (encode_frame(bytes([self._number, channel]) + payload), time.monotonic(), self._wait)
        while (start := time.monotonic()) - first_try < _SILENCE_SECONDS:
            try:
                self._serial.write(frame)
                reply = self._await_reply(wait)
            except (serial.SerialException, OSError) as error:
                raise CheckFailed(f"lost {self._device} ({error}); check the cable") from None
            if reply is not None:
                if reply[2 : 2 + IDENTITY_BYTES] != self._identity:
                    raise CheckFailed(f"the board on {self._device} holds another design; run `neuroloom flash` first")
                self._wait = max(0.9 * self._wait, 2 * (time.monotonic() - start), _SHORTEST_WAIT)
                self._payload = min(self._payload + _SMALLEST_PAYLOAD, _LARGEST_PAYLOAD)
                return bool(reply[1]), reply[2 + IDENTITY_BYTES :]
            # Short frames get through a noisy line more often.
            self._payload, wait = max(self._payload * 3 // 4, _SMALLEST_PAYLOAD), min(wait * 1.2, 2.0)
            self.retries += 1
        raise CheckFailed(f"no answer from {self._device}; check the port and the cable, and run `neuroloom flash`")

    def _await_reply(self, seconds: float) -> bytes | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            *frames, self._unread = (self._unread + self._serial.read(self._serial.in_waiting or 1)).split(bytes([END]))
            for body in map(decode_frame, frames):
                if body and len(body) >= 2 + IDENTITY_BYTES and body[0] == self._number:
                    return body
        return None
