"""The interface through which everything is measured.

To add a kind of benchmark, write a subclass of `Suite` and add it to `catalog.SUITES`.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from harness.errors import Failure, InputError, Unsupported
from harness.model.device import Card, DeviceInfo
from harness.model.launch import Setting
from harness.model.options import Options
from harness.model.records import Case, Header, Measurement
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

Recorded = Mapping[str, NDArray[Any]]  # the outputs to expect, by name


@dataclass
class Step:
    """What one worker does in each round.

    The worker calls `function(context, rows, *args)`, which returns the rows with their samples. `context` is its
    DeviceContext, and is left out for a worker that has no device.
    """

    worker: Worker
    function: Callable[..., list[Measurement]]
    rows: list[Measurement]  # without samples
    args: tuple[Any, ...] = ()
    extra_seconds: float = 0  # that the call may take beyond --timeout
    most_rounds: int = sys.maxsize
    failure: Failure | None = None  # if it is known beforehand. The function is then not called
    # Metrics that mean something only with empty compile caches, and are dropped from any other round.
    cold_metrics: Sequence[str] = ()
    wanted_rounds: int = 0  # of a main answer. It gets them all, unless it is settled or the user's budget is spent
    also_kept: Sequence[Setting] = ()  # other configurations whose code the run keeps, beside that of the one measured
    at_once: bool = False  # its first round is taken as soon as it is yielded, while the other APIs have the card open


def skipped(reason: str) -> Failure | None:
    """Return the failure that skips a step for this reason, or None if the reason is empty."""
    return Unsupported(reason) if reason else None


def installed(libraries: Mapping[str, str]) -> list[str]:
    """Return the names of the libraries that are installed, given the module of each."""
    return [name for name, module in libraries.items() if find_spec(module)]


class Suite:
    """One kind of benchmark. It lives in the parent process, and sends its functions to the workers."""

    name: str
    summaries: Mapping[str, str] = {}  # the line that `gpu-harness list` prints for each of its benchmarks
    options: Mapping[str, str] = {}  # the fields of Options that only this suite uses, each with its flag
    one_card = False  # whether it takes only one card in a run
    shows_each_case = False  # whether a case's first readings are complete before the next case is prepared

    def knows(self, name: str) -> bool:
        """Return whether a name that the user gave belongs to this suite."""
        return name in self.summaries

    def default(self, options: Options) -> Iterable[str]:
        """Return the benchmarks that it adds to a run that names none."""
        return self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        """Return what to measure for a name, or raise InputError. No device has been opened yet."""
        raise NotImplementedError

    def space(self, case: Case) -> Mapping[str, Sequence[int]]:
        """Return the tuning parameters that --config may fix, with their values."""
        return {}

    def fit_problem(self, case: Case, info: DeviceInfo) -> str:
        """Return why the device cannot take the case at its size, or an empty string if it can."""
        return ""

    def comes_first(self, case: Case, card: Card) -> bool:
        """Return whether the case gives one of the main answers, which are prepared before all others."""
        return False

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterable[Step]:
        """Return the steps of each round, after doing what is done only once, such as tuning.

        It also appends each case to the run as it will be measured. `check` later hands those cases back, with their
        settings.
        """
        raise NotImplementedError

    def test(self, context: RunContext) -> None:
        """Run the tests that have no time, after the first round of all suites. `steps` has stored their cases."""

    def for_replay(self, case: Case, files: Sequence[Path]) -> Case:
        """Return a stored case as it is to be measured again. `files` are where users' declarations are now."""
        return case

    def reproduce(
        self, case: Case, row: Measurement, header: Header, files: dict[str, bytes], recorded: Recorded
    ) -> dict[str, Any] | None:
        """Describe one result for `repro.py`, and add the files that the script needs to `files`.

        Return None to leave the result out of the script.
        """
        raise InputError(f"repro cannot write a script for {case.benchmark}; send the run file instead")
