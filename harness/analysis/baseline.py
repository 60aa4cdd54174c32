"""A folder as the baseline: its latest runs of a card, pooled so that the noise from day to day is known."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from harness.analysis.card import match_cards, same_host
from harness.analysis.difference import unlike
from harness.analysis.stats import MEDIAN_ERROR, estimate
from harness.analysis.table import figures_of
from harness.errors import InputError
from harness.runs.figure import Figure
from harness.runs.records import Card, Measurement
from harness.runs.store import Run, read_run

MOST_POOLED = 10
MOST_READ = 200


def read_baselines(path: Path, candidate: Run | None = None) -> list[Run]:
    """A run, or a folder's complete runs. Of the candidate's own folder, only those before it.

    What `check` itself measured is left out, or one night's regression would be the next night's baseline.
    """
    if not path.is_dir():
        return [read_run(path)]
    files = sorted(path.glob("[!.]*.jsonl"), key=lambda file: file.stat().st_mtime)[-MOST_READ:]
    runs = {run.header.id: run for run in map(read_run, files) if run.complete and not run.header.checks}
    if candidate and candidate.path.resolve().parent == path.resolve():
        runs = {name: run for name, run in runs.items() if run.header.started <= candidate.header.started}
    runs.pop(candidate.header.id if candidate else "", None)
    if not (measured := [run for run in runs.values() if run.all(Measurement)]):
        raise InputError(f"{path} holds no earlier, complete run of `gpu-harness run` to check against")
    return sorted(measured, key=lambda run: run.header.started)


def choose(runs: Sequence[Run], cards: Sequence[Card], host: str) -> tuple[Run, list[Run]]:
    """The run to check against, which is the fullest of the latest on these cards, and the others to pool with it."""

    def drivers(run: Run) -> set[str]:
        return {side.driver for card in run.header.cards for side in card.sides.values()}

    runs = [run for run in runs if match_cards(run.header.cards, cards)] or runs
    runs = [run for run in runs if same_host(run.header.where, host)] or runs
    runs = [run for run in runs if drivers(run) & drivers(runs[-1])][-MOST_POOLED:]
    fullest = max(reversed(runs), key=lambda run: sum(min(f.rounds, 2) for f in figures_of(run)))
    return fullest, [run for run in runs if run is not fullest]


def pooled(baseline: Run, figures: Sequence[Figure], pool: Sequence[Run]) -> list[Figure]:
    alike = {(f.card, f.slot): [f] for f in figures}
    for run in pool:
        mates = match_cards(run.header.cards, baseline.header.cards)
        for f in figures_of(run):
            found = alike.get((mates[f.card].index, f.slot)) if f.ok and f.card in mates else None
            if found and f.driver == found[0].driver and not unlike(f, found[0]):
                found.append(f)
    return [_together(alike[f.card, f.slot]) if len(alike[f.card, f.slot]) > 1 else f for f in figures]


def _together(runs: Sequence[Figure]) -> Figure:
    """The candidate has its own day's luck too, so the scatter between runs counts in full."""
    between, rounds = estimate([f.value for f in runs]), sum(f.rounds for f in runs)
    within = median([f.spread for f in runs if f.rounds > 1] or [0])
    return replace(
        runs[0],
        value=between.value,
        rounds=rounds,
        spread=max(within, between.spread * math.sqrt((1 + 1 / len(runs)) * rounds) / MEDIAN_ERROR),
        lowest=min(f.lowest for f in runs),
        highest=max(f.highest for f in runs),
        samples=sum(f.samples for f in runs),
        slow=sum(f.slow for f in runs),
        skipped=max(f.skipped for f in runs),
    )
