"""The things that are compared: each card, as one API saw it in one run or file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.card import platform, vendor
from harness.analysis.subjects import Subject, grouped, tell_apart
from harness.errors import InputError
from harness.runs.figure import Figure


@dataclass(eq=False)
class Series:
    subject: Subject
    figures: list[Figure]
    number: int = 0
    name: str = ""
    runs: int = 1
    before: "Series | None" = None  # in a history, the same card under the driver before

    @property
    def about(self) -> Figure:
        return self.figures[0]

    @property
    def file(self) -> str:
        return (self.subject.run.path.name if self.subject.run else self.about.run).casefold()

    @property
    def driver(self) -> str:
        """With its vendor, where that is not the card's only one."""
        maker = vendor(self.subject.card) if self.about.backend == "opencl" else ""
        return f"{maker} {self.about.driver}" if maker and f", {maker}" in self.subject.name else self.about.driver

    @property
    def description(self) -> str:
        """The words that `matching` looks in."""
        f, card = self.about, self.subject.card
        drivers = [platform(card), vendor(card)] if f.backend == "opencl" else []
        own = [] if f.backend == "cpu" else [self.subject.name]
        return " ".join([self.name, f.api, f.driver, f.label, f.architecture, f.origin, *own, *drivers])


def split(subject: Subject) -> list[Series]:
    groups = grouped(subject.figures, lambda f: (f.device, f.backend, f.driver, f.origin, f.label))
    return [Series(subject, figures) for figures in groups.values()]


def give_names(series: Sequence[Series], by_driver: bool) -> None:
    """Number the series, and give each the shortest name that tells it from the others."""
    names, details = [], []
    for number, f in enumerate((s.about for s in series), 1):
        kind = f"({f.architecture})" if f.run == "reference" else f.api
        names.append(f"{f.device} {kind} {f.driver if by_driver else ''}".strip())
        known = [f.label, f.origin, f.driver, f.started[:10] or f.run]
        details.append([*("" if by_driver or f.run == "reference" else text for text in known), f"#{number}"])
    for number, (s, name) in enumerate(zip(series, tell_apart(names, details, " "), strict=True), 1):
        s.number, s.name = number, name


def matching(series: Sequence[Series], text: str) -> list[Series]:
    """The series with this number or name, or else those whose description holds every word."""
    wanted = text.casefold().strip()
    if exact := [s for s in series if wanted in (str(s.number), s.name.casefold())]:
        return exact
    described = {s: s.description for s in series}
    # Whole words go first, so that "A10" is not taken for "A100". A digit stays with its word, as in "GCN 5".
    parts = re.findall(r"\S+(?: \d(?!\S))?", " ".join(text.split()))
    for pattern in () if re.fullmatch(r"\d", wanted) else (r"(?<!\w){}(?!\w)", "{}"):
        words = [re.compile(pattern.format(re.escape(word)), re.IGNORECASE) for word in parts]
        if found := [s for s in series if all(word.search(described[s]) for word in words)]:
            return found
    file = Path(wanted)
    if found := [s for s in series if s.subject.run and s.subject.run.path.resolve() == Path(text).resolve()]:
        return found
    if found := [s for s in series if {s.about.run.casefold(), s.file} & {wanted, file.name, file.stem}]:
        return found
    raise InputError(f"no card matches {text!r}; there are {listed(series)}")


def listed(series: Sequence[Series]) -> str:
    return ", ".join(f"{s.number} {s.name}" for s in series[:8]) + (", ..." if len(series) > 8 else "")
