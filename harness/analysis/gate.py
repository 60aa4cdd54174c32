"""The regression gate: which figures of a baseline the candidate has, and what became of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.analysis.baseline import pooled
from harness.analysis.card import match_cards, other_driver, same_host
from harness.analysis.changes import differences, environment
from harness.analysis.difference import unlike
from harness.analysis.findings import listed
from harness.analysis.subjects import grouped
from harness.analysis.table import figures_of
from harness.analysis.verdict import Judged, Outcome, Rules, judge_speed
from harness.errors import FAILED, InputError
from harness.runs.figure import Figure
from harness.runs.records import Card, Trial, format_config
from harness.runs.store import Run


@dataclass
class Check:
    rows: list[Judged] = field(default_factory=list)
    changes: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by card: fact, [before, now]
    interrupted: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def having(self, *outcomes: Outcome) -> list[Judged]:
        return [row for outcome in outcomes for row in self.rows if row.outcome == outcome]

    @property
    def exit_code(self) -> int:
        if self.having("broken", "regressed"):
            return 1
        if len(self.having("incomparable")) == len(self.rows):
            return 2
        return 3 if self.having("inconclusive", "incomparable") or self.interrupted else 0


def to_check(baseline: Run, rules: Rules) -> list[Figure]:
    """Figures on the CPU as the card's rival say nothing of the card's driver."""
    figures = [f for f in figures_of(baseline) if f.ok and f.backend != "cpu"]
    if not figures:
        raise InputError(f"{baseline.path} has no verified figure to check against")
    names = dict.fromkeys(f.benchmark for f in figures)
    if unknown := [name for name in rules.benchmarks if name not in names]:
        raise InputError(f"{baseline.path} has no verified figure of {unknown[0]!r}; it has {', '.join(names)}")
    return [f for f in figures if rules.wants(f.benchmark)]


@dataclass
class _Card:
    """One card in both runs."""

    baseline: Run
    candidate: Run
    rules: Rules
    card: Card
    mate: Card
    before: list[Figure]
    now: list[Figure]

    def _left_out(self, old: Figure) -> bool:
        """Whether the candidate lacks the figure because it was not asked for it."""
        was, asked = self.baseline.header.options, self.candidate.header.options
        if asked.backend not in (None, old.backend):
            return True
        if old.backend not in self.mate.sides:
            return False
        present = [f for f in self.now if (f.benchmark, f.variant) == (old.benchmark, old.variant)]
        if present:
            return asked.size != was.size and {f.slot for f in present} <= {f.slot for f in self.before}
        if any(f.benchmark == old.benchmark for f in self.now):
            return any(
                getattr(asked, name) != getattr(was, name) for name in ("names", "size", "shapes", "precision", "quick")
            )
        return old.benchmark not in asked.names and (asked.names, asked.size) != (was.names, was.size)

    def _absent(self, old: Figure) -> Judged | None:
        if self._left_out(old):
            return None
        if not self.candidate.complete:
            return Judged(self.card, old, None, "inconclusive", "the run was interrupted before this figure")
        if other := next((f for f in self.now if (f.backend, f.what) == (old.backend, old.what) and f.ok), None):
            reason = unlike(other, old).get("size", "another size was asked for")
            return Judged(self.card, old, other, "incomparable", reason)
        lost = next(
            (f"{old.api} is missing: {why}" for api, why in self.mate.missing.items() if api == old.backend), ""
        )
        return Judged(self.card, old, None, "broken", lost or "missing")

    def judge(self, old: Figure) -> Judged | None:
        same = [f for f in self.now if f.slot == old.slot]
        if not same:
            return self._absent(old)
        # A failure outweighs a figure, and a figure by the same method one by another.
        new = min(same, key=lambda f: (f.status not in FAILED, not f.ok, f.method != old.method))
        if not new.ok:
            own = [why for way, why in unlike(new, old).items() if way in ("source", "launch", "work")]
            return Judged(self.card, old, new, "broken", "; ".join([f"{new.status}: {new.reason}", *own]))
        if new.skipped and not old.skipped:
            return Judged(self.card, old, new, "broken", f"skipped in a round: {new.skipped}")
        yardsticks = [
            [f for f in figures if f.yardstick and f.ok and f.backend == old.backend]
            for figures in (self.before, self.now)
        ]
        return judge_speed(self.card, old, new, self.rules, next(zip(*yardsticks, strict=False), None))


def _new_failures(
    baseline: Run, card: Card | None, candidate: Run, mate: Card, now: Sequence[Figure]
) -> Iterator[Judged]:
    """What went wrong in the candidate, if only in one configuration, and did not in the baseline."""
    known: set[tuple[object, ...]] = set()
    if card:
        known |= {(f.backend, f.benchmark, f.variant, f.status) for f in figures_of(baseline) if f.card == card.index}
        failing = (t for t in baseline.all(Trial) if t.card == card.index and t.status in FAILED)
        known |= {(t.backend, t.benchmark, t.variant, t.status, format_config(t.config)) for t in failing}
    for f in now:
        if f.status in FAILED and (f.backend, f.benchmark, f.variant, f.status) not in known:
            yield Judged(card or mate, f, f, "broken", f"{f.status}: {f.reason}")
    for t in (t for t in candidate.all(Trial) if t.card == mate.index and t.status in FAILED):
        place, config = (t.backend, t.benchmark, t.variant), format_config(t.config)
        if not known & {(*place, t.status), (*place, t.status, config)}:
            for f in (f for f in now if (f.backend, f.benchmark, f.variant) == place):
                yield Judged(card or mate, f, f, "broken", f"{t.status} with {config}: {t.reason}")


def _lost(card: Card, mate: Card | None, others: Sequence[Card], candidate: Run) -> tuple[Outcome, str]:
    def drivers(card: Card) -> str:
        return " and ".join(f"{side.platform.split(',')[0]} {side.driver}" for side in card.sides.values())

    present = ", ".join(c.name for c in candidate.header.cards) or "nothing in its place"
    if mate:
        gone = f"the baseline's driver, {drivers(card)}, is gone"
        return "broken", f"{gone}; to judge {drivers(mate)} in its place, measure with --device {mate.index}"
    if any(other.kind == card.kind for other in others):
        return "incomparable", f"another card model: {card.name} before, {present} now"
    return "broken", f"the card is missing, or its driver ({drivers(card)}): {card.name} before, {present} now"


def judge(baseline: Run, candidate: Run, rules: Rules, pool: Sequence[Run] = ()) -> Check:
    """`pool` has more runs like the baseline, which show its noise from day to day."""
    was, header = baseline.header, candidate.header
    before = grouped(pooled(baseline, to_check(baseline, rules), pool), lambda f: f.card)
    now = grouped((f for f in figures_of(candidate) if rules.wants(f.benchmark)), lambda f: f.card)
    mates = match_cards(was.cards, header.cards)
    added = [card for card in header.cards if card not in mates.values()]
    check = Check(interrupted=[str(run.path) for run in (baseline, candidate) if not run.complete])
    left_out: list[Figure] = []
    # Whether the user picked the candidate's device, which may then be fewer cards or another driver.
    chosen = header.options.device not in (None, "all") and (
        header.checks or header.options.device != was.options.device
    )
    for card in was.cards:
        old = before.get(card.index, [])
        mate = mates.get(card.index)
        if mates and chosen and not mate:
            check.notes.append(f"left out, as the candidate was not asked for it: card {card.index}, {card.name}")
            continue
        if not mate or (other_driver(card, mate) and not chosen):
            check.rows += [Judged(card, f, None, *_lost(card, mate, added, candidate)) for f in old if not f.yardstick]
            continue
        new = now.get(mate.index, [])
        both = _Card(baseline, candidate, rules, card, mate, old, new)
        judged = {f: both.judge(f) for f in old if not f.yardstick}
        left_out += [f for f, row in judged.items() if not row]
        rows = {f.slot: row for f, row in judged.items() if row}
        for row in _new_failures(baseline, card, candidate, mate, new):
            if row.before.slot not in rows or rows[row.before.slot].outcome != "broken":
                rows[row.before.slot] = row
        check.rows += rows.values()
        facts = [environment(baseline, card), environment(candidate, mate)]
        check.changes[f"{card.index}: {card.name}"] = differences(facts)
        if still := [f for f in new if f.status in FAILED and f.slot not in rows]:
            check.notes.append(f"failed in the baseline too: {listed(still)}")
        check.warnings += [f"{mate.name}: {warning}" for warning in mate.warnings]
    for card in added:
        failures = _new_failures(baseline, None, candidate, card, now.get(card.index, []))
        check.rows += {row.before.slot: row for row in failures}.values()
    if left_out:
        check.notes.append(f"left out, as the candidate was not asked for them: {listed(left_out)}")
    if pool:
        check.notes.append(f"the baseline pools {len(pool) + 1} runs; the fullest is {baseline.path}")
    if was.id == header.id:
        check.warnings.append("the baseline and the candidate are the same run")
    if not same_host(was.where, header.where):
        check.notes.append("the runs are from different hosts, so a difference need not be the driver's")
    return check
