"""A live `check`, which has no candidate: it measures the baseline's own cases again on this machine."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from harness.analysis.gate.baseline import Baseline, CardBaseline, card_baselines
from harness.analysis.gate.baseline_folder import BaselineSource
from harness.analysis.gate.check import judge_against
from harness.analysis.gate.missing import driver_gone
from harness.analysis.gate.speed import limited_by_baseline
from harness.analysis.gate.verdict import Check, Rules, Verdict
from harness.analysis.results import find_case, rounds_of
from harness.catalog import SUITES
from harness.errors import InputError
from harness.machine import host
from harness.machine.discover import Machine, select
from harness.model.apis import api_name
from harness.model.device import Card
from harness.model.options import ROUNDS, Options
from harness.model.records import Case, Measurement, Trial, host_name
from harness.model.result import Result
from harness.model.store import Run
from harness.model.units import in_unit
from harness.runner.options import make_options
from harness.runner.plan import Plan, plan_of
from harness.runner.rounds import Rounds, Task
from harness.runner.session import Session, open_session
from harness.runner.trust import allowed_declarations
from harness.words import listing
from harness.worker.parent.run_context import Progress

USUAL_BUDGET = 60  # seconds for further rounds
MOST_FURTHER_ROUNDS = 15  # for results that are still undecided after the usual rounds


def check_now(
    source: BaselineSource,
    rules: Rules,
    budget: float | None,
    out: Path,
    progress: Progress,
    devices: tuple[str, ...] = (),
    files: Sequence[Path] = (),
    timeout: float | None = None,
    drivers: Sequence[Path] = (),
    retune: bool = True,
) -> tuple[Check, Run]:
    """Measure the baseline's cases on this machine, and return the verdicts and the new run.

    `budget` is the seconds to spend on further rounds of undecided results, `files` are the paths of --kernel, and
    `drivers` those of --driver. With `retune`, a kernel that became slower is then tuned again, to learn whether only
    its best configuration has changed.
    """
    make_options({"timeout": timeout})  # refuses a time-out that is out of range
    source.refuse_only_traces()
    budget = USUAL_BUDGET if budget is None else budget
    with open_session(progress, drivers=drivers) as session:
        present = session.machine.cards
        if devices:
            present = select(present, devices, None)
        baseline = source.baseline(present, host_name(host.identity(), host.environment()), rules)
        latest = baseline.latest.header
        by_card = card_baselines(baseline, present, rules)
        if len(baseline.runs) == 1 and latest.options.most_rounds == 1 and not rules.correctness:
            source.warn(
                "the baseline has one round, so only wrong results and huge slowdowns can be found; "
                "to find small ones, make a baseline without --quick or --rounds 1"
            )
        options = replay_options(baseline, rules, devices, timeout)
        if not drivers:
            _refuse_forgotten_driver(by_card, options)
        cards = _cards_to_measure(by_card, present)
        plans: dict[int, Plan] = {card.index: {} for card in cards}
        for card_baseline in by_card:
            if card_baseline.matched and _can_replay(card_baseline, card_baseline.matched, options):
                plans[card_baseline.matched.index] = plan_of(cases_to_replay(card_baseline, files, rules))
        _refuse_idle_drivers(session.machine, by_card, options)

        with session.measuring(options, cards, plans, out, latest.id, rules.correctness) as rounds:
            settle(rounds, lambda run: judge_against(baseline, run, rules).verdicts, budget)
        run = rounds.run
        check = judge_against(baseline, run, rules)

        slower_cases = _cases_to_retune(check, run)
        if slower_cases and retune:
            _retune(session, run, slower_cases, cards, out / "retuned")
            check = judge_against(baseline, run, rules)
    check.driver_paths = list(drivers)
    return check, run


def replay_options(baseline: Baseline, rules: Rules, devices: tuple[str, ...], timeout: float | None) -> Options:
    """Return the options of the new run: the baseline's, apart from what the user gave to `check`."""
    latest = baseline.latest.header
    before = latest.options
    is_pooled = len(baseline.runs) > 1
    rounds = max(ROUNDS, before.rounds) if before.rounds else None
    return replace(
        before,
        names=rules.benchmarks or before.names,
        devices=devices or before.devices,
        timeout=timeout or before.timeout,
        backend=None if is_pooled else before.backend,  # an earlier run in the pool may have used another API
        rounds=1 if rules.correctness else rounds,
        # The cases bring their own configurations, and tuning again must be free to try any.
        quick=False,
        exhaustive=False,
        config={},
        search=None,  # the case has the programs that a search tried
        label=f"check of {latest.id}",
    )


