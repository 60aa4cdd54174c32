"""Runs and other tools' files as one HTML page that needs nothing beside it."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import jinja2

from harness import __version__
from harness.analysis.changes import differences, environment
from harness.analysis.inputs import Inputs
from harness.analysis.subjects import Subject, latest, subjects_of
from harness.errors import InputError
from harness.files import save
from harness.importers.rows import slug
from harness.report.console import plain
from harness.report.page import cards, curves, timelines
from harness.report.page.chart import Chart, render
from harness.report.page.summary import summary
from harness.report.page.tuning import tuning

MOST_CARDS = 60
MOST_SHARED = 35  # charts of all cards together, in one section
MOST_OWN = 36  # charts of a single card, in all sections together
MOST_TABLES = 100  # without a chart, in one section


@dataclass
class Section:
    heading: str
    charts: list[Chart]
    drawn: list[tuple[Chart, str]] = field(default_factory=list)  # with the image's address

    @property
    def tables(self) -> list[Chart]:
        drawn = {id(chart) for chart, _ in self.drawn}
        return [chart for chart in self.charts if id(chart) not in drawn]


def _in_turns(lists: Iterable[Sequence[Chart]]) -> list[Chart]:
    """Each list's first chart goes before any list's second."""
    return [chart for chart in chain.from_iterable(zip_longest(*lists)) if chart and chart.draw]


def _sections(
    subjects: Sequence[Subject], newest: Sequence[Subject], every_run: Sequence[Subject]
) -> tuple[list[Section], set[int]]:
    """And the identities of the charts to draw."""
    libraries_last = sorted(cards.bars(newest), key=lambda bar: bool(bar[0].library and bar[0].group))
    bars = [(f.view in ("delays", "stamps"), chart) for f, chart in libraries_last]
    shared = {
        "Throughput": [chart for delay, chart in bars if not delay],
        "Latency": [*cards.latency(newest), *(chart for delay, chart in bars if delay)],
    }
    rivals = sorted({f.benchmark for s in subjects for f in s.figures if f.view == "against_cpu"})
    own = {
        name.upper() if len(name) <= 3 else name.title(): list(curves.against_cpu(subjects, name)) for name in rivals
    }
    own |= {
        "Roofline and caches": list(curves.sweeps(subjects)),
        "Tuning": list(tuning(subjects)),
        "Soak": list(timelines.soak(subjects)),
        "Driver history": list(timelines.history(every_run)),
    }
    chosen = [chart for charts in shared.values() for chart in charts[:MOST_SHARED]]
    chosen += islice(_in_turns(map(_in_turns, own.values())), MOST_OWN)
    every = shared | {heading: list(chain.from_iterable(lists)) for heading, lists in own.items()}
    return [Section(heading, charts) for heading, charts in every.items() if charts], set(map(id, chosen))


def _environments(subjects: Sequence[Subject]) -> dict[str, Any]:
    stored = [(s, environment(s.run, s.card)) for s in subjects if s.run][-MOST_CARDS:]
    different = differences([facts for _, facts in stored])
    common = {fact: value for _, facts in stored[:1] for fact, value in facts.items() if fact not in different}
    return {"columns": [s for s, _ in stored], "different": different, "common": common}


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["slug"] = slug
    return templates.get_template("page.html")


def write_page(inputs: Inputs, path: Path, images: Path | None = None) -> int:
    """Returns the number of charts. With `images`, each is also saved there as PNG and SVG."""
    # Stored runs in order of time, then the other files in the order given.
    subjects = sorted(subjects_of(inputs), key=lambda s: (not s.run, s.started if s.run else ""))
    if not any(s.figures or timelines.spells_of(s) is not None for s in subjects):
        raise InputError("the input holds no figures to report")
    names = list(dict.fromkeys(s.name for s in sorted(subjects, key=lambda s: s.started, reverse=True)))
    shown = [s for s in subjects if s.name in names[:MOST_CARDS]]
    warnings = list(inputs.warnings)
    if len(names) > MOST_CARDS:
        warnings.append(f"Only the newest {MOST_CARDS} of {len(names)} cards are charted.")
    newest = latest(shown)
    sections, chosen = _sections(shown, newest, subjects)
    count = 0
    for section in sections:
        for chart in (chart for chart in section.charts if id(chart) in chosen):
            count += 1
            files = render(chart, ["svg", "png"] if images else ["svg"])
            section.drawn.append((chart, f"data:image/svg+xml;base64,{b64encode(files['svg']).decode()}"))
            if images:
                for kind, content in files.items():
                    save(images / f"{count:02}_{slug(chart.title)[:80]}.{kind}", content)
    page = _template().render(
        devices=list(dict.fromkeys(s.card.name for s in subjects)),
        sources=list(dict.fromkeys(s.source for s in subjects if not s.run)),
        runs=len(inputs.runs),
        days=sorted({s.started[:10] for s in subjects if s.started}),
        repeated=sum(len(s.figures) for s in newest) < sum(len(s.figures) for s in shown),
        warnings=warnings,
        findings=summary(subjects, shown, newest),
        sections=sections,
        most_tables=MOST_TABLES,
        environments=_environments(shown),
        version=__version__,
    )
    save(path, plain(page).plain.encode(errors="replace"))
    return count
