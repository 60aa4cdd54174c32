"""Ending in good order, after a signal or when the output cannot be written."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from types import FrameType
from typing import Any, TextIO

from harness.errors import InputError


class _Stream:
    """A standard stream whose failure stops no command, so that its files are still written."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            self.error = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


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
    streams: list[Any] = [stream and _Stream(stream) for stream in (sys.stdout, sys.stderr)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]), ExitStack() as stack:
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield
    if (error := streams[0] and streams[0].error) and not isinstance(error, BrokenPipeError):
        raise InputError(f"cannot write standard output: {error.strerror}")
