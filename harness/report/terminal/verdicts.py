"""A check's verdicts, for the terminal."""

import math
from collections import Counter

from harness.analysis.findings import listed
from harness.analysis.gate import Check
from harness.analysis.subjects import grouped
from harness.analysis.verdict import Judged
from harness.report.console import new_table, out, paragraph, plain, say
from harness.report.terminal.explanation import command
from harness.sizes import number

STYLES = {"broken": "bold red", "regressed": "bold red", "inconclusive": "yellow"}
CONCLUSIONS = {
    0: "No regression in these kernels.",
    1: "Regression.",
    2: "These runs are incomparable.",
    3: "Inconclusive: no regression was found, but one cannot be ruled out.",
}


def change(judged: Judged) -> str:
    """In speed, with its interval."""
    if not (speed := judged.speed):
        return ""
    high = min(speed.high, max(10.99, 10 * speed.value))
    bounds = "" if math.isnan(speed.low) else f" ({speed.low - 1:+.1%}, {high - 1:+.1%})"
    return f"{speed.value - 1:+.1%}{bounds}"


def conclusion(check: Check) -> str:
    counts = Counter(j.verdict for j in check.rows).most_common()
    tally = "; ".join(f"{count} {verdict}" for verdict, count in counts)
    return f"{CONCLUSIONS[check.exit_code]} {tally or 'They have no figure in common'}."


def name(check: Check, judged: Judged) -> str:
    card = f"{judged.card.index}: " if len({j.card.index for j in check.rows}) > 1 else ""
    return f"{card}{judged.before.api} {judged.before.title}"


def notable(check: Check, everything: bool) -> list[Judged]:
    """What did not pass, and then the sure changes that did."""
    passed = [j for j in check.having("passed") if everything or j.word in ("slower", "faster")]
    return check.having("broken", "regressed", "incomparable", "inconclusive") + passed


def notes(check: Check) -> list[str]:
    warnings = [*check.warnings, *(f"{path} was interrupted, so it cannot pass" for path in check.interrupted)]
    return [*(f"note: {line}" for line in check.notes), *(f"warning: {line}" for line in warnings)]


def show_check(check: Check, everything: bool) -> None:
    for card, changes in check.changes.items():
        say(card, "bold")
        table = new_table("what changed", "before", "now")
        for fact, values in changes.items():
            table.add_row(plain(fact), *map(plain, values))
        out.print(table if changes else "Nothing changed in the environment.")
        say()

    table = new_table("figure", ">before", ">now", ">speed", "verdict")
    for j in notable(check, everything):
        if j.after and j.speed:
            cells = [f"{name(check, j)}, {j.before.unit}", number(j.before.value), number(j.after.value), change(j)]
            table.add_row(*map(plain, cells), plain(j.verdict.replace(", ", ",\n"), STYLES.get(j.outcome, "")))
    if table.row_count:
        for column in table.columns[1:]:
            column.no_wrap = True
        out.print(table)
        say()

    for j in check.having("regressed"):
        if facts := "; ".join(filter(None, [j.details, j.retuned])):
            say(f"{name(check, j)}: {facts}")
        if j.runs and j.why:
            paragraph(j.why, indent="  ")
            paths = [run.path for run in j.runs]
            say(f"  {command(paths, j.before, (), '--backend', j.before.backend, room=out.width - 2)}", "dim")
    reasons = grouped((j for j in notable(check, True) if j.reason), lambda j: (j.outcome, j.reason))
    for (outcome, reason), rows in reasons.items():
        names = (
            ", ".join(name(check, j) for j in rows)
            if len(rows) <= 4 or everything
            else listed([j.before for j in rows])
        )
        say(f"{outcome}: {names}: {reason}", STYLES.get(outcome, ""))
    for line in notes(check):
        say(line, "yellow")
    say(conclusion(check), "bold")
