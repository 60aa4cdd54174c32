"""The findings that a page begins with, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.analysis import answers, findings, soak
from harness.analysis.breakeven import break_evens
from harness.analysis.difference import Word, unlike
from harness.analysis.explain.explanation import between_apis, explain_regressions
from harness.analysis.regressions import successions
from harness.analysis.sides import Pair, pairs
from harness.analysis.subjects import Subject, fullest, grouped
from harness.errors import FAILED
from harness.report.page.timelines import spells_of
from harness.report.terminal.verdicts import change
from harness.runs.figure import RECORDED, UNVERIFIED, Figure
from harness.runs.store import Run
from harness.sizes import number

OUTCOMES: dict[Word, str] = {
    "faster": "CUDA is faster in {}",
    "slower": "OpenCL is faster in {}",
    "same": "the same in {}",
    "noisy": "too noisy to tell in {}",
    "rough": "{} measured only once, which cannot tell",
}


class Finding(NamedTuple):
    about: str
    text: str
    points: Sequence[str] = ()
    bad: bool = False


def _lead(pair: Pair) -> tuple[float, str]:
    """How many times as fast the faster API is, and a sentence."""
    (value, low, high), (fast, slow) = pair.difference.speed, pair.figures
    if value < 1:
        value, low, high, fast, slow = 1 / value, 1 / high, 1 / low, slow, fast
    flags = "; ".join(dict.fromkeys(f.flags for f in pair.figures if f.flags))
    return value, (
        f"{fast.title}: {fast.api} is {value:.2f} times as fast ({low:.2f} to {high:.2f}), "
        f"{number(fast.value)} against {number(slow.value)} {fast.unit}" + (f"; {flags}" if flags else "")
    )


def _apis(figures: Sequence[Figure], runs: Mapping[str, Run]) -> Iterator[Finding]:
    for name, own in grouped(figures, lambda f: f.device).items():
        both = (pair for pair in pairs(own) if pair.difference.word and not pair.first.yardstick)
        if found := [pair for pair in both if not unlike(*pair.figures)]:
            words = Counter(pair.difference.word for pair in found)
            parts = "; ".join(OUTCOMES[word].format(words[word]) for word in OUTCOMES if word in words)
            # Kernels go before the host's overheads, and the larger difference before the smaller.
            gaps = sorted((p for p in found if p.difference.real), key=lambda p: (p.first.is_time, -_lead(p)[0]))
            stored = [p for p in gaps if p.first.run in runs and p.first.is_kernel]
            why = dict(zip(stored, between_apis([(runs[p.first.run], p) for p in stored]), strict=True))
            text = f"Of {len(found)} figure{'s' if len(found) > 1 else ''} measured alike on both APIs: {parts}."
            yield Finding(name, text, [f"{_lead(p)[1]}. {why.get(p, '')}".strip() for p in gaps])


def _regressions(subjects: Sequence[Subject]) -> Iterator[Finding]:
    quiet: list[str] = []
    further = ""
    for old, new, rows, changes in sorted(successions(subjects), key=lambda step: step.new.started, reverse=True):
        worse = [j for j in rows if j.outcome in ("regressed", "broken")]
        if not worse:
            quiet += [j.outcome for j in rows]
            continue
        worse.sort(key=lambda j: j.speed.value if j.speed else 0)
        explain_regressions(worse)
        points = [f"{j.before.api} {j.before.title}: {j.reason or 'slower, speed ' + change(j)}" for j in worse]
        points = [f"{point}. {j.why}" if j.why else point for point, j in zip(points, worse, strict=True)]
        changed = "; ".join(f"{fact} {was or 'none'} to {now or 'none'}" for fact, (was, now) in changes.items())
        before = f"on {old.when}" if old.name == new.name else f"{old.name} on {old.when}"
        text = f"Worse on {new.when} than {before}. What changed: {changed or 'nothing that is recorded'}."
        further = "further "
        yield Finding(new.name, text, points, bad=True)
    if quiet:
        unsure = len(quiet) - quiet.count("passed")
        doubt = f" Of {len(quiet)} figures, {unsure} are too noisy or too unlike to tell." if unsure else ""
        yield Finding("", f"No {further}regression was found between successive runs of a card.{doubt}")


def _trouble(subjects: Sequence[Subject], skipped: bool) -> Iterator[Finding]:
    """What was wrong or flagged in any run, or else what was skipped."""
    for s in reversed(subjects):
        problems = list(findings.problems(s.run, s.card, s.figures))
        points = [f"{status}: {line}" for status, line in problems if (status == "skipped") == skipped]
        if not skipped:
            points += [*findings.cautions(s.figures, but=RECORDED), *s.card.warnings]
        if points:
            yield Finding(s.name, s.when, points, any(status in FAILED for status, _ in problems) and not skipped)


def _soaks(subjects: Sequence[Subject]) -> Iterator[Finding]:
    for s in reversed(subjects):
        if (spells := spells_of(s)) is not None:
            answer, *more = soak.verdict(spells)
            yield Finding(s.name, f"{answer}.", more, bool(spells.status.isin(FAILED).any()))


def _observations(subjects: Sequence[Subject]) -> Iterator[Finding]:
    points: dict[str, list[str]] = defaultdict(list)
    for benchmark in sorted({f.benchmark for s in subjects for f in s.figures if f.view == "against_cpu"}):
        for s, figures in fullest(subjects, benchmark):
            points[s.name] += map(str, break_evens(figures))
    seen = {s.name: found for s in subjects if (found := list(findings.observations(s.figures)))}
    answered = {s.name: found for s in subjects if s.run and (found := list(answers.summary(s.run, s.card)))}
    for name, own in grouped(subjects, lambda s: s.name).items():
        if recorded := [f for s in own for f in s.figures if f.ok and f.recorded]:
            points[name].append(
                f"{RECORDED}, which shows only that the output did not change: {findings.listed(recorded)}"
            )
        if found := answered.get(name, []) + points[name] + seen.get(name, []):
            yield Finding(name, "", found)


def summary(
    subjects: Sequence[Subject], shown: Sequence[Subject], newest: Sequence[Subject]
) -> dict[str, list[Finding]]:
    """By heading. Failures and regressions come from all `subjects`; `newest` is the `latest` of those shown."""
    figures = [f for s in newest for f in s.figures]
    trouble = sorted(_trouble(subjects, skipped=False), key=lambda finding: not finding.bad)
    if not trouble and any(f.ok for f in figures):
        trouble = [Finding("", "No benchmark was wrong, crashed or hung, and no figure is flagged as throttled.")]
    if origins := list(dict.fromkeys(f.origin for f in figures if f.status == UNVERIFIED)):
        text = f"Figures from {', '.join(origins)} are unverified: nothing here checked those kernels' results."
        trouble.append(Finding("", f"{text} Their bars are hatched."))
    found = {
        "Where CUDA and OpenCL differ": list(_apis(figures, {s.source: s.run for s in newest if s.run})),
        "What regressed": list(_regressions(subjects)),
        "What was wrong or throttled": trouble,
        "Under lasting load": sorted(_soaks(subjects), key=lambda finding: not finding.bad),
        "Also seen": list(_observations(shown)),
        "Not measured": list(_trouble([s for s in shown if s.run], skipped=True)),
    }
    worst_first = sorted(found.items(), key=lambda group: not any(finding.bad for finding in group[1]))
    return {heading: items for heading, items in worst_first if items}
