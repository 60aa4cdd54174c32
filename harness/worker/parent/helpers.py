"""Spare processes that compile into the run's caches. Each compiler takes a lock, so threads would not help."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from harness.errors import Failure
from harness.model.device import DeviceInfo
from harness.model.options import Options
from harness.worker.device_context import open_context, with_context
from harness.worker.parent.handle import START_SECONDS
from harness.worker.parent.process import Process, device_environment

POLL_SECONDS = 0.05  # on Windows, a wait without a limit does not hear Ctrl-C


class Job(NamedTuple):
    """A call of `function(context, *args)` whose only use is what it leaves in the caches."""

    function: Callable[..., object]
    args: tuple[Any, ...]


class Helpers:
    """The spare processes of one API. Each takes the next job when it has done its last.

    A failure is not reported, since a worker meets it again when it needs that code. A dead helper is not replaced.
    """

    def __init__(self, count: int, info: DeviceInfo, options: Options, environment: Mapping[str, str]) -> None:
        """Start the processes, and have them open the device."""
        self._timeout = options.timeout
        self._threads = ThreadPoolExecutor(count)
        self._working: list[Future[None]] = []
        self.processes = [Process(device_environment(environment, info), options.timeout) for _ in range(count)]
        for process in self.processes:
            process.send(START_SECONDS, open_context, info, options)

    def wait_until_open(self) -> None:
        for process in self.processes:
            try:
                process.receive(START_SECONDS)
            except Failure:
                process.kill()

    def begin(self, jobs: Iterable[Job]) -> None:
        """Let the helpers begin on these jobs."""
        remaining = deque(jobs)
        self._working = [self._threads.submit(self._work, process, remaining) for process in self.processes]

    def finish(self) -> None:
        """Wait until the jobs are done."""
        while wait(self._working, POLL_SECONDS).not_done:
            pass
        for work in self._working:
            work.result()

    def _work(self, process: Process, jobs: deque[Job]) -> None:
        while process.alive:
            try:
                job = jobs.popleft()
            except IndexError:  # another thread may take the last job at any moment, so we cannot look first
                return
            with suppress(Failure):
                process.call(self._timeout, with_context, job.function, *job.args)

    def kill(self) -> None:
        """Give up the remaining jobs. Unlike `close`, this does not wait for the driver to tidy up."""
        for process in self.processes:
            process.kill()

    def close(self) -> None:
        self.kill()
        self._threads.shutdown()
        for process in self.processes:
            process.close()
