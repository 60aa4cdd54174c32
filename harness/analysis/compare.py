"""Figures side by side, each set against a baseline's."""

import math
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from harness.analysis.card import model
from harness.analysis.changes import differences, environment
from harness.analysis.difference import NO_RATIO, Word, difference
from harness.analysis.history import by_driver, lives
from harness.analysis.scorecard import Scorecard, scorecard
from harness.analysis.series import Series, give_names, listed, matching, split
from harness.analysis.stats import Interval
from harness.analysis.subjects import Subject, grouped, tell_apart
from harness.errors import FAILED, InputError
from harness.runs.figure import UNVERIFIED, Figure, What
from harness.sizes import format_size

# A figure is set against one of another size only in a benchmark with at most this many sizes.
FEW_SIZES = 8
# A comparison of at most this many figures is shown whole.
FEW_BLOCKS = 12


@dataclass
class Cell:
    figure: Figure
    verdict: Word | Literal["baseline"] = ""
    against: Series | None = None
    speed: Interval = NO_RATIO
    notes: list[str] = field(default_factory=list)


@dataclass
class Block:
    """One figure on every card that has it. `about` is the one that names it."""

    about: Figure
    cells: dict[Series, Cell] = field(default_factory=dict)


@dataclass
class Comparison:
    series: list[Series]
    baseline: list[Series]  # those that the user named as that
    benchmarks: Sequence[str]
    stepwise: bool  # each driver is set against the one before it

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, candidates = _blocks(self.series, self.benchmarks), set(self.baseline or self.series)
        for block in blocks:
            _set_against(block, candidates, self.stepwise)
        return blocks

    @cached_property
    def subjects(self) -> list[Subject]:
        """With only the figures of its series."""
        own = grouped(self.series, lambda s: s.subject)
        return [replace(subject, figures=[f for s in own[subject] for f in s.figures]) for subject in own]

    @cached_property
    def scorecard(self) -> Scorecard:
        return scorecard(self.subjects, [s.subject for s in self.baseline])

    def differences(self) -> dict[str, dict[str, list[int]]]:
        """For each fact of the environment and each of its values, the numbers of the series."""
        stored = [s for s in self.series if s.about.backend != "cpu"]
        facts = {s.number: environment(s.subject.run, s.subject.card) for s in stored if s.subject.run}
        found: dict[str, dict[str, list[int]]] = {}
        for fact, values in differences(list(facts.values())).items():
            for number, value in zip(facts, values, strict=True):
                found.setdefault(fact, {}).setdefault(value or "none", []).append(number)
        return found


def compare(
    subjects: Sequence[Subject],
    baseline: str | None = None,
    benchmarks: Sequence[str] = (),
    devices: Sequence[str] = (),
    history: bool = False,
) -> Comparison:
    """Without `baseline`, each figure is set against the first card that has it."""
    series = [s for group in (map(by_driver, lives(subjects)) if history else map(split, subjects)) for s in group]
    if not series:
        raise InputError("the input holds no figures to compare; a soak test's .jsonl opens with `show` or `report`")
    give_names(series, history)
    preferred = [] if baseline is None else matching(series, baseline)
    if wanted := {s for device in devices for s in matching(series, device)}:
        if preferred and wanted.isdisjoint(preferred):
            raise InputError(f"--device leaves out the baseline: add --device {baseline!r}")
        series, preferred = ([s for s in own if s in wanted] for own in (series, preferred))
    if len({model(s.about.device) for s in preferred if s.about.backend != "cpu"}) > 1:
        raise InputError(f"--baseline {baseline!r} matches several cards: {listed(preferred)}")
    return Comparison(series, preferred, benchmarks, history and baseline is None)


def _set_against(block: Block, candidates: Set[Series], stepwise: bool) -> None:
    measured = {s: cell for s, cell in block.cells.items() if not math.isnan(cell.figure.value)}
    base = next((s for s in measured if s in candidates), None)
    for s, cell in measured.items():
        if stepwise:
            base = s.before
            while base and base not in measured:
                base = base.before
            base = base or s
        if base is None:
            cell.notes.append("no ratio: the baseline has no such figure")
        elif base is not s:
            found = difference(cell.figure, measured[base].figure)
            cell.verdict, cell.speed, cell.against = found.word, found.speed, base
            cell.notes += found.notes
            if found.word and measured[base].figure.status == UNVERIFIED and cell.figure.ok:
                cell.notes.append("the baseline is unverified")
        elif len(measured) > 1:
            cell.verdict, cell.speed, cell.against = "baseline", NO_RATIO._replace(value=1), s


