"""`report`: one page with charts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.errors import InputError


def report(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="Runs, folders of runs, CSVs, or clpeak's or BabelStream's output."),
    ] = None,
    out: Annotated[Path, Option(metavar="PAGE.html", help="The page to write.")] = Path("report.html"),
    reference: Annotated[bool, Option("--reference", help="Add published Fermi, Kepler and GCN figures.")] = False,
    images: Annotated[Path | None, Option(metavar="DIR", help="Also save each chart here, as PNG and SVG.")] = None,
) -> None:
    """Write one HTML page of findings and charts, which opens offline."""
    if not files and not reference:
        raise InputError("nothing to report: give a FILE, or --reference for the published figures")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} must end in .html")

    from harness.analysis.inputs import read_inputs
    from harness.report.console import tell, warn
    from harness.report.page.page import write_page

    inputs = read_inputs(files or [], reference)
    for warning in inputs.warnings:
        warn(warning)
    charts = write_page(inputs, out, images)
    saved = f", also saved in {images}" if images and charts else ""
    tell(f"Wrote {out} with {charts} chart{'' if charts == 1 else 's'}{saved}.")
