"""A worker process, as the parent sees it: calls with a deadline, which a crash or hang cannot take down."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self, TypeVar, cast

from harness.errors import Crashed, Failure, Hung
from harness.files import writing
from harness.worker.scratch import SCRATCH

R = TypeVar("R")

CACHES = (
    "AMD_COMGR_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "POCL_CACHE_DIR",
    "cl_cache_dir",
)
# Runs this very copy of the package, wherever the user's working directory is.
_START = """
import sys
sys.path.insert(0, sys.argv[1])
import harness
del sys.path[0]
from harness.worker.serve import serve
serve()
"""


@contextmanager
def fresh_caches() -> Iterator[dict[str, str]]:
    """An environment whose compile caches last for one run, so that none can hide a driver change."""
    with writing(Path(tempfile.gettempdir())):
        scratch = tempfile.TemporaryDirectory(prefix="gpu-harness-", ignore_cleanup_errors=True)
    with scratch as folder:
        yield dict.fromkeys((SCRATCH, *CACHES), folder) | {
            "PYOPENCL_NO_CACHE": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }


class Process:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` adds to ours. An empty value removes the variable."""
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={name: value for name, value in {**os.environ, **environment}.items() if environment.get(name) != ""},
        )
        self.requests = cast(IO[bytes], self.child.stdin)
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.alive = True
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with cast(IO[bytes], self.child.stdout) as pipe, suppress(Exception):
            while True:
                self.replies.put(pickle.load(pipe))
        self.replies.put(EOFError())

    def send(self, deadline: float, function: Callable[..., Any], *args: Any) -> None:
        with suppress(OSError):  # a dead worker shows in `receive`
            pickle.dump(pickle.dumps((function, args, deadline)), self.requests)
            self.requests.flush()

    def receive(self, deadline: float) -> Any:
        try:
            reply = self.replies.get(timeout=deadline)
        except queue.Empty:
            reply = Hung(f"no answer within {deadline:.0f} s")
        if isinstance(reply, EOFError):
            reply = Crashed(self._cause_of_death())
        if isinstance(reply, Crashed | Hung):
            self.close()
        if isinstance(reply, Failure):
            raise reply
        return reply

    def call(self, deadline: float, function: Callable[..., R], *args: Any) -> R:
        """Raises Failure. After Crashed and Hung the process is gone."""
        self.send(deadline, function, *args)
        return cast(R, self.receive(deadline))

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(5)
        code = self.child.returncode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 300))
        last = self.log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the worker died ({cause})", *last])

    def kill(self) -> None:
        """Without waiting for the driver to tidy up, which `close` does."""
        self.alive = False
        self.child.kill()

    def close(self) -> None:
        self.kill()
        # A process stuck inside a driver may never end.
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(10)
        with suppress(OSError):
            self.requests.close()
        self.log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
