"""`compare`: cards, drivers and APIs side by side."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.errors import InputError


def compare(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="Runs, folders of runs, CSVs, or clpeak's or BabelStream's output."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="CARD", help="Its number, file, or words of its name. Default: the first.")
    ] = None,
    device: Annotated[str | None, Option(metavar="CARD", help="Show only the cards that match.")] = None,
    benchmark: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show every figure of this benchmark. May be repeated.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Show every figure, not only the main ones.")] = False,
    reference: Annotated[bool, Option("--reference", help="Add published Fermi, Kepler and GCN figures.")] = False,
    history: Annotated[bool, Option("--history", help="Show each card driver by driver.")] = False,
    csv: Annotated[Path | None, Option(metavar="OUT", help="Also write the wide table here.")] = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown, for a bug report.")] = False,
) -> None:
    """Set cards, drivers and APIs side by side."""
    if not files and not reference:
        raise InputError("nothing to compare: give a FILE, or --reference for the published figures")

    from harness.analysis import compare as analysis
    from harness.analysis.inputs import read_inputs
    from harness.analysis.subjects import subjects_of
    from harness.files import spare
    from harness.report.console import tell, warn
    from harness.report.csv import write_csv
    from harness.report.terminal import comparison as report

    if csv:
        spare(csv, files or [])
    inputs = read_inputs(files or [], reference, lean=True)
    for warning in inputs.warnings:
        warn(warning)
    comparison = analysis.compare(subjects_of(inputs), baseline, benchmark or (), device, history)
    if csv:
        write_csv(report.wide_table(comparison), csv)
    blocks = comparison.blocks if everything or benchmark else analysis.headline(comparison.blocks)
    if markdown:
        tell(report.markdown(comparison, blocks))
    else:
        report.print_comparison(comparison, blocks)
