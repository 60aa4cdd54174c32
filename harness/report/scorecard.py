"""What `compare` opens with: the scorecard, what it means, the largest differences, and the generations."""

import textwrap

from harness.analysis.naming import name_results
from harness.analysis.summary.between_devices import may_be_the_hosts
from harness.analysis.summary.device import DeviceSummary, Topic
from harness.analysis.summary.generations import PUBLISHED_SHOWN, leaders
from harness.analysis.summary.scorecard import (
    APPLICATIONS,
    DOUBLE,
    FFT,
    MEMORY,
    QUEUED_TO_START,
    RATES,
    ROUND_TRIP,
    SINGLE,
    Category,
    Score,
    Scorecard,
)
from harness.analysis.summary.summary import Summary
from harness.grouping import grouped
from harness.output.cells import percent
from harness.output.document import Bullets, Column, Document, Item, Paragraph, Style, Table, section
from harness.report import normal, strengths
from harness.report.findings import agreement, api_differences, describe_difference
from harness.sizes import number
from harness.words import counted, joined, listing, times

MOST_DIFFERENCES = 5  # between devices
MOST_DEVICES = 3  # whose failures, and whose differences between the APIs, are listed
LONGEST_FAILURE = 150  # characters
MOST_GENERATIONS = 5  # in one table
MOST_KERNELS_NAMED = 5


def overview(summary: Summary) -> Document:
    return [
        *section("Scorecard", [score_table(summary)]),
        *section("Failures", [failures(summary)]),
        *section(normal.TITLE, normal.normal_document(summary.model_checks)),
        *section(strengths.TITLE, strengths.strengths_document(summary.strengths)),
        *section("The largest real differences between devices", [device_differences(summary)]),
        *between_apis(summary),
        *section("The best of each generation", generations(summary)),
    ]


def _marked(score: Score, text: str) -> str:
    if score.other_benchmarks:
        return f"({text})"
    if not score.verified:
        return f"~{text}"
    return f"{text}*" if score.rough else text


def _marks_explained(scores: list[Score]) -> list[str]:
    notes = []
    if any(not score.verified and not score.other_benchmarks for score in scores):
        notes.append("~ Measured with another tool, and not verified by this one.")
    starred = [score for score in scores if score.verified and not score.other_benchmarks]
    reasons = [reason for score in starred for reason in score.mismatches]
    if any(score.cached for score in starred):
        reasons.insert(0, "the data fits in the cache")
    if any(score.above_peak for score in starred):
        reasons.insert(0, "it is above the theoretical peak")
    if reasons:
        of_each_kind = grouped(reasons, lambda reason: reason.partition(":")[0]).values()
        notes.append(f"* Not a fair comparison ({'; '.join(first for first, *_ in of_each_kind)}).")
    if any(score.other_benchmarks for score in scores):
        notes.append("() From other kernels than the rest of its column, so it cannot be compared with them.")
    return notes


def _score_text(board: Scorecard, device: DeviceSummary, category: Category) -> str:
    score = board.scores[device].get(category)
    if not score:
        return ""
    if category.unit:
        return _marked(score, number(score.value))
    if board.baselines[category] is device:
        return "baseline"
    against = score.against_baseline
    if score.rough or against.real:
        return _marked(score, times(against.ratio))
    return {"same": "same", "noisy": "unclear"}.get(against.significance, f"{times(against.ratio)}?")


def _what_it_is(board: Scorecard, category: Category) -> str:
    """Return a sentence that says what a column's scores are."""
    parts = board.shared(category)
    if category is MEMORY:
        kernels = listing((part.benchmark for part in parts), MOST_KERNELS_NAMED)
        return f"Memory is the bandwidth of the {'kernel' if len(parts) == 1 else 'kernels'} {kernels}."
    if category in (SINGLE, DOUBLE):
        return "Single and double are the fastest arithmetic in that precision."
    if category is APPLICATIONS:
        kernels = counted(len(parts), "application kernel")
        return f"Apps is the speed of {kernels}, against {board.baselines[category].name}."
    if category is ROUND_TRIP:
        return f"{parts[0].metric.meaning} It depends on the host too."
    if category is QUEUED_TO_START:
        return "Queued to start is by OpenCL's own timestamps, which each driver takes at other moments."
    if category is FFT:
        return f"FFT is our own kernels' device time at {counted(len(parts), 'size')}."
    return ""


