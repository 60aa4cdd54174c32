"""The answer that a run gives for one card, in a few sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.breakeven import break_evens
from harness.analysis.difference import unlike
from harness.analysis.sides import Pair, pairs
from harness.analysis.subjects import grouped
from harness.errors import FAILED
from harness.runs.figure import Figure
from harness.runs.records import CEILINGS, NAMES, Answer, Card, Trial
from harness.runs.store import Run
from harness.sizes import number

MOST_NAMED = 5
RANKED = {"same": ": level", "faster": ": CUDA wins", "slower": ": OpenCL wins", "noisy": ": too noisy to rank"}


def _some(items: Sequence[str]) -> str:
    """A few, and how many more."""
    items = list(dict.fromkeys(items))
    named = [*items[:MOST_NAMED], *([f"{len(items) - MOST_NAMED} more"] if items[MOST_NAMED:] else [])]
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def kernel_pairs(figures: Sequence[Figure]) -> list[Pair]:
    """The kernels that both APIs ran alike, FFT's among them."""
    timed = (f for f in figures if f.noise == "device" and f.view in ("rates", "against_cpu"))
    return [pair for pair in pairs(timed) if pair.difference.word and not unlike(*pair.figures)]


def gaps(figures: Sequence[Figure]) -> list[Pair]:
    """Those that really differ, the largest gap first."""
    real = (pair for pair in kernel_pairs(figures) if pair.difference.real)
    return sorted(real, key=lambda pair: min(speed := pair.difference.speed.value, 1 / speed))


def on_the_apis(figures: Sequence[Figure]) -> Iterator[str]:
    """Where they are level, and where each wins."""
    if not (found := kernel_pairs(figures)):
        return
    words, sizes = Counter(pair.difference.word for pair in found), Counter(pair.first.what for pair in found)
    if words["rough"] and not words["same"]:
        yield f"One round cannot tell whether the APIs differ on {_counted(words['rough'], 'kernel')}."
    else:
        unsure = words["noisy"] + words["rough"]
        noisy = f", and {unsure} {'is' if unsure == 1 else 'are'} too noisy to tell" if unsure else ""
        yield f"CUDA and OpenCL are level on {words['same']} of {_counted(len(found), 'kernel')}{noisy}."
    for word, own in grouped(gaps(figures), lambda pair: pair.difference.word).items():
        wins = []
        for pair in own:
            f, speed = pair.first, max(pair.difference.speed.value, 1 / pair.difference.speed.value)
            name = f"{f.benchmark} {f.variant or (f.extent if sizes[f.what] > 1 else '')}".strip()
            wins.append(f"{name} by {speed - 1:.0%}" if speed < 2 else f"{name} by {speed:.1f}x")
        yield f"{'CUDA' if word == 'faster' else 'OpenCL'} wins {_some(wins)}."


def _reach(figures: Sequence[Figure]) -> Iterator[str]:
    """With one API there is nothing to set it against but the ceilings."""
    found = grouped((f for f in figures if f.ok and f.ceiling in ("memory", "fp32", "fp64")), lambda f: f.ceiling)
    best = [max(own, key=lambda f: (not f.flags and not f.reason, f.value)) for own in found.values()]
    parts = [f"{number(f.value)} {f.unit}{f' ({f.peak_share:.0%} of peak)' if f.peak > 0 else ''}" for f in best]
    if best and not kernel_pairs(figures):
        yield f"It reaches {_some([f'{part} in {CEILINGS[f.ceiling]}' for part, f in zip(parts, best, strict=True)])}."


def _latency(figures: Sequence[Figure]) -> Iterator[str]:
    warm = grouped(
        (f for f in figures if f.ok and f.view in ("delays", "stamps") and not f.variant), lambda f: f.metric
    )

    def each(own: Sequence[Figure]) -> str:
        return " and ".join(f"{number(f.value)} {f.unit} on {f.api}" for f in sorted(own, key=lambda f: f.backend))

    if own := warm.get("submit_to_start"):
        yield f"Submit to start takes {each(own)}, by {'stamps that do not compare' if own[1:] else 'the driver'}."
    if own := warm.get("call_to_start") or warm.get("round_trip"):
        what = "From the call to the start" if own[0].metric == "call_to_start" else "From the call to its completion"
        yield f"{what} it is {each(own)}{RANKED.get(pairs(own)[0].difference.word, '')}."


def _driver(run: Run, card: Card, figures: Sequence[Figure]) -> Iterator[str]:
    own = [f for f in figures if f.backend != "cpu"]
    trials = [t for t in run.all(Trial) if t.card == card.index and t.status in FAILED]
    wrong = [(f.backend, f.variant if f.is_answer else f.benchmark) for f in own if f.status in FAILED and not f.known]
    for backend, failed in grouped([*wrong, *((t.backend, t.benchmark) for t in trials)], lambda one: one[0]).items():
        yield f"{NAMES[backend]} is not right: it failed in {_some([name for _, name in failed])}."
    answers = [a for a in run.all(Answer) if a.card == card.index and a.status == "ok"]
    kinds = Counter(kind for kind, _ in {(a.kind, a.variant) for a in answers})
    known = grouped((f for f in own if f.known), lambda f: f.api)
    faults = "; ".join(f"{api}'s {_some([f.variant for f in alike])}" for api, alike in known.items())
    tested = " and ".join(_counted(count, kind) for kind, count in kinds.items())
    if wrong or trials:
        return
    if tested or faults:
        right = f"The driver is right in {tested}" if tested else "The driver is right"
        yield f"{right}, but for known faults in {faults}." if faults else f"{right}."
    elif any(f.ok for f in own):
        yield "Every result " + ("was right or as recorded." if any(f.recorded for f in own) else "was verified.")


def on_the_card(run: Run, card: Card, figures: Sequence[Figure]) -> list[str]:
    """Its latency, where it beats the CPU, and whether its driver is right. `figures` are the card's."""
    rivals = [f"{found.brief}." for found in break_evens(figures)]
    return [*_reach(figures), *_latency(figures), *rivals, *_driver(run, card, figures)]