def _cards_to_measure(by_card: Sequence[CardBaseline], present: Sequence[Card]) -> list[Card]:
    """Return the cards for the new run's header, each with the APIs that the baseline used.

    A card that stands where a missing one stood is listed too, although nothing is measured on it. The missing card's
    results are then judged to be incomparable, and not broken.
    """
    matched = [baseline.matched for baseline in by_card if baseline.matched]
    missing_kinds = {baseline.card.kind for baseline in by_card if not baseline.matched}
    replacements = [card for card in present if card.kind in missing_kinds and card not in matched]
    if replacements and not matched:
        raise InputError(
            f"the baseline is of another card model: {by_card[0].card.name} before, {replacements[0].name} now. "
            "To compare two models, use `gpu-harness run` here and then `gpu-harness compare`"
        )
    cards = list(replacements)
    for baseline in by_card:
        card = baseline.matched
        if card:
            shared_apis = {api: info for api, info in card.apis.items() if api in baseline.card.apis}
            cards.append(replace(card, apis=shared_apis or card.apis))
    return cards


def _can_replay(baseline: CardBaseline, card: Card, options: Options) -> bool:
    """Return whether the card still has one of the baseline's APIs, through a driver that may be judged."""
    shares_an_api = any(api in card.apis for api in baseline.card.apis)
    return shares_an_api and not driver_gone(baseline, options)


def _refuse_forgotten_driver(by_card: Sequence[CardBaseline], options: Options) -> None:
    """Raise InputError if the baseline had --driver, and the system has no version of that driver to judge."""
    chosen = [old for old in by_card if old.card.chosen_as]
    if chosen and not any(old.matched and _can_replay(old, old.matched, options) for old in chosen):
        raise InputError(
            f"the baseline was measured with --driver {chosen[0].card.chosen_as}, which is not this system's own "
            "driver. Give the path of that driver, or of its update, with --driver"
        )


def _refuse_idle_drivers(machine: Machine, by_card: Sequence[CardBaseline], options: Options) -> None:
    """Raise InputError for a driver of --driver that would not be measured, since the check would say nothing of it."""
    replayed = [old.matched for old in by_card if old.matched and _can_replay(old, old.matched, options)]
    for driver in machine.drivers:
        if any(card in replayed for card in machine.cards_of(driver)):
            continue
        if replayed:
            raise InputError(
                f"the baseline has no card left for --driver {driver.path}, since a check takes one driver for each "
                "card. To try several versions, use `gpu-harness bisect`"
            )
        cards = listing(f"{old.card.name} on {listing(map(api_name, old.card.apis))}" for old in by_card)
        raise InputError(f"--driver {driver.path} reaches none of the baseline's devices, which are {cards}")


def _stored_case(run: Run, result: Result, rules: Rules) -> Case | None:
    """Return the case that gave a result. If only that one function or program is wanted, it is narrowed to that."""
    case = find_case(run.all(Case), result)
    if case and result.is_conformance and rules.benchmarks:
        whole_benchmark = {result.benchmark, result.about.group}
        if whole_benchmark.isdisjoint(rules.benchmarks):
            return replace(case, variant=result.variant)
    return case


