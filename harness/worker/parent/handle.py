"""The parent's handle on one device and API. When a worker process ends, the next call starts another."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, TypeVarTuple, cast

from harness.errors import Crashed, Failure, Hung, Unsupported, WrongResult
from harness.model.apis import Backend
from harness.model.device import DeviceInfo
from harness.model.launch import KnownConfig
from harness.model.metrics import DEVICE_TIMER
from harness.model.options import Options
from harness.worker.device_context import DeviceContext, open_context, preload, try_timer, with_context
from harness.worker.parent.process import LostInQuery, Process, device_environment, fresh_caches
from harness.worker.parent.watchdog import watchdog_note
from harness.worker.scratch import SCRATCH

Args = TypeVarTuple("Args")
R = TypeVar("R")

START_SECONDS = 30
# A device is given up after three hangs in a row, or two failed starts.
MOST_STRIKES = 3
STRIKES_FOR_HANG = 1
STRIKES_FOR_FAILED_START = 2


@dataclass
class _Child:
    """One process of a worker, and how far it has come."""

    process: Process
    backend: Backend
    modules: set[str] | None = None  # that it has been asked to import
    unanswered: int = 0  # requests to import
    is_open: bool = False

    def begin_importing(self, modules: set[str]) -> None:
        """Ask for its backend and these modules, unless it has been asked for them all."""
        if self.modules is None or not modules <= self.modules:
            self.modules = set(modules)
            self.process.send(START_SECONDS, preload, self.backend, sorted(modules))
            self.unanswered += 1

    def wait_for_imports(self) -> None:
        """Raise Failure if they fail."""
        while self.unanswered:
            self.unanswered -= 1
            self.process.receive(START_SECONDS)

    def has_imported(self) -> bool:
        """Wait for the imports, and return whether they worked."""
        try:
            self.wait_for_imports()
        except Failure:
            return False
        return True


@dataclass(eq=False)
class Worker:
    """Runs functions on one device, in a process that a crash or hang can take down without harm to the run."""

    card: int
    backend: Backend
    info: DeviceInfo | None  # None for the CPU's libraries
    options: Options
    environment: Mapping[str, str]
    tracing: bool = False  # CUPTI records its launches
    times_kernels: bool = True  # otherwise its processes skip the tests of the device and its timer
    method: str = DEVICE_TIMER  # how it times kernels, which is known once the device is open
    known: Sequence[KnownConfig] = ()  # where tuning may start
    modules: set[str] = field(default_factory=set, init=False)  # for each process to import while it waits
    strikes: int = field(default=0, init=False)
    no_binary: set[str] = field(default_factory=set, init=False)  # digests of sources whose query cost a worker
    given_up: Failure | None = None  # once it is set, every call raises it
    _child: _Child | None = field(default=None, init=False, repr=False)
    _next: _Child | None = field(default=None, init=False, repr=False)  # stands by
    _failed_start: Failure | None = field(default=None, init=False)  # from `warm`, for the next call to raise

    @property
    def device(self) -> DeviceInfo:
        """The device, for callers that know that this worker has one."""
        assert self.info
        return self.info

    @property
    def running(self) -> bool:
        return bool(self._child and self._child.process.alive)

    def _new_child(self) -> _Child:
        environment = device_environment(self.environment, self.info) if self.info else self.environment
        return _Child(Process(environment, self.options.timeout), self.info.backend if self.info else "cpu")

    def start(self) -> None:
        """Begin importing in a fresh process, without waiting for it and without touching the device."""
        if self.running or self.given_up:
            return
        self._child, self._next = self._next or self._new_child(), None
        self._child.begin_importing(self.modules)

    def stand_by(self) -> None:
        """Begin importing in the process that the next `start` will take."""
        if not self.given_up:
            self._next = self._next or self._new_child()
            self._next.begin_importing(self.modules)

    @property
    def is_started(self) -> bool:
        """Whether it has a process, at work or standing by."""
        return self.running or bool(self._next)

    def finish_importing(self) -> None:
        """Wait for the processes that were started ahead of their turn. If one fails, its turn starts another."""
        if self._child and self.running and not self._child.has_imported():
            self.stop()
        if self._next and not self._next.has_imported():
            self._drop_next()

    def stop(self) -> None:
        """Kill the process, and wait for its end."""
        if self._child:
            self._child.process.close()

    def _drop_next(self) -> None:
        if self._next:
            self._next.process.close()
        self._next = None

    def close(self) -> None:
        """Stop the process, and the one that stands by."""
        self.stop()
        self._drop_next()

    def dismiss(self) -> Process | None:
        """Kill the process and return it, so that the caller can wait for its end later."""
        child, self._child = self._child, None
        if not child:
            return None
        child.process.kill()
        return child.process

    @contextmanager
    def with_empty_caches(self) -> Iterator[None]:
        """Give the processes of this block empty compile caches. They keep the run's scratch folder."""
        self.close()
        usual_environment = self.environment
        with fresh_caches() as caches:
            self.environment = {**caches, SCRATCH: usual_environment[SCRATCH]}
            try:
                yield
            finally:
                self.close()
                self.environment = usual_environment

    def warm(self) -> bool:
        """Open the device now, and return whether that worked. If it did not, the next call raises the failure."""
        try:
            self._ready()
        except Failure as failure:
            self._failed_start = failure
        return not self._failed_start

    def _ready(self) -> Process:
        """Return a process that has the device open, starting one if need be. Raises Failure."""
        earlier_failure = self._failed_start or self.given_up
        self._failed_start = None
        if earlier_failure:
            raise earlier_failure
        self.start()
        child = self._child
        assert child
        try:
            child.begin_importing(self.modules)  # those that were added since it started
            child.wait_for_imports()
            if not child.is_open:
                self._open_device(child.process)
        except Failure as failure:
            self.stop()
            if isinstance(failure, Unsupported):  # another try would end in the same way
                self.given_up = failure
            else:
                self._strike(failure, STRIKES_FOR_FAILED_START)
            raise
        child.is_open = True
        return child.process

    def _open_device(self, process: Process) -> None:
        """Have the process open the device and run the self-test."""
        if not self.info:
            return
        deadline = self.options.timeout + 5
        process.call(deadline, open_context, self.info, self.options, self.tracing, self.no_binary)
        if not self.times_kernels:
            return
        try:
            self.method = process.call(deadline, with_context, try_timer)
        except WrongResult as wrong:
            # The caller's kernel never ran, so its result must not be stored as wrong.
            raise Failure(f"not run, because {wrong}") from wrong

    def _strike(self, failure: Failure, strikes: int) -> None:
        """Count a failure against the device, and give the device up if it has had too many."""
        self.strikes += strikes
        if self.strikes < MOST_STRIKES:
            return
        if isinstance(failure.__cause__, WrongResult):  # a failed self-test, which keeps one reason for all results
            self.given_up = failure
        else:
            self.given_up = type(failure)(f"gave up on the device after repeated failures: {failure}")

    def call(self, extra: float, function: Callable[[DeviceContext, *Args], R], *args: *Args) -> R:
        """Call `function(context, *args)` in the worker, allowing `extra` seconds on top of the timeout.

        A worker that has no device calls `function(*args)`. Raises Failure.
        """
        process = self._ready()
        request: tuple[Any, ...] = (function, *args)
        if self.info:
            request = (with_context, *request)
        try:
            result = process.call(self.options.timeout + extra, *request)
        except LostInQuery as lost:
            # No result needs the binary, so a new worker does the same without asking for it.
            self.no_binary.add(lost.source)
            return self.call(extra, function, *args)
        except Hung as failure:
            self._strike(failure, STRIKES_FOR_HANG)
            raise
        except Crashed as crash:
            if self.info and (note := watchdog_note(self.info, str(crash), process.busy_seconds)):
                raise type(crash)(f"{crash}; {note}") from None
            raise
        self.strikes = 0
        return cast(R, result)
