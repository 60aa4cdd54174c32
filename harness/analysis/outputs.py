"""Holding a run's recorded outputs to an earlier run's."""

from harness.analysis.table import find_case
from harness.analysis.verdict import Outcome
from harness.errors import InputError
from harness.runs.figure import Figure
from harness.runs.recordings import content
from harness.runs.records import Case, Recording
from harness.runs.store import Run
from harness.worker.compare import first_difference


def recordings_of(run: Run, f: Figure) -> dict[str, Recording]:
    case = find_case(run.all(Case), f)
    return {r.name: r for r in case.recordings if r.backend == f.backend} if case else {}


def changed_output(before: Run, old: Figure, now: Run, new: Figure) -> tuple[Outcome, str] | None:
    """The candidate's tolerances apply. An output that it verifies against a reference needs no recording."""
    earlier = recordings_of(before, old)
    for name, later in recordings_of(now, new).items():
        if not (was := earlier.get(name)):
            return "incomparable", f"the baseline has no recording of {name}"
        if (was.dtype, was.nbytes, old.size) != (later.dtype, later.nbytes, new.size):
            return "incomparable", f"{name} was recorded with another type or size"
        if was.inputs != later.inputs:
            return "incomparable", "the outputs were recorded on other inputs: the data or --seed changed"
        try:
            if was.digest != later.digest and (
                found := first_difference(later, content(now, later), content(before, was))
            ):
                configs = f" with {old.config}, where this has {new.config}" if old.config != new.config else ""
                return "broken", f"wrong: {found}, as recorded on driver {old.driver}{configs}"
        except InputError as error:
            return "incomparable", str(error)
    return None
