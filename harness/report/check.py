"""What `check` says: the verdict, what broke and by how much, what changed, and what to do next."""

import math
from collections.abc import Sequence

from harness import shell
from harness.analysis.gate.verdict import Check, Verdict
from harness.analysis.traces import is_per_launch, lost_milliseconds
from harness.explain.command_line import explain_command, run_names
from harness.grouping import grouped
from harness.model.launch import RESOURCES
from harness.model.metrics import DRIVER, Role
from harness.model.result import Result
from harness.model.units import is_duration
from harness.output.document import Bullets, Cell, Column, Command, Document, Item, Paragraph, Style, Table, section
from harness.report.check_failures import MOST_NAMED, failure_list, name_verdict, name_verdicts, short_reason
from harness.report.findings import parameters_explained
from harness.report.remarks import describe_copies, describe_leak, leaked_amount
from harness.report.trace_check import traces_document
from harness.sizes import number
from harness.words import counted, joined, listing, sentence, speed_change, times

VERDICT_STYLES = {0: Style.STRONG, 1: Style.BAD, 2: Style.WARNING, 3: Style.WARNING}
MOST_EXTENSIONS = 8  # new ones that are named. The JSON file has them all
WIDEST_FACTOR = 10  # the far end of an interval is given up to this many times the estimate


def check_document(check: Check, everything: bool = False, shared: bool = False) -> Document:
    """Describe a check. A `shared` document is for other people, so its commands name runs without their folders."""
    unexplained = [verdict for verdict in check.having("passed") if not verdict.change]
    return [
        Paragraph(conclusion(check), VERDICT_STYLES[check.exit_code]),
        *([Paragraph(check.other_driver, Style.WARNING)] if check.other_driver else []),
        *changes_document(check, everything),
        *traces_document(check, everything),
        *environment_changes(check),
        *section("Notes", [_by_reason(check, unexplained, everything), Bullets(list(map(Item, notes(check))))]),
        *section("What to do next", _next_steps(check, shared)),
    ]


def changes_document(check: Check, everything: bool = False) -> Document:
    """List what became worse, what could not be judged, what became better, and what is as bad as it was."""
    undecided = check.having("inconclusive")
    slower = _slower_list(check, everything)
    faster = sorted(check.that_went("faster"), key=lambda verdict: -verdict.speed.value if verdict.speed else 0)
    others = [v for v in check.having("passed") if not v.change and (everything or v.significance == "slower")]
    stale = Bullets([Item(text, style=Style.WARNING) for text in check.stale])
    return [
        *section("Newly broken", [failure_list(check, check.having("broken"), everything, Style.BAD)]),
        *section("New leaks", [Bullets([_leak(check, verdict) for verdict in _leaks(check)])]),
        *section("Slower", [slower, parameters_explained(slower)]),
        *section("Not comparable", [_by_reason(check, check.having("incomparable"), everything)]),
        *section("Undecided", [_undecided_table(check, undecided), _by_reason(check, undecided, everything)]),
        *section("Fixed", [failure_list(check, check.that_went("fixed"), everything)]),
        *section("Faster", [_change_table(check, faster)]),
        *section("Still broken", [failure_list(check, check.that_went("still broken"), everything)]),
        *section("Accepted", [_accepted(check, everything)]),
        *section("Accepted, but no longer needed", [stale]),
        *section("Passed" if everything else "Slower, but passed", [_change_table(check, others)]),
    ]


def _of_those_that_passed(check: Check, opening: str = "Of those") -> str:
    """Return a sentence on the results that passed and are worth a word, or nothing."""
    parts = []
    for verdicts, for_one, for_several in (
        (check.that_went("fixed"), "is fixed", "are fixed"),
        (check.that_went("faster"), "is faster", "are faster"),
        (check.that_went("still broken"), "is still broken", "are still broken"),
        (check.accepted, "has an accepted change", "have accepted changes"),
    ):
        if verdicts:
            parts.append(f"{len(verdicts):,} {for_one if len(verdicts) == 1 else for_several}")
    return f"{opening}, {listing(parts)}." if parts else ""


