"""A fleet's summary, for the terminal."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from harness.analysis.fleet import Host, exit_code, readings_of
from harness.analysis.fleet_outliers import FEWEST, PEERS, outliers, testable
from harness.report.console import err, new_table, number, out, plain, say
from harness.report.terminal.verdicts import CONCLUSIONS, STYLES, change
from harness.runs.records import NAMES

MOST_FIGURES = 6  # for each model and driver


def show_arrival(host: Host, done: int, total: int) -> None:
    err.print(plain(f"[{done}/{total}] {host.name}: {host.status}"), soft_wrap=True)


def _show_models(readings: pd.DataFrame) -> None:
    table = new_table("card model and driver", "figure", ">cards", ">median", ">lowest", ">highest")
    found = readings.groupby([*PEERS, "figure", "unit"], sort=False).value.agg(["size", "median", "min", "max"])
    hidden = False
    for (model, api, driver), figures in found.reset_index().groupby(PEERS[:3]):
        rows, hidden = figures.head(MOST_FIGURES), hidden or len(figures) > MOST_FIGURES
        columns = [rows.figure + ", " + rows.unit, rows["size"].map(str)]
        columns += [rows[name].map(number) for name in ("median", "min", "max")]
        table.add_row(plain(f"{model}\n{api} {driver}"), *(plain("\n".join(c)) for c in columns), end_section=True)
    for column in table.columns[1:]:
        column.no_wrap = True
    out.print(table)
    say("`gpu-harness compare` on the folder has the other figures.\n" if hidden else "")


def _show_outliers(readings: pd.DataFrame) -> None:
    tested = testable(readings)
    found = outliers(tested)
    if tested.empty:
        say(f"Outliers were not looked for: that takes {FEWEST} identical cards on one driver, and no --quick.")
    elif found.empty:
        say(f"No outliers among {tested.groupby(['host', 'card']).ngroups} cards that have identical peers.")
    for (host, card), rows in found.groupby(["host", "card"]):
        sure = rows[rows.doubt == ""]
        rows = sure if len(sure) else rows
        row = min(rows.itertuples(), key=lambda row: row.ratio)
        line = f"{host} card {card}, {row.model}: {row.api} {row.figure} is {row.ratio - 1:+.1%} in speed"
        line += f" against the median of {row.cards} cards"
        line += f", and {len(rows) - 1} more figures stand out" if len(rows) > 1 else ""
        line = "; ".join(filter(None, [line, row.flags, row.doubt]))
        say(f"{'unconfirmed' if row.doubt else 'outlier'}: {line}", "yellow" if row.doubt else "bold red")


def _show_gate(host: Host) -> None:
    if host.gate is None and host.status == "ok":
        say(f"{host.name}: incomparable, as it has no run in the baseline", "yellow")
    elif host.gate:
        say(f"{host.name}: {_counted(host.tally) or 'no figure takes a verdict'}", "bold")
    for j in host.verdicts:
        what = f"card {j.card.index} {NAMES[j.before.row.backend]} {j.name}"
        facts = "; ".join(filter(None, [change(j), j.reason, j.retuned]))
        say(f"  {j.verdict}: {what}: {facts}", STYLES.get(j.verdict, ""))


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def show_fleet(hosts: Sequence[Host], gated: bool) -> None:
    if len(readings := readings_of(hosts)):
        _show_models(readings)
        _show_outliers(readings)
        say()
    if troubled := [host for host in hosts if host.status != "ok"]:
        table = new_table("host", "status", "reason")
        for host in troubled:
            table.add_row(plain(host.name), plain(host.status, "bold red"), plain(host.reason[:500]))
        out.print(table)
        say()
    if gated:
        for host in hosts:
            _show_gate(host)
        code, tally = exit_code(hosts, gated), sum((host.tally for host in hosts), Counter[str]())
        conclusion = "Not every host could be compared." if code == 2 else CONCLUSIONS[code]
        say(f"{conclusion} {_counted(tally) or 'No figure takes a verdict'}.", "bold")
    say(f"Hosts: {_counted(Counter(host.status for host in hosts))}.", "bold")
    if any(host.status not in ("ok", "failed") for host in hosts):
        say("The same command with --resume measures only the hosts that are missing.")
