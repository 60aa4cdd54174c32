"""What follows a scorecard: the largest real differences, and the generations side by side."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.difference import difference
from harness.analysis.scorecard import COLUMNS, Column, Entrant, Score, Scorecard
from harness.analysis.sides import pairs
from harness.analysis.subjects import grouped
from harness.errors import FAILED
from harness.runs.figure import Figure
from harness.sizes import number

ERAS = ("Fermi", "Kepler", "GCN")  # shown from the published cards, beside the user's own
BY_GENERATION = COLUMNS[:3]
MOST_TRIED = 8  # of the slowest cards, as the very slowest may be too noisy to count


class Lead(NamedTuple):
    """A real difference. `speed` is above 1."""

    speed: float
    fast: Figure
    slow: Figure
    winner: str
    loser: str
    on: str  # what the two have in common: their API, or their card

    def __str__(self) -> str:
        title = " on ".join(filter(None, [self.fast.title, self.on]))
        values = f"{number(self.fast.value)} against {number(self.slow.value)} {self.fast.unit}"
        return f"{title}: {self.winner} is {number(self.speed)}x as fast as {self.loser} ({values})"


def _lead(a: tuple[str, Figure], b: tuple[str, Figure], on: str) -> list[Lead]:
    found = difference(a[1], b[1])
    if not found.real:
        return []
    (winner, fast), (loser, slow) = (a, b) if found.word == "faster" else (b, a)
    return [Lead(max(found.speed.value, 1 / found.speed.value), fast, slow, winner, loser, on)]


def _largest(leads: Sequence[Lead]) -> list[Lead]:
    """One for each benchmark, and for each ceiling, the largest first."""
    ranked = sorted(leads, key=lambda lead: -lead.speed)
    return [own[0] for own in grouped(ranked, lambda lead: lead.fast.ceiling or lead.fast.benchmark).values()]


def _main(entrant: Entrant) -> list[Figure]:
    return [f for f in entrant.figures if f.ok and f.headline and not f.yardstick and f.view != "stamps"]


def between_cards(entrants: Sequence[Entrant], baseline: Entrant | None = None) -> list[Lead]:
    """In each figure, the fastest card against the slowest that surely differs, or the baseline against either."""
    named = [(entrant.name, f) for entrant in entrants for f in _main(entrant)]
    # Cards that have no API in common are compared across the APIs.
    across = not any(len({name for name, _ in own}) > 1 for own in grouped(named, lambda one: one[1].backend).values())
    leads = []
    for own in grouped(named, lambda one: (across or one[1].backend, one[1].what, one[1].size, one[1].method)).values():
        own.sort(key=lambda one: one[1].value, reverse=not own[0][1].is_time)
        one = next((one for one in own if baseline and one[0] == baseline.name), own[0])
        for other in (other for other in (own[0], *own[-MOST_TRIED:]) if other[0] != one[0]):
            leads += _lead(one, other, "" if across else one[1].api)
    return _largest(leads)


def between_apis(entrants: Sequence[Entrant]) -> list[Lead]:
    both = [(e, pair.figures) for e in entrants for pair in pairs(_main(e)) if pair.cuda and pair.opencl]
    return _largest(
        [lead for e, (a, b) in both for lead in _lead((a.api, a), (b.api, b), e.name if entrants[1:] else "")]
    )


def failing(entrants: Sequence[Entrant]) -> dict[str, list[Figure]]:
    """By card: what was wrong, crashed or hung, but for a driver's known faults."""
    found = {e.name: [f for s in e.subjects for f in s.figures if f.status in FAILED and not f.known] for e in entrants}
    return {name: figures for name, figures in found.items() if figures}


def generations(card: Scorecard) -> dict[str, dict[Column, Score]]:
    """Each generation's best score in each column, the oldest first. Nothing unless there are two."""

    def family(entrant: Entrant) -> str:
        return re.sub(r" \d+$", "", entrant.generation) if entrant.published else entrant.generation

    shown = [e for e in card.entrants if e.generation not in ("", "CPU") and (not e.published or family(e) in ERAS)]
    shown.sort(key=lambda e: ERAS.index(family(e)) if e.published else len(ERAS))
    found = {
        name: {
            column: max(scores, key=lambda score: score.figure.value)
            for column in BY_GENERATION
            if (scores := [e.scores[column] for e in own if column in e.scores])
        }
        for name, own in grouped(shown, family).items()
    }
    found = {name: scores for name, scores in found.items() if scores}
    return found if len(found) > 1 else {}


def winners(found: dict[str, dict[Column, Score]]) -> str:
    """Which generation leads in what, and by how much."""
    leads: dict[str, list[str]] = {}
    for column in BY_GENERATION:
        ranked = sorted(
            ((own[column].figure.value, name) for name, own in found.items() if column in own), reverse=True
        )
        for (first, name), (second, runner_up) in [ranked[:2]] if ranked[1:] else ():
            leads.setdefault(name, []).append(f"{column.title} ({first / second:.1f}x {runner_up})")
    return " ".join(f"{name} leads in {', '.join(own)}." for name, own in leads.items())
