"""A few scores for each card, from the figures that the cards share."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean
from typing import NamedTuple

from msgspec.structs import replace

from harness.analysis.card import model
from harness.analysis.difference import Difference, unlike, weigh
from harness.analysis.subjects import Subject, grouped, latest
from harness.runs.figure import IN_CACHE, UNVERIFIED, Figure, What
from harness.runs.records import APPS

Wanted = Callable[[Figure], bool]


class Column(NamedTuple):
    name: str
    title: str
    unit: str  # empty where the benchmarks' units differ, so that only a ratio means anything
    wanted: Wanted
    stand_in: Wanted = lambda f: False  # for a card that has none of what the others share


def _streams(f: Figure) -> bool:
    """A figure that comes with a caveat, such as that its data can be compressed, is no measure of a card."""
    return f.ceiling == "memory" and not (f.ok and f.reason)


COLUMNS = (
    Column("memory", "memory bandwidth", "GB/s", _streams, _streams),
    Column("single", "single precision", "GFLOP/s", lambda f: f.ceiling == "fp32"),
    Column("double", "double precision", "GFLOP/s", lambda f: f.ceiling == "fp64"),
    Column("apps", "applications", "", lambda f: f.group == APPS),
    Column(
        "latency",
        "launch latency",
        "us",
        lambda f: f.view == "delays" and f.headline,
        lambda f: f.view == "stamps" and f.headline and f.backend == "opencl",
    ),
    Column("FFT", "FFT", "us", lambda f: f.view == "against_cpu" and f.headline and bool(f.curve)),
)


class Score(NamedTuple):
    figure: Figure  # the geometric mean of `parts`, with their noise
    parts: Sequence[Figure]
    rough: bool  # unverified, or not measured as the baseline's was
    stands_in: bool = False
    against: Difference = Difference("")  # the baseline's score

    @property
    def cached(self) -> bool:
        return any(IN_CACHE in f.flags for f in self.parts)


@dataclass(eq=False)
class Entrant:
    """One line: a card, under one driver."""

    name: str
    subjects: list[Subject]  # each with only the figures that no later one replaces
    scores: dict[Column, Score] = field(default_factory=dict)

    @property
    def figures(self) -> list[Figure]:
        return [f for s in self.subjects for f in s.figures if f.backend != "cpu" and not f.is_answer]

    @property
    def published(self) -> bool:
        return self.subjects[0].published

    @property
    def generation(self) -> str:
        return next((f.architecture or "CPU" for f in self.figures if f.architecture or f.kind == "cpu"), "")


@dataclass
class Scorecard:
    entrants: list[Entrant]  # the best first, by the first column
    shared: dict[Column, list[Figure]]  # what each column's scores are over, as the baseline measured it
    baselines: dict[Column, Entrant]
    replaced: int  # runs with figures that another run of their card displaces
    named: Entrant | None  # the baseline that the user chose


def _entrants(subjects: Sequence[Subject]) -> list[Entrant]:
    """In the order of the input. Runs under one name are one line, unless there is nothing else to compare."""
    subjects = [s for s in subjects if s.figures]
    names = list(dict.fromkeys(s.name for s in subjects))
    runs = [s for s in subjects if s.run]
    repeated = Counter(
        (f.backend, f.what)
        for s in runs
        for f in {(f.backend, f.what): f for f in s.figures if f.backend != "cpu"}.values()
    )
    if len({s.name for s in subjects if not s.published}) == 1 and max(repeated.values(), default=0) > 1:
        times = Counter(s.when for s in runs)
        apart = [Entrant(f"{s.name}, {s.when if times[s.when] == 1 else s.source}", [s]) for s in runs]
        return apart + _entrants([s for s in subjects if s.published])
    newest = grouped(latest(sorted(subjects, key=lambda s: s.started)), lambda s: s.name)
    return [Entrant(newest[name][0].card.name if newest[name][0].published else name, newest[name]) for name in names]


def _usable(figures: Sequence[Figure], wanted: Wanted) -> dict[What, list[Figure]]:
    """Of our own kernels, as a library is no part of the card. A verified figure displaces another tool's."""
    found = grouped(
        (f for f in figures if f.status in ("ok", UNVERIFIED) and not f.library and wanted(f)), lambda f: f.what
    )
    return {what: [f for f in own if f.ok] or own for what, own in found.items()}


