"""`soak`: one card under checked load, its APIs taking turns."""

import itertools
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from harness.errors import Failure, InputError
from harness.files import prepare_folder
from harness.lanes.lane import Lane
from harness.lanes.process import fresh_caches
from harness.machine import limits
from harness.machine.discover import discover, select
from harness.runner.session import Progress, open_session
from harness.runs.records import Card, Options, Soak
from harness.runs.store import Run
from harness.suites.catalog import Ref
from harness.suites.soak import measure as soak
from harness.tuning import trials as kernels
from harness.tuning.choose import LONGEST

SIZE = 2**28
SPELL_SECONDS = 2


def _misfit(card: Card, size: int, chosen: bool) -> str:
    for side in card.sides.values():
        if size / 4 / min(256, side.max_group_size) > side.max_groups:
            return "it needs more work-groups than the device allows"
        # Each API holds an array of its own.
        if reason := limits.too_big(side, [4 * size] * len(card.sides), 0, chosen):
            return reason
    return ""


def _size_that_fits(card: Card, options: Options) -> int:
    size = -(-(options.size or SIZE) // 4) * 4
    while reason := _misfit(card, size, bool(options.size)):
        if options.size or size <= 4:
            raise InputError(f"soak cannot fit: {reason}")
        size //= 2
    return size


def _affordable(lane: Lane, size: int) -> int:
    with suppress(Failure):  # the first spell meets the same failure, and records it
        return lane.call(0, kernels.affordable_size, Ref("copy"), size, {"WG": 64, "VEC": 4, "GRAIN": 32}, LONGEST)
    return min(size, 2**20)


def run_soak(options: Options, minutes: float, out: Path, progress: Progress) -> Run:
    if not 0 < minutes <= 10_080:
        raise InputError("--minutes must be above 0, and at most 10080 (a week)")
    with fresh_caches() as environment:
        machine = discover(environment)
        cards = select(machine.cards, options.device, options.backend)
        if len(cards) > 1:
            raise InputError(f"soak tests one card: choose --device from {', '.join(str(c.index) for c in cards)}")
        [card] = cards
        size = _size_that_fits(card, options)
        prepare_folder(out)
        with open_session(options, cards, machine, environment, out, progress) as session:
            lanes = [session.lane(card, api, side) for api, side in card.sides.items()]
            size = size if options.size else min(_affordable(lane, size) for lane in lanes)
            started, total, wrong = time.monotonic(), 60 * minutes, 0
            turns = itertools.cycle(zip(card.sides, lanes, strict=True))
            for turn, (api, lane) in enumerate(turns):
                elapsed = time.monotonic() - started
                if (elapsed >= total and turn >= len(lanes)) or all(x.given_up for x in lanes):
                    break
                if lane.given_up:
                    continue
                progress.working(f"soaking: {wrong} wrong results so far", elapsed / total)
                seconds = min(SPELL_SECONDS, total / len(lanes), total - elapsed)
                try:
                    record = lane.call(SPELL_SECONDS + size / 2e7, soak.spell, size, seconds)
                except Failure as failure:
                    record = Soak(card=0, backend=api, seconds=0, status=failure.status, reason=str(failure))
                    lane.given_up = lane.given_up or (failure if failure.status in ("skipped", "error") else None)
                wrong += record.wrong
                session.run.append(replace(record, card=card.index, seconds=round(time.monotonic() - started, 2)))
    if all(record.status == "skipped" for record in session.run.all(Soak)):
        raise InputError(f"soak could not start: {session.run.all(Soak)[0].reason}")
    return session.run
