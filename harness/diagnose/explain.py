"""`explain`: which of the chosen figures get what."""

from pathlib import Path

from harness.analysis.explain.choose import Pairs
from harness.analysis.explain.crossing import crossing
from harness.analysis.explain.evidence import disassemble
from harness.analysis.explain.explanation import gap_between, is_open
from harness.analysis.findings import failed
from harness.analysis.table import figures_of
from harness.errors import InputError
from harness.files import save
from harness.report import console
from harness.report.console import paragraph, say, tell
from harness.report.listings import listings
from harness.report.terminal.explanation import command, show_evidence, show_sentences, title
from harness.runs.store import Run


def explain_pairs(pairs: Pairs, crossover: Run | None, out: Path | None, everything: bool) -> int:
    """Print each gap, the largest first and with its evidence. Returns the exit code."""
    measured = figures_of(crossover) if crossover else []
    gaps = {}
    for a, b in pairs:
        if a.figure.ok and b.figure.ok:
            among = measured or [f for f in a.figures if f.card == a.card.index]
            gaps[gap_between(a, b, crossing(among, a.figure) if a.figure.backend != b.figure.backend else None)] = a, b
    ranked = sorted(gaps, key=lambda gap: (not is_open(gap), not gap.slow.figure.headline, gap.speed))
    whole = ranked if everything else ranked[:1]
    disassemble(one for gap in (ranked if out else whole) for one in gap.compared)
    files: dict[str, bytes] = {}
    for gap in ranked if out else ():
        for side, config in gap.compared:
            label = side.name.removeprefix("the ").removesuffix(" run")
            card = f"card {side.card.index} " if len(side.run.header.cards) > 1 and "card" not in label else ""
            files |= listings(side, config, f"{card}{side.figure.api} {label.removeprefix(side.figure.api)}")
    if out and not files:
        raise InputError("there is nothing for --out to write: these figures have no code in their runs")

    for gap in whole:
        show_sentences(gap, title(*gaps[gap]), brief=False)
        show_evidence(gap, *gaps[gap])
        say()
    rest = [gap for gap in ranked if gap not in whole]
    for gap in filter(is_open, rest):
        show_sentences(gap, title(*gaps[gap]), brief=True)
        say()
    if quiet := [title(*gaps[gap]) for gap in rest if not is_open(gap)]:
        paragraph(f"No sure gap: {'; '.join(quiet)}.")
    for a, b in pairs:
        for side in (side for side in (a, b) if not side.figure.ok):
            say(
                f"{title(a, b)}: {side.name} has no figure, as it was {side.figure.status}: {side.figure.reason}",
                "yellow",
            )
    if rest:
        say("For another's evidence, name it by its title, or give --all.", "dim")
    for name, content in files.items():
        assert out
        save(out / name, content)
    if files:
        tell(f"Wrote {len(files)} files to {out}")
    if crossover:
        tell(f"Wrote {crossover.path}")
    else:
        unsplit = (g for g in ranked if is_open(g) and not g.crossing and g.slow.card is g.fast.card)
        for side in [gap.slow for gap in unsplit if gap.slow.figure.is_kernel and gap.slow.figure.view == "rates"][:1]:
            line = command([side.run.path], side.figure, side.figures, "--measure", room=console.out.width - 16)
            say(f"To split a gap: {line}")
    return int(bool(crossover and failed(crossover)))
