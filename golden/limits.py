"""How large a model may be. Each limit is far beyond any FPGA, and is checked before the memory is taken."""

import zipfile
from pathlib import Path

from .errors import InputError

MOST_WEIGHTS = 1 << 24
MOST_OPERANDS = 1 << 14  # of one layer, whose covariance the quantiser holds
MOST_NEURONS = 1 << 16  # of one layer
MOST_LAYERS = 256
MOST_FILE_BYTES = 1 << 29
MOST_STORED_VALUES = 4 * MOST_WEIGHTS  # in a file, which may also hold an optimiser's state


def check_count(count: int, most: int, what: str, owner: object) -> None:
    if count > most:
        raise InputError(f"{owner} has {count:,} {what}; the limit is {most:,}")


def check_layer(neurons: int, operands: int, name: str) -> None:
    check_count(neurons * operands, MOST_WEIGHTS, "weights", f"layer {name!r}")
    check_count(operands, MOST_OPERANDS, "inputs", f"layer {name!r}")
    check_count(neurons, MOST_NEURONS, "neurons", f"layer {name!r}")


def check_file(path: Path) -> None:
    """An archive counts as what it unpacks to."""
    check_count(path.stat().st_size, MOST_FILE_BYTES, "bytes", path)
    if path.suffix.lower() in (".npz", ".keras", ".h5", ".hdf5") and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as bundle:
                unpacked = sum(member.file_size for member in bundle.infolist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            raise InputError(f"{path} is damaged ({error}); save or copy it again") from None
        check_count(unpacked, MOST_FILE_BYTES, "bytes when unpacked", path)