def _blocks(series: Sequence[Series], benchmarks: Sequence[str]) -> list[Block]:
    groups: dict[tuple[What, str], dict[Series, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for s in series:
        for f in s.figures:
            groups[f.what, f.unit][s].append(f)
    present = {name: place for place, name in enumerate(dict.fromkeys(what.benchmark for what, _ in groups))}
    named = {name: {f.what for s in series for f in s.figures if f.goes_by(name)} for name in benchmarks}
    if unknown := [name for name in benchmarks if not named[name]]:
        raise InputError(f"no figures of benchmark {unknown[0]!r}; there are {', '.join([*present][:30])}")
    wanted = [group for (what, _), group in groups.items() if not named or any(what in own for own in named.values())]
    if not named:
        wanted = [
            group
            for group in wanted
            if not all(f.is_answer and f.status not in FAILED for own in group.values() for f in own)
        ] or wanted
    return sorted((block for group in wanted for block in _line_up(group)), key=lambda b: present[b.about.benchmark])


def _line_up(group: dict[Series, list[Figure]]) -> list[Block]:
    """Figures meet at their own size where they can, and otherwise at the nearest. Unknown counts as large."""
    by_size: dict[int, list[Block]] = defaultdict(list)
    for s in sorted(group, key=lambda s: (-len(group[s]), not group[s][0].size)):
        # Those with an exact match choose first.
        exact = {f: [b.about.method == f.method for b in by_size.get(f.size, [])[:FEW_SIZES]] for f in group[s]}
        for f in sorted(group[s], key=lambda f: (not any(exact[f]), not exact[f])):
            sizes = list(by_size) if len(by_size) <= FEW_SIZES else [f.size]
            free = [block for size in sizes for block in by_size[size][:FEW_SIZES] if s not in block.cells]
            block = min(free, key=lambda b: _distance(f, b.about), default=None)
            if block is None:
                by_size[f.size].append(block := Block(f))
            block.cells[s] = Cell(f, notes=caveats(f, block.about.size))
    blocks = [block for size in sorted(by_size) for block in by_size[size]]
    for block in blocks:
        block.cells = dict(sorted(block.cells.items(), key=lambda item: item[0].number))
    return blocks


def caveats(f: Figure, size: int) -> list[str]:
    """Of the figure itself, among others of this size."""
    notes = [flag for flag in f.flags.split("; ") if flag]
    if f.status == UNVERIFIED:
        notes.append(f"unverified, from {f.origin}")
    elif not f.ok and f.reason:
        notes.append(f.reason)
    if f.at_floor:
        notes.append("or less, which cannot be measured")
    if f.size not in (0, size):
        notes.append(f"measured at size {format_size(f.size)}")
    return notes


def _distance(f: Figure, other: Figure) -> tuple[float, bool]:
    return abs(math.log((f.size or 2**60) / (other.size or 2**60))), f.method != other.method


def headline(blocks: Sequence[Block]) -> list[Block]:
    """The figures that most people come for. Of a benchmark's named sizes, the one that most cards share."""
    chosen = [block for block in blocks if block.about.headline]
    ranked = sorted(
        (block for block in chosen if block.about.curve and block.about.point), key=lambda block: -len(block.cells)
    )
    shared = {block.about.benchmark: block.about.variant for block in reversed(ranked)}
    chosen = [b for b in chosen if b.about.variant == shared.get(b.about.benchmark, b.about.variant)]
    return chosen if chosen and len(blocks) > FEW_BLOCKS else list(blocks)


def _title(row: Figure) -> str:
    metric = "" if row.is_kernel else row.metric
    size = f"size {row.extent}" if row.size and not (row.point and row.variant) else ""
    return ", ".join(filter(None, [row.benchmark, row.variant, row.library, metric, size])) + f" ({row.unit})"


def titles(blocks: Sequence[Block]) -> list[str]:
    """One for each, and no two alike."""
    details = [[f"by {block.about.method}", f"#{place}"] for place, block in enumerate(blocks, 1)]
    return tell_apart([_title(block.about) for block in blocks], details, ", ")