def score_table(summary: Summary) -> Table:
    board = summary.scorecard
    # A ratio says nothing if only its baseline has it.
    categories = [c for c in board.categories if c.unit or sum(c in scores for scores in board.scores.values()) > 1]
    categories = [category for category in categories if category.heading]
    if not categories:
        return Table([])
    columns = [Column(category.heading, numeric=True, unit=category.unit or "speed") for category in categories]
    table = Table([Column("device"), Column("generation"), *columns])
    for device in board.scores:
        table.add(device.name, device.generation, *(_score_text(board, device, category) for category in categories))

    if any(len(device.apis) > 1 for device in board.scores):
        table.notes.append("Each result is taken from the device's fastest API.")
    table.notes += dict.fromkeys(_what_it_is(board, category) for category in categories)
    if any(len(board.shared(category)) > 1 for category in categories):
        table.notes.append("A score over several results is their geometric mean.")
    if any(category.unit == "us" for category in categories):
        table.notes.append("In us (microseconds), less is better.")
    table.notes += _marks_explained(
        [device_scores[c] for device_scores in board.scores.values() for c in categories if c in device_scores]
    )
    if summary.leaves_out_repeats:
        table.notes.append("Where a device was measured again, its latest result with an interval counts.")
    return table


def failures(summary: Summary) -> Bullets:
    failing = [device for device in summary.devices if device.failures]
    items = []
    for device in failing[:MOST_DEVICES]:
        text = f"{device.name} failed in {name_results(device.failures)}."
        items.append(Item(textwrap.shorten(text, LONGEST_FAILURE, placeholder=" ..."), style=Style.BAD))
    if len(failing) > MOST_DEVICES:
        items.append(Item(f"So did {counted(len(failing) - MOST_DEVICES, 'more device')}.", style=Style.BAD))
    return Bullets(items)


def device_differences(summary: Summary) -> Bullets:
    items = []
    for pair in summary.between_devices[:MOST_DIFFERENCES]:
        faster, slower = pair.faster, pair.slower
        subject, names = faster.label, [faster.provenance.device, slower.provenance.device]
        if faster.backend == slower.backend:
            subject += f" on {faster.api}"
        else:
            names = [f"{result.provenance.device} on {result.api}" for result in (faster, slower)]
        text = f"{subject}: {describe_difference(pair, *names)}."
        if may_be_the_hosts(pair):
            text += " The cause may be the hosts and not the cards."
        items.append(Item(text, results=[faster, slower]))
    return Bullets(items)


def between_apis(summary: Summary) -> Document:
    """List the same differences as `show` does, for the devices that have the largest."""

    def largest(device: DeviceSummary) -> float:
        return max((pair.factor for topic in Topic for pair in device.differences(topic)), default=1)

    compared = [device for device in summary.own_devices if len(device.apis) > 1 and any(map(device.agreements, Topic))]
    shown = sorted(compared, key=largest, reverse=True)[:MOST_DEVICES]
    document: Document = []
    for device in (device for device in compared if device in shown):
        blocks: Document = []
        for topic in Topic:
            blocks += [Paragraph(agreement(device, topic), lead=topic.value), api_differences(device, topic)]
        document += section(f"Between the APIs on {device.name}", blocks)
    if len(compared) > len(shown):
        others = counted(len(compared) - len(shown), "more device")
        document.append(Paragraph(f"For the APIs on {others}, choose one with --device.", Style.FAINT))
    return document


def generations(summary: Summary) -> Document:
    names = list(summary.generations)
    if not names:
        return []
    tables = [
        _generation_table(summary, names[n : n + MOST_GENERATIONS]) for n in range(0, len(names), MOST_GENERATIONS)
    ]
    scores = [score for best in summary.generations.values() for score in best.values()]
    notes = _marks_explained(scores)
    if any(not score.verified and score.per_watt > 0 for score in scores):
        notes.append("Rated watts are a limit that a card seldom reaches, so the two kinds of row do not compare.")
    if any(device.published for device in summary.devices):
        notes.append(f"Of the published cards, only {listing(PUBLISHED_SHOWN)} are shown here.")
    tables[-1].notes = notes

    leads = []
    for leader in leaders(summary.generations):
        best = [summary.generations[name][leader.category] for name in (leader.generation, leader.runner_up)]
        first, second = (score.parts[0].provenance.device for score in best)
        ratio = f"{first} is {strengths.rough_times(leader.gap)} as fast as {second}"
        leads.append(Item(f"{leader.generation} leads this table in {leader.category.title}: {ratio}."))
    return [*tables, Bullets(leads or [Item("None of these is clearly ahead of all the others.")])]


def _generation_table(summary: Summary, names: list[str]) -> Table:
    table = Table([Column(""), *(Column(name, numeric=True) for name in names)])
    for category in RATES:
        rows: dict[str, list[str]] = {}
        for place, name in enumerate(names):
            score = summary.generations[name].get(category)
            if not score:
                continue
            per_watt = "  for each watt drawn" if score.verified else "  for each rated watt"
            texts = {
                joined([category.title, category.unit]): _marked(score, number(score.value)),
                "  share of its peak": percent(score.peak_share),
                per_watt: number(score.per_watt),
            }
            for row, text in texts.items():
                rows.setdefault(row, [""] * len(names))[place] = text
        for row, cells in rows.items():
            if any(cells):
                table.add(row, *cells)
    return table