def conclusion(check: Check) -> str:
    """Return the verdict in a few sentences."""
    broken, leaks, slower = len(check.having("broken")), len(_leaks(check)), len(_slowest_first(check))
    undecided, passed = len(check.having("inconclusive", "incomparable")), len(check.having("passed"))
    if check.exit_code == 2:
        if check.verdicts and all(verdict.never_ran for verdict in check.verdicts):
            return "NOT COMPARABLE: nothing ran, in either run."
        return "NOT COMPARABLE: the two runs have no result that was measured in the same way."
    others_passed = ""
    if passed == 1:
        others_passed = "The other one passed."
    elif passed:
        others_passed = f"The other {passed:,} passed."
    scope = "Speed was not judged." if check.correctness_only else ""
    if check.exit_code == 0:
        checked = "the one result" if passed == 1 else f"all {passed:,} results"
        outcome = "passed"
        if check.that_went("still broken") and not check.accepted:  # "passed" would read as "right"
            outcome = f"{'is' if passed == 1 else 'are'} no worse than in the baseline"
        nothing = "Nothing else" if check.accepted else "Nothing"
        all_clear = f"{nothing} broke, and {nothing.lower()} is slower than its threshold allows."
        if check.correctness_only:
            all_clear = f"{nothing} broke."
        sentences = [f"PASSED: {checked} {outcome}.", all_clear, _of_those_that_passed(check, "Of the results")]
    elif check.exit_code == 3:
        doubt = f"{counted(undecided, 'result')} could not be judged" if undecided else "a run was interrupted"
        opening = f"INCONCLUSIVE: nothing is known to be worse, but {doubt}."
        if not undecided:
            others_passed = f"What was measured until then passed: {counted(passed, 'result')}."
        sentences = [opening, others_passed, _of_those_that_passed(check)]
    else:
        parts = [
            f"{counted(broken, 'result')} broke" if broken else "",
            counted(leaks, "call leaks memory", "calls leak memory") if leaks else "",
            f"{counted(slower, 'result')} became slower" if slower else "",
            f"{undecided:,} could not be judged" if undecided else "",
        ]
        sentences = [f"FAILED: {listing(filter(None, parts))}.", others_passed, _of_those_that_passed(check)]
    return joined([*sentences, scope], " ")


def notes(check: Check) -> list[str]:
    warnings = [*check.warnings, *(f"{path} was interrupted, so it cannot pass" for path in check.interrupted)]
    return [*check.notes, *(sentence(f"Warning: {warning}") for warning in warnings)]


def change(verdict: Verdict) -> str:
    """Return a clause such as "takes 1.30x as long", or nothing if the verdict has no ratio."""
    if not verdict.speed:
        return ""
    if verdict.after and verdict.after.less_is_better and not is_duration(verdict.after.unit):
        return f"uses {times(1 / verdict.speed.value)} as much"
    return speed_change(verdict.speed.value)


def _by_reason(check: Check, verdicts: Sequence[Verdict], everything: bool) -> Bullets:
    """Return one item for all the results that share a reason."""
    items = []
    with_reason = (verdict for verdict in verdicts if verdict.reason)
    for reason, alike in grouped(with_reason, lambda verdict: verdict.reason).items():
        names = name_verdicts(check, alike, everything)
        items.append(Item(f"{names}: {reason}" + ("" if reason.endswith(".") else ".")))
    return Bullets(items)


def _accepted(check: Check, everything: bool) -> Bullets:
    """Return an item for each entry of --accept that let something pass, with the change as it is today."""
    items = []
    for entry, verdicts in grouped(check.accepted, lambda verdict: verdict.accepted).items():
        assert entry
        first = verdicts[0]
        today = change(first) or short_reason(first, everything)
        if len(verdicts) > 1:
            today = f"the first {today}" if first.speed else today
        accepted = joined([f"Accepted by {entry.where}", entry.limit])
        names = name_verdicts(check, verdicts, everything)
        items.append(Item(f"{names}: {today.removesuffix('.')}.", [sentence(f"{accepted}: {entry.reason}")]))
    return Bullets(items)


def _has_role(verdict: Verdict, role: Role) -> bool:
    return verdict.after is not None and verdict.after.metric.role is role


def _leaks(check: Check) -> list[Verdict]:
    return [verdict for verdict in check.having("regressed") if _has_role(verdict, Role.LEAK)]


def _leak(check: Check, verdict: Verdict) -> Item:
    before, after = verdict.before, verdict.after
    assert before and after
    text = f"{name_verdict(check, verdict)}: {describe_leak(after)}, against {leaked_amount(before)} before."
    return Item(text, style=Style.BAD, results=[after, before])


def _slowest_first(check: Check) -> list[Verdict]:
    slower = [verdict for verdict in check.having("regressed") if not _has_role(verdict, Role.LEAK)]
    return sorted(slower, key=lambda verdict: verdict.speed.value if verdict.speed else 1)


def _costliest_first(check: Check) -> list[Verdict]:
    """Return a traced program's slower kernels by the time that they lose, and then their shapes and the totals."""

    def place(verdict: Verdict) -> tuple[bool, bool, float]:
        before, after = verdict.before, verdict.after
        assert before and after
        return not is_per_launch(after), bool(after.variant), -lost_milliseconds(before, after)

    return sorted(_slowest_first(check), key=place)


