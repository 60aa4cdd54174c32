"""The ways in which work can fail."""

from typing import Literal

Status = Literal["ok", "skipped", "error", "hung", "crashed", "wrong"]
FAILED: tuple[Status, ...] = ("wrong", "crashed", "hung", "error")


class InputError(Exception):
    """Bad input, or nothing to run on. The message names the cause; the exit code is 2."""


class Failure(Exception):
    """One figure could not be had. It becomes a row with this status and the message as its reason."""

    status: Status = "error"


class Unsupported(Failure):
    status: Status = "skipped"


class WrongResult(Failure):
    status: Status = "wrong"


class Crashed(Failure):
    status: Status = "crashed"


class Hung(Failure):
    status: Status = "hung"
