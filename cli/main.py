"""The entry point: one message and an exit status for every failure that is the user's to fix."""

import signal
import sys

from ..golden.errors import InputError, NeuroloomError
from .commands import app


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that staging folders are removed
    try:
        app(prog_name="neuroloom")
    except NeuroloomError as error:
        _fail(str(error), error.status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), InputError.status)
    except MemoryError:
        _fail("out of memory; use a smaller model or fewer rows", InputError.status)


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
