"""`check` with no candidate: measure the baseline's own cases again, now."""

import time
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.analysis.baseline import choose
from harness.analysis.card import match_cards, other_driver
from harness.analysis.gate import Check, judge, to_check
from harness.analysis.table import figures_of, find_case
from harness.analysis.verdict import Judged, Rules, judge_speed
from harness.errors import InputError
from harness.lanes.bench import Progress
from harness.machine import host
from harness.machine.discover import select
from harness.report.console import number
from harness.runner.plan import plan_of
from harness.runner.rounds import Rounds, Task
from harness.runner.session import open_session
from harness.runs.records import ROUNDS, Card, Case
from harness.runs.store import Run
from harness.suites.catalog import SUITES

MOST_BATCHES = 3  # of further rounds


def cases_to_replay(baseline: Run, rules: Rules, files: Sequence[Path]) -> list[Case]:
    """`files` are where users' declarations are now."""
    stored = baseline.all(Case)
    needed = [find_case(stored, figure) for figure in to_check(baseline, rules)]
    if unknown := [case.suite for case in stored if case.suite not in SUITES]:
        raise InputError(f"this version cannot measure {unknown[0]!r} again: upgrade gpu-harness")
    return [SUITES[case.suite].today(case, files) for case in stored if any(case is one for one in needed)]


def _settle(rounds: Rounds, baseline: Run, pool: Sequence[Run], rules: Rules, budget: float) -> None:
    """Take more rounds of the inconclusive figures, for as long as the budget lasts."""
    deadline = time.monotonic() + budget
    for _ in range(MOST_BATCHES):
        rows = judge(baseline, rounds.run, rules, pool).having("inconclusive")
        unsure = {(f.card, f.backend, *f.what, f.size) for j in rows if (f := j.after) and j.before.rounds > 1}

        def wanted(task: Task, unsure: Container[object] = unsure) -> bool:
            place = task.step.lane.card, task.step.lane.backend
            return any((*place, r.benchmark, r.variant, r.metric, r.library, r.size) in unsure for r in task.step.rows)

        for _ in range(ROUNDS):
            if not unsure or time.monotonic() >= deadline:
                return
            rounds.measure(1, wanted)


def _to_retune(check: Check, run: Run) -> list[Case]:
    stored = run.all(Case)
    slower = [
        find_case(stored, j.after) for j in check.having("regressed") if j.after and j.after.is_kernel and j.speed
    ]
    tuned = [case for case in stored if case in slower and SUITES[case.suite].space(case)]
    return [replace(case, settings={}, exact=True) for case in tuned]


def _tell_retuned(j: Judged, retuned: Run, rules: Rules) -> None:
    for new in figures_of(retuned):
        if new.ok and j.after and (new.card, new.slot) == (j.after.card, j.after.slot):
            outcome = judge_speed(j.card, j.before, new, rules).outcome
            recovered = "the slowdown did not last" if new.config == j.before.config else "the optimum moved"
            cause = "your change" if j.reason else "the driver"
            meaning = {"regressed": f"{cause} is slower", "passed": recovered}.get(outcome, "too noisy to tell why")
            j.retuned = f"retuned: {number(new.value)} {new.unit} with {new.config}, so {meaning}"


def _cards(before: Sequence[Card], present: Sequence[Card], chosen: bool) -> tuple[list[Card], Mapping[int, int]]:
    """The cards for the new run's header, and for those to be measured, the index that each had."""
    mates = match_cards(before, present)
    # A card of another model in a missing one's place is measured in nothing, but makes it incomparable.
    lost = {card.kind for card in before if card.index not in mates}
    cards = [card for card in present if card.kind in lost and card not in mates.values()]
    if cards and not mates:
        raise InputError(f"incomparable: another card model: {before[0].name} before, {cards[0].name} now")
    indices = {}
    for old in (card for card in before if card.index in mates):
        new = mates[old.index]
        cards.append(
            replace(new, sides={api: side for api, side in new.sides.items() if api in old.sides} or new.sides)
        )
        if old.sides.keys() & new.sides.keys() and (chosen or not other_driver(old, new)):
            indices[new.index] = old.index
    return cards, indices


def check_now(
    baselines: Sequence[Run],
    rules: Rules,
    budget: float,
    out: Path,
    progress: Progress,
    device: str | None = None,
    files: Sequence[Path] = (),
) -> tuple[Check, Run]:
    with open_session(progress) as session:
        present = select(session.machine.cards, device, None) if device else session.machine.cards
        baseline, pool = choose(baselines, present, host.identity())
        was, cases = baseline.header, cases_to_replay(baseline, rules, files)
        cards, indices = _cards(was.cards, present, device not in (None, "all"))
        plans = {card.index: plan_of([c for c in cases if c.card == indices.get(card.index)]) for card in cards}
        options = replace(
            was.options,
            names=rules.benchmarks or was.options.names,
            device=device,
            rounds=was.options.rounds and max(ROUNDS, was.options.rounds),
            quick=False,
            exhaustive=False,
            config={},
            label=f"check of {was.id}",
        )
        with session.measuring(options, cards, plans, out, was.id) as rounds:
            _settle(rounds, baseline, pool, rules, budget)
        check = judge(baseline, rounds.run, rules, pool)

        if again := _to_retune(check, rounds.run):
            options = replace(options, label=f"retuned after {rounds.run.header.id}")
            plans = {card.index: plan_of([case for case in again if case.card == card.index]) for card in cards}
            with session.measuring(options, cards, plans, out, was.id) as retuning:
                for j in check.having("regressed"):
                    _tell_retuned(j, retuning.run, rules)
    return check, rounds.run
