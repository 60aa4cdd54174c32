"""A soak test in the terminal."""

from harness.report.console import new_table, out, say
from harness.runs.records import NAMES
from harness.runs.store import Run
from harness.sizes import number


def show_soak(run: Run) -> None:
    from harness.analysis.soak import timeline, verdict  # with pandas

    spells = timeline(run)
    table = new_table("soak", ">exact", ">within rounding", ">wrong", ">GB/s", ">GFLOP/s")
    for api, own in spells.groupby("backend", sort=False):
        counts = (f"{own[grade].sum():,}" for grade in ("exact", "rounded", "wrong"))
        table.add_row(NAMES[api], *counts, number(own.gbps.median()), number(own.gflops.median()))
    say()
    out.print(table)
    say()
    readings = {"temperature_c": "{} to {} C", "clock_mhz": "{} to {} MHz", "watts": "{} to {} W"}
    known = {name: values for name in readings if len(values := spells[name].dropna())}
    if facts := [readings[name].format(round(values.min()), round(values.max())) for name, values in known.items()]:
        if spells.busy_percent.notna().any():
            facts.append(f"{spells.busy_percent.mean():.0f}% busy")
        say(", ".join(facts) + ".")
    answer, *more = verdict(spells)
    say(f"{answer}.", "bold")
    for line in more:
        say(f"{line}.")
