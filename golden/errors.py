"""The two ways a command fails. Each message names the cause and the way out."""


class NeuroloomError(Exception):
    """A failure meant for the user; `status` is the command line's exit status."""

    status = 1


class CheckFailed(NeuroloomError):
    """A mismatch, a missed tolerance or clock, or a design that does not fit."""


class InputError(NeuroloomError, ValueError):
    """A bad file, option or argument, or a missing program."""

    status = 2
