"""`check` with one run: measure the baseline's own sizes and configurations again, now."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.analysis.gate import FALSE_ALARM, Check, Thresholds, judge, match_cards, speed_verdict, verified_figures
from harness.analysis.table import rounds_of, summarize
from harness.errors import InputError
from harness.files import prepare_folder
from harness.lanes.process import fresh_caches
from harness.machine.discover import discover, select
from harness.report.console import number
from harness.runner.plan import OFFLOAD, ROUNDS, Choice, Plan
from harness.runner.session import Progress, Session, carry_out, open_session
from harness.runner.steps import Step
from harness.runs.records import Card, Declared
from harness.runs.store import Run
from harness.suites import catalog
from harness.suites.catalog import Ref
from harness.suites.fft.transforms import parse_variant

LOOKS = 4  # at the data: after the usual rounds, and after each of up to three more batches

Refs = Mapping[tuple[str, str], Ref]


def find_refs(run: Run, files: Sequence[Path] = ()) -> Refs:
    """Today's declarations of a run's kernel pairs. Users' files are taken from where they were, or from `files`."""
    given = {(ref.name, ref.variant): ref for file in files for ref in catalog.refs(str(file))}
    found = {(b.name, b.variant): Ref(b.name, b.variant) for b in catalog.KERNELS} | given
    for declared in run.all(Declared):
        if declared.path and (declared.benchmark, declared.variant) not in given:
            if not Path(declared.path).is_file():
                raise InputError(f"{declared.benchmark} was declared in {declared.path}, which is gone; give --kernel")
            found |= {(ref.name, ref.variant): ref for ref in catalog.refs(declared.path)}
    return found


def replay_plan(baseline: Run, card: Card, refs: Refs) -> Plan:
    plan, offloaded = Plan(), {}
    for m, *_ in rounds_of(baseline).values():
        if m.card != card.index or m.status != "ok" or m.backend == "cpu":
            continue
        if m.benchmark == "latency":
            plan.latency = True
        elif m.benchmark == "transfer":
            plan.transfer = True
        elif m.benchmark == "fft":
            plan.transforms = list(dict.fromkeys([*plan.transforms, parse_variant(m.variant)]))
        elif m.benchmark == "offload":
            plan.offload = sorted({*plan.offload, m.size})
            offloaded[m.backend] = Choice(m.backend, OFFLOAD, plan.offload[-1], 0, m.config)
        elif ref := refs.get((m.benchmark, m.variant)):
            choice = Choice(m.backend, ref, m.size, m.wanted_size, m.config)
            plan.tuned += [choice] * (choice not in plan.tuned)
    plan.tuned += offloaded.values()
    return plan


def _settle(session: Session, baseline: Run, thresholds: Thresholds, budget: float, mates: Mapping[int, Card]) -> None:
    """Take more rounds of the inconclusive rows, for as long as the budget lasts."""
    deadline = time.monotonic() + budget
    for _ in range(LOOKS - 1):
        unsure = {
            (mates[j.card.index].index, *j.before.slot[:5])
            for j in judge(baseline, session.run, thresholds, LOOKS).having("inconclusive")
            if j.after and j.before.row.rounds > 1
        }

        def wanted(step: Step, unsure: set[tuple[object, ...]] = unsure) -> bool:
            place = step.lane.card, step.lane.backend
            return any((*place, r.benchmark, r.variant, r.metric, r.library) in unsure for r in step.rows)

        for _ in range(ROUNDS):
            if not unsure or time.monotonic() >= deadline:
                return
            session.measure(1, wanted)


def _tell_retuned(check: Check, retuned: Run, thresholds: Thresholds, mates: Mapping[int, Card]) -> None:
    rows = {(r.card, r.backend, r.benchmark, r.variant, r.size): r for r in summarize(retuned).itertuples()}
    for j in check.having("slower"):
        old = j.before.row
        new = rows.get((mates[j.card.index].index, old.backend, old.benchmark, old.variant, old.size))
        if new and new.status == "ok" and new.method == old.method:
            verdict, _ = speed_verdict(old, new, thresholds.of(j.card, j.before), FALSE_ALARM)
            meaning = {"slower": "the driver is slower", "inconclusive": "too noisy to tell why"}
            if new.config == old.config and verdict in ("same", "faster"):
                meaning[verdict] = "the slowdown did not last"
            j.retuned = f"retuned: {number(new.value)} {new.unit} with {new.config}, so "
            j.retuned += meaning.get(verdict, "the optimum moved")


def check_now(
    baseline: Run,
    thresholds: Thresholds,
    budget: float,
    out: Path,
    progress: Progress,
    device: str | None = None,
    files: Sequence[Path] = (),
) -> tuple[Check, Run]:
    verified_figures(baseline)
    refs = find_refs(baseline, files)
    was = baseline.header
    rounds = max(ROUNDS, was.options.rounds or 0)
    options = replace(was.options, rounds=rounds, quick=False, exhaustive=False, config={}, label=f"check of {was.id}")
    with fresh_caches() as environment:
        machine = discover(environment)
        present = select(machine.cards, device, None) if device else machine.cards
        mates = match_cards(was.cards, present)
        # A card of another model in a missing one's place is measured in nothing, but makes it incomparable.
        lost = {card.kind for card in was.cards if card.index not in mates}
        strangers = [card for card in present if card.kind in lost and card not in mates.values()]
        if strangers and not mates:
            raise InputError(f"incomparable: another card model: {was.cards[0].name} before, {strangers[0].name} now")
        plans = {card.index: Plan() for card in strangers}
        cards = list(strangers)
        for old in (card for card in was.cards if card.index in mates):
            new = mates[old.index]
            if sides := {api: side for api, side in new.sides.items() if api in old.sides}:
                cards.append(replace(new, sides=sides))
                plans[new.index] = replay_plan(baseline, old, refs)
        prepare_folder(out)
        with open_session(options, cards, machine, environment, out, progress) as session:
            carry_out(session, plans)
            _settle(session, baseline, thresholds, budget, mates)
        check = judge(baseline, session.run, thresholds, LOOKS)

        again = {card.index: Plan() for card in cards}
        for j in check.having("slower"):
            ref = refs.get((j.before.row.benchmark, j.before.row.variant))
            if ref and ref != OFFLOAD and ref.benchmark.space:
                plan = again[mates[j.card.index].index]
                plan.sizes[ref] = sorted({*plan.sizes.get(ref, ()), j.before.row.size})
                plan.to_tune = list(plan.sizes)
        if any(plan.to_tune for plan in again.values()):
            options = replace(options, label=f"retuned after {session.run.header.id}")
            with open_session(options, cards, machine, environment, out, progress) as retuning:
                carry_out(retuning, again)
            _tell_retuned(check, retuning.run, thresholds, mates)
    return check, session.run
