"""The regression gate: a verdict on each figure of a baseline, from a candidate run."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness.analysis.changes import differences, environment
from harness.analysis.findings import title
from harness.analysis.stats import Interval, ratio
from harness.analysis.table import estimate_of, rounds_of, summarize
from harness.errors import FAILED, InputError
from harness.runs.records import DEVICE_TIMER, TIME_UNITS, Card, Measurement, Trial, format_config
from harness.runs.store import Run
from harness.sizes import format_size

Verdict = Literal["broken", "slower", "incomparable", "inconclusive", "faster", "same"]

# The chance, over all rows of a check together, of calling a row slower or faster by mistake.
FALSE_ALARM = 0.01
# "Same" needs two one-sided tests at 5% each, and no allowance for the number of rows: all must pass.
EQUIVALENCE = 0.10
# A figure in microseconds below this, such as a small FFT, is mostly its launches, and is judged like latency.
SHORT_SECONDS = 100e-6


class Thresholds(NamedTuple):
    """The smallest changes that count, in percent. None takes the default for the kind of device."""

    throughput: float | None = None
    latency: float | None = None

    def of(self, card: Card, figure: "Figure") -> float:
        row, cpu = figure.row, card.kind == "cpu"
        if row.method != DEVICE_TIMER or (row.unit == "us" and row.value < SHORT_SECONDS * 1e6):
            return 50 if self.latency is None else self.latency
        return (20 if cpu else 1.5) if self.throughput is None else self.throughput


class Figure(NamedTuple):
    row: Any  # of the summary table
    rounds: list[Measurement]

    @property
    def slot(self) -> tuple[Any, ...]:
        """What was asked for, whatever size and timer the device then allowed."""
        m = self.rounds[0]
        return m.backend, m.benchmark, m.variant, m.metric, m.library, m.wanted_size or m.size


@dataclass
class Judged:
    card: Card  # the baseline's
    before: Figure
    after: Figure | None
    verdict: Verdict
    reason: str = ""
    speed: Interval | None = None  # now over before; above 1 is faster, for times too
    retuned: str = ""

    @property
    def name(self) -> str:
        return title(self.before.row)

    @property
    def details(self) -> list[str]:
        """How the kernel, as compiled and configured, differs."""
        if not self.after:
            return []
        built = [
            {"config": f.row.config} | {name: str(value) for name, value in f.rounds[0].resources.items()}
            for f in (self.before, self.after)
        ]
        facts = ((name, built[0].get(name, "?"), built[1].get(name, "?")) for name in built[0] | built[1])
        return [f"{name} {old}" + (f" -> {new}" if new != old else "") for name, old, new in facts if old or new]


@dataclass
class Check:
    rows: list[Judged] = field(default_factory=list)
    changes: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by card: fact, [before, now]
    interrupted: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unjudged: int = 0  # figures that are right, and take no verdict on speed

    def having(self, *verdicts: Verdict) -> list[Judged]:
        return [row for verdict in verdicts for row in self.rows if row.verdict == verdict]

    @property
    def exit_code(self) -> int:
        if self.having("broken", "slower"):
            return 1
        if self.rows and len(self.having("incomparable")) == len(self.rows):
            return 2
        return 3 if self.having("inconclusive", "incomparable") or self.interrupted or not self.rows else 0


def figures(run: Run) -> dict[int, list[Figure]]:
    """By card. The CPU's figures in `fft` and `offload` say nothing of the device's driver."""
    found = defaultdict(list)
    for row, rounds in zip(summarize(run).itertuples(), rounds_of(run).values(), strict=True):
        if row.backend != "cpu":
            found[row.card].append(Figure(row, rounds))
    return found


def match_cards(before: Sequence[Card], now: Sequence[Card]) -> dict[int, Card]:
    """For a baseline card's index, the same card now: one of the same model, by preference in the same place."""

    def platform(card: Card) -> str:
        return card.sides["opencl"].platform.split(",")[0] if "opencl" in card.sides else ""

    def likeness(pair: tuple[Card, Card]) -> tuple[bool, ...]:
        old, new = pair
        return old.pci == new.pci, platform(old) == platform(new), old.sides == new.sides, old.index == new.index

    def model(card: Card) -> str:
        # NVIDIA's drivers began to prefix the name in 2021.
        return card.name.lower().removeprefix("nvidia ")

    matched: dict[int, Card] = {}
    candidates = [(old, new) for old in before for new in now if model(old) == model(new)]
    for old, new in sorted(candidates, key=likeness, reverse=True):
        if old.index not in matched and new not in matched.values():
            matched[old.index] = new
    return matched


def speed_verdict(before: Any, after: Any, percent: float, alpha: float) -> tuple[Verdict, Interval]:
    """For two verified rows of the summary table. The interval is the one that the verdict rests on."""
    old, new = estimate_of(before), estimate_of(after)
    top, bottom = (old, new) if before.unit in TIME_UNITS else (new, old)
    sure, likely = ratio(top, bottom, alpha), ratio(top, bottom, EQUIVALENCE)
    limit = 1 + percent / 100
    if sure.high < 1 / limit:
        return "slower", sure
    if sure.low > limit:
        return "faster", sure
    # A row that is surely not slower passes, even if it may be faster.
    return ("same" if likely.low > 1 / limit else "inconclusive"), likely


