"""What follows a scorecard: the largest real differences, and the generations side by side."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.difference import difference, weigh
from harness.analysis.scorecard import COLUMNS, Column, Entrant, Score, Scorecard
from harness.analysis.subjects import grouped
from harness.errors import FAILED
from harness.runs.figure import Figure
from harness.sizes import number

ERAS = ("Fermi", "Kepler", "GCN")  # shown from the published cards, beside the user's own
BY_GENERATION = COLUMNS[:3]
CLEAR_LEAD = 1.5  # times: beyond what luck or another way of measuring makes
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


def _by_api(entrant: Entrant) -> dict[object, dict[str, Figure]]:
    slots = grouped(_main(entrant), lambda f: (f.what, f.size, f.method))
    return {slot: {f.backend: f for f in own} for slot, own in slots.items()}


def _card_against_card(name: str, own: dict[str, Figure], other: str, theirs: dict[str, Figure]) -> list[Lead]:
    """On each API that both have, or else across the APIs."""
    if shared := [api for api in own if api in theirs]:
        return [lead for api in shared for lead in _lead((name, own[api]), (other, theirs[api]), own[api].api)]
    a, b = next(iter(own.values())), next(iter(theirs.values()))
    return _lead((f"{name} on {a.api}", a), (f"{other} on {b.api}", b), "")


def between_cards(entrants: Sequence[Entrant], baseline: Entrant | None = None) -> list[Lead]:
    """In each figure, the fastest card against the slowest that surely differs, or the baseline against either."""
    held = [(slot, entrant.name, own) for entrant in entrants for slot, own in _by_api(entrant).items()]
    leads = []
    for cards in grouped(held, lambda one: one[0]).values():
        cards.sort(key=lambda one: min(f.value if f.is_time else -f.value for f in one[2].values()))
        _, name, own = next((one for one in cards if baseline and one[1] == baseline.name), cards[0])
        for _, other, theirs in (cards[0], *cards[-MOST_TRIED:]):
            leads += _card_against_card(name, own, other, theirs) if other != name else []
    return _largest(leads)


def between_apis(entrants: Sequence[Entrant]) -> list[Lead]:
    both = [(e, list(own.values())) for e in entrants for own in _by_api(e).values() if len(own) == 2]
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
            column: max(scores, key=lambda score: (not score.cached, score.figure.value))
            for column in BY_GENERATION
            if (scores := [e.scores[column] for e in own if column in e.scores])
        }
        for name, own in grouped(shown, family).items()
    }
    found = {name: scores for name, scores in found.items() if scores}
    return found if len(found) > 1 else {}


def winners(found: dict[str, dict[Column, Score]]) -> str:
    """Which of these generations leads in what, and by how much, where their scores compare."""
    leads: dict[str, list[str]] = {}
    for column in BY_GENERATION:
        scores = [(own[column], name) for name, own in found.items() if column in own]
        if len(scores) > 1 and not any(score.stands_in or score.cached for score, _ in scores):
            (first, name), (second, runner_up) = sorted(scores, key=lambda one: -one[0].figure.value)[:2]
            times = first.figure.value / second.figure.value
            if times > CLEAR_LEAD or (not first.rough and not second.rough and weigh(first.figure, second.figure).real):
                leads.setdefault(name, []).append(f"{column.title} ({number(times)}x {runner_up})")
    found_leads = "; ".join(f"{name} leads in {', '.join(own)}" for name, own in leads.items())
    *others, last = found or [""]
    return f"Of {', '.join(others)} and {last}, {found_leads or 'none has a clear lead'}."
