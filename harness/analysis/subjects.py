"""Each card in each run or file, and short names that tell them apart."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from harness.analysis.inputs import Inputs
from harness.runs.figure import Figure
from harness.runs.records import Card
from harness.runs.store import Run

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(eq=False)
class Subject:
    """Runs of one card share a name unless their driver, label, math mode, host or folder differs."""

    name: str
    details: list[str]  # what may tell it from its namesakes, the most telling first
    card: Card
    source: str  # the run's id, or the file's name
    started: str
    host: str
    figures: list[Figure]
    run: Run | None = None

    @property
    def verified(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.ok]

    @property
    def folder(self) -> Path | None:
        return self.run.path.parent if self.run else None

    @property
    def when(self) -> str:
        return self.started[:16].replace("T", " ")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def tell_apart(names: Sequence[str], details: Sequence[Sequence[str]], joint: str) -> list[str]:
    """Each name with those of its details in which its namesakes differ."""
    for column in zip(*details, strict=True):
        found = grouped(zip(names, column, strict=True), lambda named: named[0])
        differing = {name for name, namesakes in found.items() if len(set(namesakes)) > 1}
        names = [joint.join([n, d]) if d and n in differing else n for n, d in zip(names, column, strict=True)]
    return list(names)


def _stored(run: Run, card: Card, figures: list[Figure]) -> Subject:
    header, options = run.header, run.header.options
    drivers, host = "/".join(dict.fromkeys(side.driver for side in card.sides.values())), header.where
    details = [options.label, "", f"driver {drivers}", f"{options.math} math", f"card {card.index}"]
    details += [run.path.resolve().parent.name, f"host {host.lstrip('~')}"]
    return Subject(card.name, details, card, header.id, header.started, host, figures, run)


def _foreign(figures: list[Figure]) -> Subject:
    f = figures[0]
    name = f"{f.device} ({f.architecture})" if f.run == "reference" else f.device
    details = [f.label, f.origin, f.driver and f"driver {f.driver}", "", f"card {f.card}", f.run, ""]
    return Subject(
        name, details, Card(index=f.card, name=f.device, kind="gpu", sides={}), f.run, f.started, f.host, figures
    )


def subjects_of(inputs: Inputs) -> list[Subject]:
    """In the order of the input. Runs that have no figures come last."""
    runs, found = {run.header.id: run for run in inputs.runs}, []
    by_source = grouped(inputs.figures, lambda f: f.run)
    for source in by_source | runs:
        figures = by_source.get(source, [])
        if run := runs.get(source):
            found += [_stored(run, card, [f for f in figures if f.card == card.index]) for card in run.header.cards]
        else:
            # In a run's CSV the CPU's figures belong to the card that they were measured against.
            cards = grouped(figures, lambda f: f.card if f.started else (f.card, f.device, f.driver, f.origin, f.label))
            found += map(_foreign, cards.values())
    for subject, name in zip(found, tell_apart([s.name for s in found], [s.details for s in found], ", "), strict=True):
        subject.name = name
    return found


def latest(subjects: Sequence[Subject]) -> list[Subject]:
    """With only the last of each figure under each name, and that name as its device.

    A single round, which has no interval, does not displace an earlier figure that has one.
    """
    ranked = sorted(((s.name, f) for s in subjects for f in s.figures), key=lambda named: named[1].rounds != 1)
    kept = set({(name, f.backend, f.what, f.unit, f.size, f.method): f for name, f in ranked}.values())
    return [replace(s, figures=[structs.replace(f, device=s.name) for f in s.figures if f in kept]) for s in subjects]


def fullest(subjects: Sequence[Subject], benchmark: str) -> Iterator[tuple[Subject, list[Figure]]]:
    """For each name, the verified figures of the last run with the most of them. A curve never mixes runs."""
    for namesakes in grouped(subjects, lambda s: s.name).values():
        found = [(s, [f for f in s.verified if f.benchmark == benchmark]) for s in reversed(namesakes)]
        subject, figures = max(found, key=lambda one: len(one[1]))
        if figures:
            yield subject, figures
