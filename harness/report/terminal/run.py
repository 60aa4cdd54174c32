"""A stored run, side by side, in 80 columns."""

import math
import re
from itertools import groupby
from typing import Any

import pandas as pd
from rich.text import Text

from harness.analysis import findings
from harness.analysis.breakeven import break_evens, fastest
from harness.analysis.sides import Pair, pairs
from harness.analysis.table import summarize
from harness.report.console import new_table, number, out, plain, say
from harness.report.terminal.soak import show_soak
from harness.runs.records import APIS, NAMES, Card, Soak
from harness.runs.store import Run
from harness.sizes import format_size


def _figure(row: Any) -> Text:
    if row is None:
        return plain("")
    if row.status != "ok":
        return plain(row.status, "dim" if row.status == "skipped" else "bold red")
    text = plain(number(row.value) + ("*" if row.flags else ""))
    if not math.isnan(row.low):
        margin = 100 * (row.high / row.value - 1)
        text.append(f" ±{margin:.1f}%" if margin < 9.95 else f" ±{min(margin, 999):.0f}%", "dim")
    return text


def _ratio(pair: Pair) -> Text:
    if not pair.ratio:
        return plain("")
    if pair.differs is None:
        return plain(f"{pair.ratio.value:.2f}?", "dim")
    if pair.differs:
        return plain(f"{pair.ratio.value:.2f}", "bold")
    return plain("same") if 1 / 1.1 < pair.ratio.value < 1.1 else plain("noisy", "dim")


def _each(values: list[str]) -> Text:
    return plain("\n".join(dict.fromkeys(filter(None, values))))


def _print(headings: list[str], lines: list[list[Text]]) -> None:
    """Without the columns that no line has anything in."""
    used = [i for i in range(len(headings)) if any(line[i:] and line[i].plain for line in lines)]
    table = new_table(*(headings[i] for i in used))
    for line in lines:
        table.add_row(*(line[i] for i in used if line[i:]))
    say()
    out.print(table)


def _throughput(found: list[Pair]) -> None:
    for unit in dict.fromkeys(pair.rows[0].unit.replace("GOP", "GFLOP") for pair in found):
        chosen = [pair for pair in found if pair.rows[0].unit.replace("GOP", "GFLOP") == unit]
        lines = []
        for pair in chosen:
            row = pair.rows[0]
            name = row.metric.replace("_", " ") if row.benchmark == "transfer" else row.benchmark
            lines.append(
                [
                    plain(name),
                    plain(row.variant.replace("FLOP/byte", "F/B") or format_size(row.size)),
                    *map(_figure, pair),
                    _ratio(pair),
                    _each([f"{r.peak_share:.0%}" for r in pair.rows if r.peak_share > 0]),
                    _each([re.sub(r"^WG=(\d+) VEC=(\d+) GRAIN=(\d+)$", r"\1/\2/\3", r.config) for r in pair.rows]),
                ]
            )
        units = ", ".join(dict.fromkeys(pair.rows[0].unit for pair in chosen)).replace("/s, ", ", ")
        _print([units, ">size", ">CUDA", ">OpenCL", ">ratio", ">peak", "best"], lines)
    if any(" VEC=" in row.config for pair in found for row in pair.rows):
        say("best: work-group size / vector width / vectors for each work-item.", "dim")


def _latency(found: list[Pair]) -> None:
    # The drivers' own stamps share a line, but never a ratio.
    figures: dict[str, dict[str, list[Pair]]] = {}
    for pair in found:
        figures.setdefault(pair.rows[0].variant, {}).setdefault(pair.rows[0].metric, []).append(pair)
    lines = []
    for variant, metrics in figures.items():
        lines += [[plain(f"{variant}:", "italic")]] * bool(variant)
        for metric, shown in metrics.items():
            rows = {row.backend: row for pair in shown for row in pair.rows}
            stamped = shown[0].rows[0].method in ("CUPTI", "OpenCL events")
            line = [plain(" " * bool(variant) + metric.replace("_", " ") + " †" * stamped)]
            for row in map(rows.get, APIS):
                tail = (row.p99, row.max) if row and row.samples >= 50 else (math.nan, math.nan)
                line += [_figure(row), *(plain(number(value), "dim") for value in tail)]
            lines.append([*line, _ratio(shown[0])])
    _print(["latency, us", ">CUDA", ">p99", ">max", ">OpenCL", ">p99", ">max", ">ratio"], lines)
    say("† The driver's own stamps. Each driver puts them elsewhere, so no ratio.", "dim")
    if bounds := [
        row.bound_us for pair in found for row in pair.rows if row.bound_us > 0 and row.method == "GPU clock"
    ]:
        say(f"Call to start is by the GPU's clock, tied to the host's within {max(bounds):.1f} us.", "dim")


