"""Shows the library's log as progress and notes on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

# Users' names and paths are text, never markup.
errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Steps(logging.Handler):
    def __init__(self, display: Progress) -> None:
        super().__init__()
        self._display, self._task = display, display.add_task("")

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO or (record.levelno == logging.INFO and not errors.is_terminal):
            errors.print(record.getMessage())
        else:
            self._display.update(self._task, description=record.getMessage())


@contextmanager
def progress(steps_in_logs: bool = False) -> Iterator[None]:
    """A spinner on a terminal. Elsewhere, long commands ask for a line per step."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    logger = logging.getLogger("neuroloom")
    with Progress(
        *columns, console=errors, transient=True, disable=not errors.is_terminal, redirect_stdout=False
    ) as display:
        logger.addHandler(handler := _Steps(display))
        logger.setLevel(logging.DEBUG if errors.is_terminal else logging.INFO if steps_in_logs else logging.WARNING)
        try:
            yield
        finally:
            logger.removeHandler(handler)
