"""Ending in good order, after a signal or when the output cannot be written."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from types import FrameType
from typing import IO, Any

from harness.errors import InputError


class _Stream:
    """A standard stream whose failure stops no command, so that its files are still written."""

    def __init__(self, stream: IO[Any], errors: list[OSError]) -> None:
        self.stream, self.errors = stream, errors

    def write(self, content: str | bytes) -> int:
        try:
            self.stream.write(content)
            self.stream.flush()
        except OSError as error:
            self.errors.append(error)
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(content)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.stream, name)
        return _Stream(found, self.errors) if name == "buffer" else found


def _interrupt(number: int, frame: FrameType | None) -> None:
    """As Ctrl-C does, for which asyncio has a handler of its own. A second signal must not cut the tidying short."""
    if not interrupted(sys.exception()):
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(number, frame)


def interrupted(error: BaseException | None) -> bool:
    """A library that is being imported can turn Ctrl-C into another error."""
    return isinstance(error, KeyboardInterrupt) or bool(error and interrupted(error.__cause__ or error.__context__))


@contextmanager
def orderly() -> Iterator[None]:
    """SIGTERM and SIGHUP interrupt. Output that was lost is an error, unless the reader left, as `head` does."""
    errors: list[OSError] = []
    out: Any = sys.stdout and _Stream(sys.stdout, errors)
    err: Any = sys.stderr and _Stream(sys.stderr, [])
    with redirect_stdout(out), redirect_stderr(err), ExitStack() as stack:
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield
    if errors and not isinstance(errors[0], BrokenPipeError):
        raise InputError(f"cannot write standard output: {errors[0].strerror}")
