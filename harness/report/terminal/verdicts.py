"""A check's verdicts, for the terminal and as JUnit XML."""

import math
from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.analysis.gate import Check, Judged
from harness.report.console import new_table, number, out, plain, say
from harness.runs.records import NAMES

STYLES = {"broken": "bold red", "slower": "bold red", "inconclusive": "yellow", "faster": "green"}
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
    bounds = "" if math.isnan(speed.low) else f" ({speed.low - 1:+.1%}, {min(speed.high - 1, 9.99):+.1%})"
    return f"{speed.value - 1:+.1%}{bounds}"


def tally(check: Check) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(j.verdict for j in check.rows).most_common())


def _name(check: Check, judged: Judged) -> str:
    card = f"{judged.card.index}: " * (len(check.changes) > 1)
    return f"{card}{NAMES[judged.before.row.backend]} {judged.name}"


def show_check(check: Check, everything: bool) -> None:
    for card, changes in check.changes.items():
        say(card, "bold")
        table = new_table("what changed", "before", "now")
        for fact, values in changes.items():
            table.add_row(plain(fact), *map(plain, values))
        out.print(table if changes else "Nothing changed in the environment.")
        say()

    table = new_table("figure", ">before", ">now", ">speed", "verdict")
    for j in check.having("slower", "inconclusive", "faster") + check.having("same") * everything:
        if j.after and j.speed:
            cells = [plain(number(figure.row.value)) for figure in (j.before, j.after)]
            name = f"{_name(check, j)}, {j.before.row.unit}"
            table.add_row(plain(name), *cells, plain(change(j)), plain(j.verdict, STYLES.get(j.verdict, "")))
    if table.row_count:
        table.columns[-1].no_wrap = True
        out.print(table)
        say()

    for j in check.having("slower"):
        if facts := "; ".join(filter(None, [", ".join(j.details), j.retuned])):
            say(f"{_name(check, j)}: {facts}")
    reasons = defaultdict(list)
    for j in check.having("broken", "incomparable", "inconclusive"):
        reasons[j.verdict, j.reason].append(_name(check, j))
    for (verdict, reason), names in reasons.items():
        more = f" and {len(names) - 4} more" if len(names) > 4 and not everything else ""
        if reason:
            say(f"{verdict}: {', '.join(names[:4] if more else names)}{more}: {reason}", STYLES.get(verdict, ""))
    for line in [*check.notes, *(f"{path} was interrupted, so it cannot pass" for path in check.interrupted)]:
        say(f"note: {line}", "yellow")
    if check.unjudged:
        say(f"{check.unjudged} more figures are right, and too unsteady for a verdict on speed.", "dim")
    say(f"{CONCLUSIONS[check.exit_code]} {tally(check) or 'No figure takes a verdict'}.", "bold")


def junit(check: Check) -> bytes:
    """Regressions are failures. What cannot pass either is an error, as the exit code is not 0."""
    cases = [
        (
            f"{j.card.name}.{j.before.row.backend}",
            j.name,
            {"broken": "failure", "slower": "failure", "incomparable": "error", "inconclusive": "error"}.get(j.verdict),
            " ".join(filter(None, [f"{j.verdict}:", change(j), j.reason, j.retuned])),
        )
        for j in check.rows
    ]
    cases += [("run", path, "error", "interrupted") for path in check.interrupted]
    kinds = Counter(kind for _, _, kind, _ in cases)
    counts = {"tests": str(len(cases)), "failures": str(kinds["failure"]), "errors": str(kinds["error"])}
    suite = Element("testsuite", counts, name="gpu-harness check")
    for group, name, kind, message in cases:
        case = SubElement(suite, "testcase", classname=plain(group).plain, name=plain(name).plain)
        if kind:
            SubElement(case, kind, message=plain(message).plain)
    indent(suite)
    return bytes(tostring(suite, encoding="utf-8", xml_declaration=True))
