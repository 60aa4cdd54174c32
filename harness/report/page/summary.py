"""The findings that a page begins with, in plain words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from harness.analysis import findings, gate, soak
from harness.analysis.sides import Pair, pairs
from harness.analysis.subjects import Subject, fullest
from harness.errors import FAILED
from harness.importers.rows import UNVERIFIED
from harness.report.console import number
from harness.report.page.chart import api
from harness.report.page.timelines import spells_of
from harness.report.terminal.verdicts import change
from harness.runs.records import TIME_UNITS
from harness.runs.store import Run


class Finding(NamedTuple):
    about: str
    text: str
    points: Sequence[str] = ()
    bad: bool = False


def _lead(pair: Pair) -> tuple[float, str, str]:
    """How many times as fast the faster API is, its name, and a sentence."""
    assert pair.ratio
    value, low, high = pair.ratio
    if value < 1:
        value, low, high = 1 / value, 1 / high, 1 / low
    fast, slow = sorted(pair, key=lambda row: row.value, reverse=pair.cuda.unit not in TIME_UNITS)
    flags = "; ".join(dict.fromkeys(row.flags for row in pair if row.flags))
    sentence = (
        f"{findings.title(fast)}: {api(fast.backend)} is {value:.2f} times as fast ({low:.2f} to {high:.2f}), "
        f"{number(fast.value)} against {number(slow.value)} {fast.unit}" + (f"; {flags}" if flags else "")
    )
    return value, api(fast.backend), sentence


def _apis(table: pd.DataFrame) -> Iterator[Finding]:
    for name, rows in table.groupby("subject", sort=False):
        found = [p for _, own in rows.groupby("run") for p in pairs(own) if p.ratio and p.cuda.math == p.opencl.math]
        verdicts = [pair.differs for pair in found]
        # Kernels go before the host's overheads, and the larger difference before the smaller.
        leads = sorted(
            ((pair.cuda.unit not in TIME_UNITS, *_lead(pair)) for pair in found if pair.differs), reverse=True
        )
        parts = [
            f"{winner} is faster in {count}"
            for winner in ("CUDA", "OpenCL")
            if (count := sum(lead[2] == winner for lead in leads))
        ]
        parts += [f"no difference beyond noise in {verdicts.count(False)}"] * (False in verdicts)
        parts += [f"{verdicts.count(None)} measured only once, which cannot tell"] * (None in verdicts)
        if found:
            text = f"Of {len(found)} figure{'s' * (len(found) > 1)} measured alike on both APIs: {'; '.join(parts)}."
            yield Finding(name, text, [lead[-1] for lead in leads])


def _successive(subjects: Sequence[Subject]) -> Iterator[tuple[Run, Run, dict[int, tuple[Subject, Subject, set[str]]]]]:
    """Each run with the earlier runs that last verified its benchmarks on the same cards, by their index then."""
    runs: dict[str, tuple[Run, dict[int, Subject]]] = {}
    verified = {s: {row.benchmark for row in s.figures if row.backend != "cpu"} for s in subjects}
    for s in subjects:
        if s.stored:
            runs.setdefault(s.stored[0].header.id, (s.stored[0], {}))[1][s.stored[1].index] = s
    ordered = list(runs.values())
    for place, (run, cards) in enumerate(ordered):
        wanted = {index: set(s.rows.benchmark) for index, s in cards.items()}
        # Runs hold no host name. A fleet keeps each host's in a folder, so a run's own folder goes first.
        for earlier, old in sorted(ordered[:place], key=lambda e: e[0].path.parent == run.path.parent)[::-1]:
            if not any(wanted.values()):
                break
            shared = {}
            for index, mate in gate.match_cards(earlier.header.cards, run.header.cards).items():
                if benchmarks := wanted[mate.index] & verified[old[index]]:
                    shared[index] = old[index], cards[mate.index], benchmarks
                    wanted[mate.index] -= benchmarks
            if shared:
                yield earlier, run, shared


def _regressions(subjects: Sequence[Subject]) -> Iterator[Finding]:
    steps = list(_successive(subjects))
    quiet: list[str] = []
    further = ""
    for earlier, run, shared in reversed(steps):
        check = gate.judge(earlier, run, gate.Thresholds(), looks=len(steps))
        for index, (old, new, benchmarks) in shared.items():
            # What a run left out or skipped is no regression.
            rows = [j for j in check.rows if j.card.index == index and j.before.row.benchmark in benchmarks]
            rows = [j for j in rows if j.after and j.after.row.status != "skipped"]
            points = [
                f"{api(j.before.row.backend)} {j.name}: {j.reason or 'speed ' + change(j)}"
                for j in sorted(rows, key=lambda j: j.speed.value if j.speed and j.verdict == "slower" else 0)
                if j.verdict in ("slower", "broken")
            ]
            if not points:
                quiet += [j.verdict for j in rows]
                continue
            changes = check.changes[f"{index}: {rows[0].card.name}"]
            changed = "; ".join(f"{fact} {was or 'none'} to {now or 'none'}" for fact, (was, now) in changes.items())
            before = f"on {old.when}" if old.name == new.name else f"{old.name} on {old.when}"
            text = f"Worse on {new.when} than {before}. What changed: {changed or 'nothing that is recorded'}."
            further = "further "
            yield Finding(new.name, text, points, bad=True)
    if quiet:
        unsure = sum(verdict in ("inconclusive", "incomparable") for verdict in quiet)
        doubt = f" Of {len(quiet)} figures, {unsure} are too noisy or too unlike to tell." if unsure else ""
        yield Finding("", f"No {further}regression was found between successive runs of a card.{doubt}")


def _trouble(subjects: Sequence[Subject], skipped: bool) -> Iterator[Finding]:
    """What was wrong or flagged in any run, or else what was skipped."""
    for s in reversed(subjects):
        if s.stored:
            problems = list(findings.problems(*s.stored, s.rows))
            warnings = s.stored[1].warnings
        else:
            lost = s.rows[s.rows.status.isin(FAILED)].itertuples()
            problems, warnings = [(row.status, f"{findings.title(row)}: {row.reason}") for row in lost], []
        points = [f"{status}: {line}" for status, line in problems if (status == "skipped") == skipped]
        if not skipped:
            points += [*findings.cautions(s.rows), *warnings]
        if points:
            yield Finding(s.name, s.when, points, any(status in FAILED for status, _ in problems) and not skipped)


def _soaks(subjects: Sequence[Subject]) -> Iterator[Finding]:
    for s in reversed(subjects):
        if (spells := spells_of(s)) is not None:
            answer, *more = soak.verdict(spells)
            yield Finding(s.name, f"{answer}.", more, bool(spells.status.isin(FAILED).any()))


def _observations(subjects: Sequence[Subject]) -> Iterator[Finding]:
    points: dict[str, list[str]] = defaultdict(list)
    for benchmark in ("fft", "offload"):
        for s, _ in fullest(subjects, benchmark):
            points[s.name] += [str(even) for even in s.break_evens if even.benchmark == benchmark]
    seen = {s.name: found for s in subjects if (found := list(findings.observations(s.rows)))}
    for name in dict.fromkeys(s.name for s in subjects):
        if found := points[name] + seen.get(name, []):
            yield Finding(name, "", found)


def summary(subjects: Sequence[Subject], shown: Sequence[Subject], table: pd.DataFrame) -> dict[str, list[Finding]]:
    """By heading. Failures and regressions come from all `subjects`; `table` is the `latest` of those shown."""
    trouble = sorted(_trouble(subjects, skipped=False), key=lambda finding: not finding.bad)
    if not trouble and (table.status == "ok").any():
        trouble = [Finding("", "No benchmark was wrong, crashed or hung, and no figure is flagged as throttled.")]
    if origins := list(dict.fromkeys(table.origin[table.status == UNVERIFIED])):
        text = f"Figures from {', '.join(origins)} are unverified: nothing here checked those kernels' results."
        trouble.append(Finding("", f"{text} Their bars are hatched."))
    found = {
        "Where CUDA and OpenCL differ": list(_apis(table)),
        "What regressed": list(_regressions(subjects)),
        "What was wrong or throttled": trouble,
        "Under lasting load": sorted(_soaks(subjects), key=lambda finding: not finding.bad),
        "Also seen": list(_observations(shown)),
        "Not measured": list(_trouble([s for s in shown if len(s.figures) < len(s.rows)], skipped=True)),
    }
    worst_first = sorted(found.items(), key=lambda group: not any(finding.bad for finding in group[1]))
    return {heading: items for heading, items in worst_first if items}
