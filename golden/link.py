"""The constants of the host link, which the gateware and the host driver both follow.

A frame is END, an escaped body with its CRC-32 (low byte first), and END.
Request body: sequence number, channel, payload. Reply body: the same number, 1 if the payload was
taken, the design's identity, and whatever output bytes were waiting.
"""

from enum import IntEnum

BAUD = 1_000_000
END, ESCAPE, ESCAPE_MASK = 0xC0, 0xDB, 0x20
CHECK_BYTES = 4
IDENTITY_BYTES = 6
BUFFER_BYTES = 512


class Channel(IntEnum):
    HELLO = 0
    """Resets the core and empties the buffers."""
    SAMPLES = 1
    WEIGHTS = 2