def _best(figures: Sequence[Figure], sizes: set[int]) -> Figure:
    """At the largest of the `sizes` that all cards have, or else at the card's largest, on its better API."""
    size = max(sizes or {f.size for f in figures}, key=lambda size: size or math.inf)
    return max((f for f in figures if f.size == size), key=lambda f: -f.value if f.is_time else f.value)


def _mean(parts: Sequence[Figure]) -> Figure:
    """The parts were measured in the same processes, so their noise is taken not to cancel."""
    fields = "value", "lowest", "highest", "peak_share", "per_watt"
    means = {
        name: geometric_mean(values) if all(v > 0 for v in values) else math.nan
        for name in fields
        if (values := [getattr(f, name) for f in parts])
    }
    noise = {name: fmean(getattr(f, name) for f in parts) for name in ("spread", "resolution")}
    return replace(parts[0], **means, **noise, rounds=min(f.rounds for f in parts))


def _score(parts: Sequence[Figure], base: Sequence[Figure]) -> Score:
    doubtful = any(not f.ok or IN_CACHE in f.flags for f in parts)
    unequal = any(unlike(f, other) for f, other in zip(parts, base, strict=True))
    against = weigh(mean := _mean(parts), _mean(base))
    return Score(mean, parts, doubtful or unequal, against=against._replace(word="rough") if unequal else against)


def _fill(card: Scorecard, column: Column, figures: dict[Entrant, list[Figure]]) -> None:
    held = {entrant: _usable(own, column.wanted) for entrant, own in figures.items()}
    parts: dict[Entrant, list[Figure]] = {}
    for commonest, _ in Counter(what for own in held.values() for what in own).most_common(1):
        group = {entrant: own for entrant, own in held.items() if commonest in own}
        base = card.named if card.named and card.named in group else next(iter(group))
        shared = [what for what in group[base] if all(what in own for own in group.values())]
        sizes = {what: set.intersection(*({f.size for f in own[what]} for own in group.values())) for what in shared}
        parts = {entrant: [_best(own[what], sizes[what]) for what in shared] for entrant, own in group.items()}
        card.shared[column], card.baselines[column] = parts[base], base
        for entrant in group:
            entrant.scores[column] = _score(parts[entrant], parts[base])
    for entrant in (entrant for entrant in figures if entrant not in parts):
        if others := [_best(own, set()) for own in _usable(figures[entrant], column.stand_in).values()]:
            entrant.scores[column] = Score(_mean(others), others, rough=True, stands_in=True)
            card.shared.setdefault(column, [])


def scorecard(subjects: Sequence[Subject], baseline: Sequence[Subject] = ()) -> Scorecard:
    """Ratios refer to the first card, or to the first of `baseline`."""
    entrants = _entrants(subjects)
    chosen = {(s.source, s.card.index, s.name) for s in baseline}
    preferred = [e for e in entrants if any((s.source, s.card.index, s.name) in chosen for s in e.subjects)]
    for entrant in (e for e in entrants if e.published):
        if any(model(s.card.name) == model(entrant.name) for s in subjects if not s.published):
            entrant.name += ", published"
    counted = {(s.source, s.card.index): len(s.figures) for e in entrants for s in e.subjects}
    replaced = sum(counted.get((s.source, s.card.index), 0) < len(s.figures) for s in subjects if s.run)
    card = Scorecard(entrants, {}, {}, replaced, next(iter(preferred), None))
    figures = {entrant: entrant.figures for entrant in entrants}
    for column in COLUMNS:
        _fill(card, column, figures)

    def rank(entrant: Entrant) -> list[tuple[bool, float]]:
        found = (entrant.scores.get(column) for column in card.shared)
        return [
            (not s or s.cached, math.inf if not s else s.figure.value * (1 if s.figure.is_time else -1)) for s in found
        ]

    card.entrants = sorted(entrants, key=rank)
    return card
