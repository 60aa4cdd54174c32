"""Running a program under the Intercept Layer, and keeping its dump within bounds meanwhile."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from harness.capture.dump import allocation, entry_of, launches_in
from harness.errors import InputError

HOW_TO_GET = (
    "capture needs `cliloader` on the PATH, or --cliloader. It is part of Intel's OpenCL Intercept Layer: clone "
    "github.com/intel/opencl-intercept-layer, and in it run `cmake -B build -DCMAKE_INSTALL_PREFIX=$HOME/.local` and "
    "`cmake --build build --target install`"
)
POLL_SECONDS = 0.2


def _prune(dump: Path, wanted: Callable[[str], bool], room: int, dropped: set[Path]) -> None:
    """The layer has no limit of size, so the arrays that will not be kept go as they come."""
    for folder in launches_in(dump):
        with suppress(OSError):
            nbytes = sum({allocation(file): file.stat().st_size for file in folder.glob("Pre/*")}.values())
            if nbytes and (nbytes > room or not wanted(entry_of(folder))):
                dropped.add(folder)
            room -= 0 if folder in dropped else nbytes
        for part in ("Pre", "Post") if folder in dropped else ():
            shutil.rmtree(folder / part, ignore_errors=True)


def run_program(
    command: Sequence[str], loader: str, dump: Path, wanted: Callable[[str], bool], room: int
) -> tuple[str, set[Path]]:
    """How the program failed, or nothing; and the launches whose arrays were dropped. Ctrl-C ends only the program."""
    if not (found := shutil.which(loader)):
        raise InputError(HOW_TO_GET if loader == "cliloader" else f"--cliloader {loader} is no program")
    if not shutil.which(command[0]):
        raise InputError(f"{command[0]} is no program, and no folder with a dump")
    controls = {"CaptureReplay": 1, "CaptureReplayUniqueKernels": 1, "AppendPid": 1, "DumpDir": dump.resolve() / "dump"}
    environment = {f"CLI_{name}": str(value) for name, value in controls.items()} | {"PYOPENCL_NO_CACHE": "1"}
    dropped: set[Path] = set()
    interrupted = False
    with subprocess.Popen([found, "--quiet", "--output-to-file", *command], env=os.environ | environment) as program:
        while program.returncode is None:
            try:
                with suppress(subprocess.TimeoutExpired):
                    program.wait(POLL_SECONDS)
                _prune(dump, wanted, room, dropped)
            except KeyboardInterrupt:
                program.send_signal(signal.SIGTERM if interrupted else signal.SIGINT)
                interrupted = True
    code = 0 if interrupted else program.returncode
    how = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"failed with exit code {code}"
    return f"{command[0]} {how}" if code else "", dropped