def _obstacle(before: Figure, after: Figure) -> str:
    old, new = before.row, after.row
    if old.source != new.source:
        return "the kernel's source changed"
    if old.size != new.size:
        return f"measured at size {format_size(old.size)} before and {format_size(new.size)} now"
    if old.method != new.method:
        return f"timed by {old.method} before and by {new.method} now"
    if old.math != new.math:
        return f"{old.math} math before and {new.math} now"
    if (old.unit, before.rounds[0].work) != (new.unit, after.rounds[0].work):
        return "the declaration counts the work differently"
    return ""


def _judge(
    card: Card, before: Figure, now: list[Figure], complete: bool, thresholds: Thresholds, alpha: float
) -> Judged | None:
    same = [figure for figure in now if figure.slot == before.slot]
    # A failure outweighs a figure, and a figure by the same method one by another.
    same.sort(key=lambda f: (f.row.status not in FAILED, f.row.status != "ok", f.row.method != before.row.method))
    if not same:
        other = next((f for f in now if f.slot[:-1] == before.slot[:-1] and f.row.status == "ok"), None)
        if not complete:
            return Judged(card, before, None, "inconclusive", "the run was interrupted before this figure")
        if other:
            return Judged(card, before, other, "incomparable", _obstacle(before, other) or "another size was asked for")
        return Judged(card, before, None, "broken", "missing")
    after = same[0]
    if after.row.status != "ok":
        if after.row.source != before.row.source:
            return Judged(card, before, after, "incomparable", f"the kernel's source changed; now {after.row.status}")
        return Judged(card, before, after, "broken", f"{after.row.status}: {after.row.reason}")
    if before.rounds[0].informative:
        return None
    if reason := _obstacle(before, after):
        return Judged(card, before, after, "incomparable", reason)
    verdict, speed = speed_verdict(before.row, after.row, thresholds.of(card, before), alpha)
    reason = "one round gives no interval (--quick, or an interrupted run)" if math.isnan(speed.low) else ""
    return Judged(card, before, after, verdict, reason, speed)


def _broken_configurations(baseline: Run, card: Card, candidate: Run, mate: Card) -> Iterator[Trial]:
    """Those that worked while the baseline was tuned, and failed while the candidate was."""

    def key(t: Trial) -> tuple[Any, ...]:
        return t.backend, t.benchmark, t.variant, t.size, format_config(t.config)

    if failing := [t for t in candidate.all(Trial) if t.card == mate.index and t.status in FAILED]:
        before = {key(t): t.status for t in baseline.all(Trial) if t.card == card.index}
        yield from (trial for trial in failing if before.get(key(trial)) == "ok")


def verified_figures(baseline: Run) -> dict[int, list[Figure]]:
    found = {card: [f for f in all_ if f.row.status == "ok"] for card, all_ in figures(baseline).items()}
    if not any(found.values()):
        raise InputError(f"{baseline.path} has no verified figure to check against")
    return found


def judge(baseline: Run, candidate: Run, thresholds: Thresholds, looks: int = 1) -> Check:
    """`looks` is how often the same question may be asked, of growing data or of many hosts."""
    before, now = verified_figures(baseline), figures(candidate)
    alpha = FALSE_ALARM / looks / max(1, sum(not f.rounds[0].informative for found in before.values() for f in found))
    matched = match_cards(baseline.header.cards, candidate.header.cards)
    check = Check(interrupted=[str(run.path) for run in (baseline, candidate) if not run.complete])
    for card in baseline.header.cards:
        old = before.get(card.index, [])
        if not (mate := matched.get(card.index)):
            others = [c.name for c in candidate.header.cards if c not in matched.values() and c.kind == card.kind]
            verdict: Verdict = "incomparable" if others else "broken"
            present = ", ".join(c.name for c in candidate.header.cards) or "nothing in its place"
            reason = f"{'another card model' if others else 'the card is missing'}: {card.name} before, {present} now"
            check.rows += [Judged(card, figure, None, verdict, reason) for figure in old]
            continue
        new = now.get(mate.index, [])
        judged = [j for f in old if (j := _judge(card, f, new, candidate.complete, thresholds, alpha))]
        for trial in _broken_configurations(baseline, card, candidate, mate):
            for j in judged:
                if j.verdict not in ("broken", "incomparable") and j.before.slot[:3] == _place(trial):
                    j.verdict, j.reason = "broken", f"{trial.status} with {format_config(trial.config)}: {trial.reason}"
        check.rows += judged
        check.unjudged += len(old) - len(judged)
        check.changes[f"{card.index}: {card.name}"] = differences(
            [environment(baseline, card), environment(candidate, mate)]
        )
        slots = {figure.slot for figure in old}
        check.notes += [
            f"{title(f.row)} is {f.row.status}, but the baseline has no figure for it either"
            for f in new
            if f.row.status in FAILED and f.slot not in slots
        ]
        check.notes += [f"{mate.name}: {warning}" for warning in mate.warnings]
    return check


def _place(trial: Trial) -> tuple[str, str, str]:
    return trial.backend, trial.benchmark, trial.variant
