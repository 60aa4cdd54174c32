"""A scorecard and what follows it, as plain text that the terminal, Markdown and the page all show."""

import textwrap
from typing import NamedTuple

from harness.analysis import standings
from harness.analysis.findings import listed
from harness.analysis.scorecard import COLUMNS, Column, Entrant, Score, Scorecard
from harness.analysis.standings import BY_GENERATION, Lead
from harness.sizes import number

MOST_LEADS = 5
MOST_FAILING = 3


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]


def _marked(score: Score) -> str:
    value = number(score.figure.value)
    return f"({value})" if score.stands_in else f"~{value}" if score.rough else value


def _cell(card: Scorecard, entrant: Entrant, column: Column) -> str:
    if not (score := entrant.scores.get(column)):
        return ""
    if column.unit:
        return _marked(score)
    if card.baselines[column] is entrant:
        return "1.00x"
    word, speed = score.against.word, f"{number(score.against.sure.value)}x"
    return f"~{speed}" if score.rough or word == "rough" else speed if score.against.real else word


def _over(card: Scorecard, column: Column) -> str:
    parts = card.shared[column]
    noun = "shapes" if parts[0].curve else "benchmarks"
    over = f"{len(parts)} {noun}" if parts[1:] else parts[0].variant or parts[0].benchmark
    return f"{column.name}: {over}" + ("" if column.unit else f", against {card.baselines[column].name}")


def scores(card: Scorecard) -> Table:
    """Each heading has its unit on a second line."""
    columns = [column for column in COLUMNS if column in card.shared]
    rows = [[e.name, e.generation, *(_cell(card, e, column) for column in columns)] for e in card.entrants]
    means = [
        _over(card, c)
        for c in columns
        if card.shared[c] and (card.shared[c][0].ceiling in ("", "memory")) and c.name != "latency"
    ]
    notes = (
        ["Each card by its better API."] if any(len({f.backend for f in e.figures}) > 1 for e in card.entrants) else []
    )
    notes += [f"Geometric means of what the cards share; {'; '.join(means)}."] if means else []
    notes += (
        ["Latency is a launch's round trip, in which the host has a part."]
        if any(c.name == "latency" and card.shared[c] for c in columns)
        else []
    )
    if any(cell.startswith("~") for row in rows for cell in row[2:]):
        notes.append("~ is unverified, or measured otherwise.")
    apart = {column.name for e in card.entrants for column, score in e.scores.items() if score.stands_in}
    meanings = {"memory": "other benchmarks", "latency": "queued to start, by the driver's stamps"}
    notes += [f"() is {' or '.join(meanings[name] for name in sorted(apart))}: not comparable."] if apart else []
    if card.replaced:
        runs = f"{card.replaced} run{'s' if card.replaced > 1 else ''}"
        notes.append(f"A card's latest figure with an interval counts, which leaves out some of {runs}: see --all.")
    return Table(
        ["card", "generation", *(f"{column.name}\n{column.unit or 'speed'}" for column in columns)], rows, notes
    )


def leads(card: Scorecard) -> list[Lead]:
    """The largest between cards, and then between APIs."""
    own = [entrant for entrant in card.entrants if not entrant.published]
    cards, apis = standings.between_cards(own, card.named), standings.between_apis(own)
    return [*cards[: MOST_LEADS - min(len(apis), 1)], *apis][:MOST_LEADS]


def failures(card: Scorecard) -> list[str]:
    failing = standings.failing(card.entrants)
    found = [
        textwrap.shorten(f"{name} failed in {listed(own)}.", 150, placeholder=" ...") for name, own in failing.items()
    ]
    return [
        *found[:MOST_FAILING],
        *([f"So did {len(found) - MOST_FAILING} more cards."] if found[MOST_FAILING:] else []),
    ]


def generations(card: Scorecard) -> Table:
    """Without rows, unless there are two."""
    found, rows = standings.generations(card), []
    for column in BY_GENERATION:
        best = [own[column].figure if column in own else None for own in found.values()]
        lines = {
            f"{column.name}, {column.unit}": [_marked(own[column]) if column in own else "" for own in found.values()],
            "  of peak": [f"{f.peak_share:.0%}" if f and f.peak_share > 0 else "" for f in best],
            "  per watt": [number(f.per_watt) if f else "" for f in best],
        }
        rows += [[name, *cells] for name, cells in lines.items() if any(cells)]
    rated = any(entrant.published for entrant in card.entrants)
    notes = [
        standings.winners(found),
        *(["Published cards' peaks and watts are as rated, which a faster clock can pass."] if rated else []),
    ]
    return Table(["best of each generation", *found], rows, notes)