def _against_cpu(rows: pd.DataFrame) -> None:
    """`fft` or `offload`: each implementation's times, and its speed-up over the CPU's fastest."""
    benchmark = rows.benchmark.iloc[0]
    cpu = fastest(rows[(rows.backend == "cpu") & (rows.metric == "call")])
    lines = []
    for (size, variant), group in rows.groupby(["size", "variant"], sort=False):
        lines.append([plain(variant.removesuffix(" single") or f"{format_size(size)} elements", "italic")])
        for (backend, library), own in group.groupby(["backend", "library"], sort=False):
            found = {row.metric: row for row in own.itertuples()}
            times = [found.get(metric) for metric in ("plan", "device", "call", "end_to_end")]
            rival = cpu.get((size, variant)) if backend != "cpu" else None
            speedups = [rival.value / r.value if rival and r else math.nan for r in times[2:]]
            lines.append(
                [
                    plain(f" {library or NAMES[backend] + ' kernel' + 's' * (benchmark == 'fft')}"),
                    *(plain(number(r.value)) if r and r.status == "ok" else _figure(r) for r in times),
                    *(plain(f"{x:.2f}" if x < 1 else number(x)) for x in speedups),
                    plain(f"{own.error.max():.0e}" if own.error.max() > 0 else ""),
                ]
            )
    _print([f"{benchmark}, us", ">plan", ">device", ">call", ">+copy", ">x CPU", ">+copy", ">error"], lines)
    say("+copy: with transfers. x CPU: speed-up over the CPU's fastest.", "dim")
    if benchmark == "fft":
        say("Single precision unless marked. Named libraries compare libraries, not APIs.", "dim")
    if (shared := rows.method[rows.method.str.contains("for each transfer")]).size:
        say(f"+copy is the time of one transform, at {shared.iloc[0].split(', ')[1]}.", "dim")


def _same_fft(found: list[Pair]) -> None:
    lines = [[plain(pair.rows[0].variant), *map(_figure, pair), _ratio(pair)] for pair in found]
    _print(["fft, same kernels, device us", ">CUDA", ">OpenCL", ">ratio"], lines)


def heading(card: Card) -> str:
    drivers = " and ".join(dict.fromkeys(side.driver for side in card.sides.values()))
    facts = [card.architecture or card.kind.upper(), f"driver {drivers}", "ECC on" if card.ecc else ""]
    return f"{card.index}: {card.name} ({', '.join(filter(None, facts))})"


def _show_card(run: Run, card: Card, table: pd.DataFrame) -> None:
    found = pairs(table)
    by_kind: dict[str, list[Pair]] = {"latency": [], "fft": [], "offload": [], "": []}
    for name, group in groupby(found, lambda pair: pair.rows[0].benchmark):
        by_kind.get(name, by_kind[""]).extend(group)
    _throughput(by_kind[""])
    if any(pair.ratio for pair in by_kind[""]):
        say("ratio: CUDA over OpenCL. Where two lines differ, CUDA's is the upper.", "dim")
    if by_kind["latency"]:
        _latency(by_kind["latency"])
    for name in ("fft", "offload"):
        if by_kind[name]:
            _against_cpu(table[table.benchmark == name])
    if same := [pair for pair in by_kind["fft"] if pair.ratio and pair.cuda.metric == "device"]:
        _same_fft(same)

    say()
    for line in [*findings.observations(table), *break_evens(table)]:
        say(f"{line}.")
    if by_kind["offload"] and card.kind == "cpu":
        say("offload: this device is the CPU itself, so there is no GPU to set against it.")
    for line in findings.cautions(table):
        say(f"* {line}", "yellow")
    for status, line in findings.problems(run, card, table):
        say(f"{status}: {line}", "dim" if status == "skipped" else "red")


def show_run(run: Run) -> None:
    header, table = run.header, summarize(run)
    for card in header.cards:
        say(heading(card), "bold")
        if run.all(Soak):
            show_soak(run)
        elif (table.card == card.index).any():
            _show_card(run, card, table[table.card == card.index])
        for warning in card.warnings:
            say(f"warning: {warning}", "yellow")
        for api, reason in card.missing.items():
            say(f"No {NAMES[api]} column: {reason}.")
        say()
    facts = [f"Run {header.id}", header.options.label and f'"{header.options.label}"']
    if most := table.rounds.max() if len(table) else 0:
        facts += [f"{header.options.math} math"]
        facts += [f"medians of {most} processes with 95% intervals" if most > 1 else "one round: no intervals"]
    say(", ".join(filter(None, facts)) + ".", "dim")
    if most == 1 and any(len(card.sides) > 1 for card in header.cards):
        say("A ratio with ? may be noise.", "dim")
    if not run.complete:
        say("This run was interrupted. It holds what had been measured by then.", "yellow")