def _slower_shapes(verdicts: Sequence[Verdict]) -> str:
    shapes = [f"{v.checked.key.variant} ({change(v)})" for v in verdicts if v.checked.key.variant]
    return f"Of its shapes, these fail: {listing(shapes, MOST_NAMED)}."


def _slower_list(check: Check, everything: bool) -> Bullets:
    """Return an item for each slower result. The copies of one card and API share one, since they are so many.

    So do the shapes of a traced kernel, with the kernel as a whole.
    """

    def item_of(verdict: Verdict) -> object:
        if _has_role(verdict, Role.COPY_TIME) and not everything:
            return verdict.card.index, verdict.checked.backend
        if verdict.after and is_per_launch(verdict.after) and not everything:
            return verdict.card.index, verdict.checked.backend, verdict.checked.key.benchmark
        return id(verdict)

    items = []
    slower = _costliest_first(check) if check.traces else _slowest_first(check)
    for worst, *others in grouped(slower, item_of).values():
        item = _slower(check, worst)
        if others and check.traces:
            item = item._replace(details=[*item.details, _slower_shapes([worst, *others])])
        elif others:
            copies = [verdict.after for verdict in (worst, *others) if verdict.after]
            summary = f"It is the worst of {len(copies)} slower copies, which --all lists: {describe_copies(copies)}."
            item = item._replace(details=[summary])
        items.append(item)
    return Bullets(items)


def _slower(check: Check, verdict: Verdict) -> Item:
    before, after = verdict.before, verdict.after
    if not (before and after and verdict.speed):
        return Item(f"{name_verdict(check, verdict)} has a slower tail: {verdict.reason}.", style=Style.BAD)
    values = f"{number(before.value)} {before.unit} before, and {number(after.value)} now"
    details = [sentence(verdict.reason), verdict.cause, _kernel_changes(before, after), verdict.retuned]
    text = f"{name_verdict(check, verdict)} {change(verdict)}: {values}."
    return Item(text, list(filter(None, details)), Style.BAD, [after, before])


def _kernel_changes(before: Result, after: Result) -> str:
    """Say how the kernel, as it was configured and compiled, differs."""
    sentences = []
    if before.setup.config != after.setup.config:
        sentences.append(f"It ran with {before.setup.config_text} before, and with {after.setup.config_text} now.")
    old, new = before.setup.resources, after.setup.resources
    amounts = []
    for resource, label in RESOURCES.items():
        if resource in old and resource in new and old[resource] != new[resource]:
            amounts.append(f"from {_amount(old[resource])} to {_amount(new[resource])} {label}")
    if amounts:
        sentences.append(f"The compiled kernel went {listing(amounts)}.")
    elif _code_changed(before, after):
        sentences.append("The compiled code changed.")
    return " ".join(sentences)


def _amount(value: int | str) -> str:
    return f"{value:,}" if isinstance(value, int) else value


def _value_cells(check: Check, verdict: Verdict) -> list[str]:
    values = [number(result.value) if result else "" for result in (verdict.before, verdict.after)]
    return [name_verdict(check, verdict), verdict.checked.unit, *values]


VALUE_COLUMNS = [Column("result"), Column("unit"), Column("before", numeric=True), Column("now", numeric=True)]


def _undecided_table(check: Check, verdicts: Sequence[Verdict]) -> Table:
    table = Table([*VALUE_COLUMNS, Column("time, now/before", numeric=True), Column("at worst", numeric=True)])
    for verdict in verdicts:
        if verdict.speed:
            usual, worst = 1 / verdict.speed.value, 1 / verdict.speed.low
            if math.isnan(worst):
                worst_text = ""
            else:
                worst_text = times(worst) if worst < WIDEST_FACTOR * usual else "unknown"
            table.add(*_value_cells(check, verdict), times(usual), worst_text)
    table.notes = [
        'A time above 1x is slower, and "at worst" is the end of its confidence interval.',
        "These results are too uncertain to rule out a slowdown beyond the threshold.",
    ]
    return table


def _change_table(check: Check, verdicts: Sequence[Verdict]) -> Table:
    table = Table([*VALUE_COLUMNS, Column("change")])
    for verdict in verdicts:
        if verdict.speed:
            unchanged = "no significant change" if verdict.significance == "same" else ""
            unsure = "(may be noise)" if verdict.significance in ("noisy", "rough") else ""
            table.add(*_value_cells(check, verdict), Cell(unchanged or change(verdict), unsure))
    return table


def _nothing_changed(check: Check) -> str:
    text = "The driver, the compiler and the rest of the recorded environment are the same in both runs."
    for verdict in check.having("regressed"):
        if verdict.before and verdict.after and not verdict.reason and _code_changed(verdict.before, verdict.after):
            return f"{text} Yet the compiled code differs, so look for a setting that a run does not record."
    return text


