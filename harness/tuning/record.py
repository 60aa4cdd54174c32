"""Recording a kernel's outputs on each API before it is tuned, and holding the APIs to each other."""

from collections.abc import Mapping
from pathlib import Path

from harness.declare.ref import Ref
from harness.errors import Failure, WrongResult
from harness.lanes.bench import Bench
from harness.lanes.lane import Lane
from harness.runs.recordings import content, keep
from harness.runs.records import NAMES, Call, Recording
from harness.tuning.tuner import extra_seconds
from harness.worker.compare import first_difference
from harness.worker.problem import UNSEEDED
from harness.worker.record import record
from harness.worker.scratch import SCRATCH


def record_outputs(
    bench: Bench, ref: Ref, size: int, choices: Mapping[Lane, list[list[Call]]]
) -> tuple[tuple[Recording, ...], dict[Lane, Failure]]:
    """Each lane records with the first of its `choices` of launches that works."""
    recorded: dict[Lane, tuple[Recording, ...]] = {}
    failures: dict[Lane, Failure] = {}
    for lane, attempts in choices.items():
        for calls in attempts:
            try:
                recorded[lane] = lane.call(3 * extra_seconds(ref, size), record, ref, size, calls)
                failures.pop(lane, None)
                break
            except Failure as failure:
                failures.setdefault(lane, failure)
                if failure.status == "hung":
                    break
    recordings = tuple(recording for own in recorded.values() for recording in own)
    for recording in recordings:
        keep(bench.run, Path(bench.environment[SCRATCH], recording.digest))
    if len({recording.inputs for recording in recordings}) > 1:
        return recordings, failures | dict.fromkeys(recorded, Failure(UNSEEDED))
    for first, second in zip(*recorded.values(), strict=True) if len(recorded) == 2 else ():
        if first.digest != second.digest and (
            found := first_difference(second, content(bench.run, second), content(bench.run, first))
        ):
            apis = f"{NAMES[second.backend]} disagrees with {NAMES[first.backend]}"
            advice = "If that is rounding, raise `rtol` or `atol`; --backend measures one API alone"
            return recordings, failures | dict.fromkeys(recorded, WrongResult(f"{apis}: {found}. {advice}"))
    return recordings, failures
