"""`soak` as a suite. It is all done at once, in lasting processes, with the APIs taking turns."""

import itertools
import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from harness.errors import Failure, InputError, Unsupported
from harness.lanes.bench import Bench
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runs.records import Case, Options, Side, Soak
from harness.suites.kernels.builtin import built_in
from harness.suites.soak.measure import spell
from harness.suites.suite import Step, Suite
from harness.tuning import trials
from harness.tuning.choose import LONGEST

SIZE = 2**28
SPELL_SECONDS = 2


def _affordable(lane: Lane, size: int) -> int:
    for group in (64, 32):
        config = {"WG": group, "VEC": 4, "GRAIN": 32}
        try:
            return lane.call(0, trials.affordable_size, built_in("copy"), size, config, LONGEST, False)
        except Unsupported:
            continue
        except Failure:  # the first spell meets the same failure, and records it
            break
    return min(size, 2**20)


class Soaking(Suite):
    name = "soak"
    one_card = True

    def __init__(self, minutes: float) -> None:
        if not 0 < minutes <= 10_080:
            raise InputError("--minutes must be above 0, and at most 10080 (a week)")
        self.seconds = 60 * minutes

    def cases(self, name: str, options: Options) -> list[Case]:
        return [Case(suite=name, benchmark=name, size=-(-(options.size or SIZE) // 4) * 4, exact=bool(options.size))]

    def misfit(self, case: Case, side: Side, apis: int = 1) -> str:
        """Each API holds an array of its own."""
        if case.size / 4 / min(256, side.max_group_size) > side.max_groups:
            return "it needs more work-groups than the device allows"
        return limits.too_big(side, [4 * case.size] * apis, 0, case.exact)

    def steps(self, cases: Sequence[Case], bench: Bench) -> Iterable[Step]:
        [case], lanes = cases, bench.lanes
        while reason := max(self.misfit(case, lane.device, len(lanes)) for lane in lanes):
            if case.exact or case.size <= 4:
                raise InputError(f"soak cannot fit: {reason}")
            case = replace(case, size=case.size // 2)
        size = case.size if case.exact else min(_affordable(lane, case.size) for lane in lanes)
        bench.run.append(replace(case, size=size))

        started, wrong = time.monotonic(), 0
        for turn, lane in enumerate(itertools.cycle(lanes)):
            elapsed = time.monotonic() - started
            if (elapsed >= self.seconds and turn >= len(lanes)) or all(x.given_up for x in lanes):
                break
            if lane.given_up:
                continue
            bench.progress.working(f"soaking: {wrong} wrong results so far", elapsed / self.seconds)
            seconds = min(SPELL_SECONDS, self.seconds / len(lanes), self.seconds - elapsed)
            try:
                record = lane.call(SPELL_SECONDS + size / 2e7, spell, size, seconds)
            except Failure as failure:
                record = Soak(
                    card=0, backend=lane.device.backend, seconds=0, status=failure.status, reason=str(failure)
                )
                lane.given_up = lane.given_up or (failure if failure.status in ("skipped", "error") else None)
            wrong += record.wrong
            bench.run.append(replace(record, card=case.card, seconds=round(time.monotonic() - started, 2)))
        if all(record.status == "skipped" for record in bench.run.all(Soak)):
            raise InputError(f"soak could not start: {bench.run.all(Soak)[0].reason}")
        return []