def _code_changed(before: Result, after: Result) -> bool:
    """Return whether one configuration was compiled to other code."""
    old, new = before.setup.resources.get("binary"), after.setup.resources.get("binary")
    return bool(old and new) and old != new and before.setup.config == after.setup.config


def environment_changes(check: Check) -> Document:
    document: Document = []
    for card, changes in check.changes.items():
        table = Table([Column(""), Column("before"), Column("now")])
        extensions = check.new_extensions.get(card, {})
        for fact, values in changes.items():
            if fact not in extensions:
                table.add(fact, *(value or "none" for value in values))
        gained = f"New extensions: {listing(extensions.values(), MOST_EXTENSIONS)}." if extensions else ""
        title = f"What changed on card {card}" if len(check.changes) > 1 else "What changed"
        document += section(title, [table, Paragraph(gained if changes else _nothing_changed(check))])
    return document


def _name_for_repro(verdict: Verdict) -> str:
    """Return the argument by which `repro` takes a failed result, or nothing if it has no script for it."""
    result = verdict.after
    if not result or result.library or result.status == "skipped":
        return ""
    if result.is_conformance:
        return result.title  # with its benchmark, since a user's kernel may have a function's name
    return result.benchmark if result.is_kernel and result.about.group != DRIVER else ""


def _driver_options(check: Check, shared: bool) -> list[str]:
    """Return the new run's --driver again. Of a stored run we have only the names, for the user to complete."""
    drivers = check.driver_names if shared else list(map(str, check.driver_paths)) or check.driver_names
    return [word for driver in drivers for word in ("--driver", driver)]


def _how_to_decide(check: Check, baseline: str, shared: bool) -> Document:
    """Return what may settle the undecided results."""
    undecided = check.having("inconclusive")
    if not undecided:
        return []
    steps: Document = []
    benchmarks = dict.fromkeys(v.checked.key.benchmark for v in undecided if not v.baseline_too_noisy)
    if benchmarks and check.traces:
        line = shell.typed(["gpu-harness", "check", baseline, *_driver_options(check, shared), "--budget", "600"])
        steps.append(
            Command("To settle the undecided results, trace for longer on an idle machine", f"{line} -- COMMAND")
        )
    elif benchmarks:
        only = [word for name in benchmarks for word in ("--benchmark", name)] if len(benchmarks) <= MOST_NAMED else []
        line = shell.typed(
            ["gpu-harness", "check", baseline, *_driver_options(check, shared), *only, "--budget", "300"]
        )
        steps.append(Command("To settle the undecided results, measure them again while the machine is idle", line))
    advice = "If this machine is always so noisy, allow for it with a larger --threshold (for kernels) or "
    advice += "--latency-threshold (for the rest), in percent."
    if any(verdict.baseline_too_noisy for verdict in undecided):
        advice = f"Where the baseline is too noisy, only a new one will help: take it with --rounds 15. {advice}"
    return [*steps, Paragraph(advice)]


def _next_steps(check: Check, shared: bool) -> Document:
    if not check.baseline or not check.candidate:
        return []
    old, new = run_names([check.baseline, check.candidate], shared)
    steps: Document = []
    for verdict in _slowest_first(check):
        if verdict.runs and verdict.before:
            paths = [run.path for run in verdict.runs]
            line = explain_command(paths, verdict.before, (), shared, "--backend", verdict.before.backend)
            steps.append(Command("To see the evidence for the largest slowdown", line))
            break
    for verdict in check.having("broken") + _slowest_first(check):
        name = _name_for_repro(verdict)
        if name:
            options = [*(["--baseline", old] if verdict.before else []), *_driver_options(check, shared)]
            line = shell.typed(["gpu-harness", "repro", new, name, *options])
            steps.append(Command("To write a small case that you can send to the vendor", line))
            break
    can_be_accepted = any(verdict.acceptable for verdict in check.having("broken", "regressed"))
    if can_be_accepted and not shared:
        advice = "To accept these changes, add --write-accept FILE to this check, and --accept FILE to later ones."
        steps.append(Paragraph(advice))
    steps += _how_to_decide(check, old, shared)
    names_stand_for_paths = check.driver_names and (shared or not check.driver_paths)
    if names_stand_for_paths and any(isinstance(step, Command) and "--driver" in step.line for step in steps):
        steps.append(Paragraph("A run stores only a driver's name, so put its path after --driver."))
    if check.exit_code == 2:
        steps.append(Command("To see the two runs side by side", shell.typed(["gpu-harness", "compare", old, new])))
    return steps