def cases_to_replay(baseline: CardBaseline, files: Sequence[Path], rules: Rules) -> list[Case]:
    """Return the cases behind a card's results, as they were last measured. `files` are the paths of --kernel.

    What failed in the baseline is tried again too, since it may be fixed.
    """
    cases: dict[tuple[str, str, int], Case] = {}
    allowed_files: dict[tuple[str, str, int], list[Path]] = {}
    for result in sorted(baseline.results, key=lambda result: baseline.results[result].header.started):
        run = baseline.results[result]
        case = _stored_case(run, result, rules)
        if not case:
            continue
        key = (case.benchmark, case.variant, case.wanted_size or case.size)
        allowed_files[key] = allowed_declarations(run, case, files)
        # An API that the latest run did not use keeps its configuration from an earlier one.
        earlier_settings = cases[key].settings if key in cases else {}
        cases[key] = replace(case, settings=earlier_settings | case.settings)
    cases = {key: SUITES[case.suite].for_replay(case, allowed_files[key]) for key, case in cases.items()}

    for result, run in baseline.failures.items():
        case = _stored_case(run, result, rules)
        if not case:
            continue
        key = (case.benchmark, case.variant, case.wanted_size or case.size)
        with suppress(
            InputError
        ):  # the user may have deleted a kernel that never worked, and that is no reason to stop
            if key not in cases:
                cases[key] = SUITES[case.suite].for_replay(case, allowed_declarations(run, case, files))
            failed_apis = [
                api for api in baseline.card.apis if api == result.backend and api not in cases[key].settings
            ]
            cases[key] = replace(cases[key], retry=(*cases[key].retry, *failed_apis))
    return list(cases.values())


def settle(rounds: Rounds, verdicts_in: Callable[[Run], Sequence[Verdict]], budget: float) -> None:
    """Take more rounds of the results whose verdicts are undecided, for as long as the budget of seconds lasts."""
    deadline = time.monotonic() + budget
    for _ in range(MOST_FURTHER_ROUNDS):
        if time.monotonic() >= deadline:
            return
        undecided = []
        for verdict in verdicts_in(rounds.run):
            before, after = verdict.before, verdict.after
            if verdict.outcome != "inconclusive" or not before or not after:
                continue
            if before.provenance.run == after.provenance.run:  # two drivers, side by side
                undecided += [before, after]
            elif worth_more_rounds(before, after):
                undecided.append(after)
        if not undecided:
            return
        cold_metrics: set[str] = set()
        for task in rounds.tasks:
            cold_metrics.update(task.step.cold_metrics)
        needs_cold_caches = any(result.key.metric in cold_metrics for result in undecided)
        rounds.measure_again(partial(Task.measures_any, results=undecided), cold=needs_cold_caches)


def worth_more_rounds(old: Result, new: Result) -> bool:
    """Return whether more rounds of the new result could decide its verdict.

    An unsteady result can pass on its best estimate alone. Any other needs a narrow interval in the baseline too,
    and no round that is taken now can give it that.
    """
    if old.about.noise == "unsteady":
        return True
    if old.stats.rounds <= 1:
        return False
    has_had_many_rounds = new.stats.rounds >= 2 * ROUNDS
    return not (has_had_many_rounds and limited_by_baseline(old, new))


def _cases_to_retune(check: Check, run: Run) -> list[Case]:
    """Return the tunable kernels that became slower, at the same size and without their configurations."""
    cases = run.all(Case)
    slower = []
    for verdict in check.having("regressed"):
        result = verdict.after
        if result and verdict.speed and result.is_kernel and not result.library:
            slower.append(find_case(cases, result))
    tunable = [case for case in cases if case in slower and SUITES[case.suite].space(case)]
    return [replace(case, settings={}, exact=True) for case in tunable]


def _retune(session: Session, run: Run, cases: Sequence[Case], cards: list[Card], out: Path) -> None:
    """Tune and measure the cases in a run of their own, and add its rounds to `run` as trials."""
    options = replace(run.header.options, label=f"retuned after {run.header.id}")
    plans = {}
    for card in cards:
        plans[card.index] = plan_of([case for case in cases if case.card == card.index])
    with session.measuring(options, cards, plans, out, run.header.checks) as retuning:
        for result, measurements in rounds_of(retuning.run).items():
            if not result.ok or result.library:
                continue
            for measurement in measurements:
                if measurement.samples:
                    run.append(_as_trial(measurement))


def _as_trial(measurement: Measurement) -> Trial:
    return Trial(
        card=measurement.card,
        backend=measurement.backend,
        benchmark=measurement.benchmark,
        variant=measurement.variant,
        size=measurement.size,
        config=measurement.config,
        stage="retuned",
        value=in_unit(median(measurement.samples), measurement.work, measurement.unit),
    )
