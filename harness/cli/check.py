"""`check` and `repro`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options as o


def check(
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="A run from before the change.")],
    candidate: Annotated[
        Path | None, typer.Argument(metavar="[CANDIDATE]", help="A run from after it. Default: measure now.")
    ] = None,
    threshold: o.Threshold = None,
    latency_threshold: o.LatencyThreshold = None,
    junit: Annotated[Path | None, typer.Option(metavar="OUT.xml", help="Also write JUnit XML.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also list the figures that are the same.")] = False,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="For more rounds of inconclusive figures.")
    ] = 60,
    device: Annotated[str | None, typer.Option(metavar="D", help="Default: the baseline's own cards.")] = None,
    kernels: o.Kernels = None,
    out: o.Out = o.RESULTS,
) -> None:
    """Did a driver update break or slow anything?"""
    from harness.analysis.gate import Thresholds, judge
    from harness.cli.progress import progress_bar
    from harness.files import prepare_folder, save, spare
    from harness.report.terminal import verdicts
    from harness.runner.plan import rounds
    from harness.runner.replay import check_now
    from harness.runs.store import read_run

    before, thresholds = read_run(baseline), Thresholds(threshold, latency_threshold)
    if junit:
        spare(junit, filter(None, [baseline, candidate]))
        prepare_folder(junit.parent)
    if candidate:
        result = judge(before, read_run(candidate), thresholds)
    else:
        if rounds(before.header.options) == 1:
            typer.echo(
                "warning: the baseline has one round, so only wrong results can be found, not slower ones", err=True
            )
        with progress_bar() as progress:
            result, stored = check_now(before, thresholds, budget, out, progress, device, kernels or ())
        typer.echo(f"Wrote {stored.path}\n")
    verdicts.show_check(result, everything)
    if junit:
        save(junit, verdicts.junit(result))
    raise typer.Exit(result.exit_code)


def repro(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run that shows the problem.")],
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK")],
    baseline: Annotated[Path | None, typer.Option(metavar="RUN", help="A run with the figures to expect.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: repro-BENCHMARK.")] = None,
    kernels: o.Kernels = None,
) -> None:
    """Write a folder that lets a vendor reproduce a figure."""
    from harness.diagnose.repro import write_repro
    from harness.runs.store import read_run

    folder = write_repro(read_run(run), benchmark, read_run(baseline) if baseline else None, out, kernels or ())
    typer.echo(f"Wrote {folder}. Try it with: python {folder / 'repro.py'}")
