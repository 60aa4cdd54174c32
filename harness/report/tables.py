"""A device's results as tables, with a column for each API."""

from collections.abc import Iterable, Sequence

from harness.analysis.summary.api_rows import Agreement, ApiRow
from harness.analysis.summary.breakeven import calling_modes, fastest_on_cpu
from harness.analysis.summary.device import DeviceSummary, Topic
from harness.grouping import grouped
from harness.model.apis import api_name, in_column_order
from harness.model.device import Link
from harness.model.launch import PARAMETERS
from harness.model.metrics import APPS, DRIVER, DRIVER_JIT, METRICS, Role
from harness.model.result import Result
from harness.model.units import AMOUNTS
from harness.output.cells import FLAGGED, UNBOUNDED, format_interval, is_starred, percent, value_cell
from harness.output.document import Cell, Column, Document, Style, Table, section
from harness.report.break_evens import benchmark_title, break_even_table, shape_name, transforms_note, with_threads
from harness.report.findings import FEWEST_FOR_A_TAIL
from harness.sizes import number
from harness.words import capitalised, counted, listing, times

MOST_MAIN_ROWS = 40
GROUP_TITLES = {
    "": "Throughput",
    APPS: "Application kernels",
    DRIVER: "Driver overheads",
    "int64": "64-bit integers",
    "misaligned": "Misaligned addresses",
}
DRIVER_JIT_NOTE = f'"{DRIVER_JIT}" is the same kernel, compiled from PTX by the driver instead of NVRTC.'
FASTER_NOTES: dict[Agreement, str] = {
    "same": 'Under "faster", "neither" means that there is no significant difference.',
    "noisy": '"unclear" means that it is too noisy to tell.',
    "rough": "A ratio with ? is from a single round, and may be noise.",
}


def main_tables(device: DeviceSummary) -> Document:
    """Return the tables that most people come for: throughput, latency and the FFT."""
    rows = _main_rows(device)
    rates = rate_table(device, rows)
    left_out = sum(not row.skipped for row in device.rows_on(Topic.THROUGHPUT)) - len(rows)
    if left_out:
        rates.notes.append(f"This leaves out {counted(left_out, 'result')}, mostly of smaller sizes.")
    document = section("Throughput", [rates])
    document += section("Latency", [_main_latency_table(device)])
    document += section("Concurrency", [rate_table(device, device.rows_on(Topic.CONCURRENCY))])
    for break_evens in device.break_evens:
        document += section(
            f"{benchmark_title(break_evens[0].benchmark)} against the CPU", [break_even_table(break_evens)]
        )
    return _with_notes_once(document)


def all_tables(device: DeviceSummary) -> Document:
    """Return tables that hold every timing of the device."""
    rates = [row for row in device.rows if row.first.about.view == "rates" or _is_our_device_time(row.first)]
    by_group = grouped(rates, lambda row: row.first.about.group)
    of_driver = by_group.pop(DRIVER, [])
    document: Document = []
    for group, rows in by_group.items():
        document += section(GROUP_TITLES.get(group, capitalised(group)), [rate_table(device, _libraries_after(rows))])
    delays = [row for row in device.rows if row.first.about.view in ("delays", "stamps") and not row.skipped]
    document += section("Latency", [_whole_latency_table(delays)])
    rivalling = [result for result in device.results if result.about.view == "against_cpu"]
    for benchmark, results in grouped(rivalling, lambda result: result.benchmark).items():
        document += section(f"{benchmark_title(benchmark)}, each implementation", [_implementation_table(results)])
    document += _driver_tables(device, of_driver)
    document += section("Tuned configurations", [_configuration_table(device, rates)])
    return _with_notes_once(document)


def _with_notes_once(document: Document) -> Document:
    """Keep each note only under the first table that has it."""
    seen = set()
    for block in document:
        if isinstance(block, Table):
            block.notes = [note for note in dict.fromkeys(block.notes) if note and note not in seen]
            seen.update(block.notes)
    return document


def _without_methods(rows: Sequence[ApiRow]) -> list[ApiRow]:
    """Merge the rows of a quantity that each API measures by its own method. They share a line, but have no ratio."""
    by_quantity = grouped(_results(rows), lambda result: result.quantity)
    return [ApiRow({result.backend: result for result in results}) for results in by_quantity.values()]


def _apis(rows: Iterable[ApiRow]) -> list[str]:
    return in_column_order(api for row in rows for api in row.results)


def _results(rows: Iterable[ApiRow]) -> list[Result]:
    return [result for row in rows for result in row.results.values()]


def _faster_cell(row: ApiRow) -> Cell:
    largest = row.largest_difference
    if largest:
        return Cell(f"{largest.faster.api} {times(largest.factor)}", style=Style.STRONG)
    if row.agreement == "rough":
        return Cell(f"{row.pairs[0].faster.api} {times(row.pairs[0].factor)}?", style=Style.FAINT)
    if row.agreement == "noisy":
        return Cell("unclear", style=Style.FAINT)
    return Cell("neither" if row.agreement == "same" else "")


def _reading_notes(rows: Sequence[ApiRow]) -> list[str]:
    """Return the notes that say how to read the values of these rows."""
    results, notes = _results(rows), []
    if any(result.at_floor for result in results):
        notes.append("< marks the least that can be measured, and the true value may be 0.")
    if any(result.stats.rounds > 1 and not result.at_floor for result in results):
        notes.append("± gives the 95% confidence interval, and [low-high] gives a wide one.")
    if any(format_interval(result.stats) == UNBOUNDED for result in results):
        notes.append(f"{UNBOUNDED} is an interval too wide to give.")
    agreements = {row.agreement for row in rows}
    notes += [note for agreement, note in FASTER_NOTES.items() if agreement in agreements]
    if "different" in agreements and len(_apis(rows)) > 2:
        notes.append("A ratio is the largest real difference between any two APIs.")
    if any(map(is_starred, results)):
        notes.append(f"{FLAGGED} marks a result that has a caveat under Notes.")
    return notes + [result.metric.meaning for result in results if result.metric.role is not Role.DEVICE_TIME]


# Throughput.


def _is_our_device_time(result: Result) -> bool:
    return result.metric.role is Role.DEVICE_TIME and not result.library


def _main_rows(device: DeviceSummary) -> list[ApiRow]:
    """Return each kernel at its largest size and our FFT at one shape, and any other row that differs or failed."""
    rows = [row for row in device.rows_on(Topic.THROUGHPUT) if not row.skipped]
    kernels = [row for row in rows if not _is_our_device_time(row.first)]
    shapes = [row for row in rows if _is_our_device_time(row.first)]
    families = list(grouped(kernels, lambda row: row.first.quantity).values())
    families += list(grouped(shapes, lambda row: row.first.about.curve).values())[:1]
    largest = {max(family, key=lambda row: row.first.size) for family in families}
    chosen = [row for row in kernels + shapes if row in largest or row.largest_difference or row.failed]

    def importance(row: ApiRow) -> tuple[bool, float, bool]:
        return row.failed, row.largest_difference.factor if row.largest_difference else 1, row.first.about.headline

    kept = set(sorted(chosen, key=importance, reverse=True)[:MOST_MAIN_ROWS])
    return [row for row in chosen if row in kept]


def _libraries_after(rows: Sequence[ApiRow]) -> list[ApiRow]:
    """Put each library's row under that of the kernel whose job it does."""
    cases = grouped(rows, lambda row: (row.first.benchmark, row.first.variant, row.first.size))
    return [row for case in cases.values() for row in sorted(case, key=lambda row: row.first.library)]


def _row_name(result: Result, device: DeviceSummary) -> str:
    if result.library:
        return f"  by {result.library}"
    if result.about.group == DRIVER:
        return result.variant
    return result.with_size(result.label, device.timings)


def _peak_cell(row: ApiRow) -> str:
    return percent(max((result.peak_share for result in row.results.values() if result.peak_share > 0), default=0))


def rate_table(device: DeviceSummary, rows: Sequence[ApiRow]) -> Table:
    apis = _apis(rows)
    values = [Column(api_name(api), numeric=True) for api in apis]
    table = Table([Column("benchmark"), Column("unit"), *values, Column("faster"), Column("peak", numeric=True)])
    for row in rows:
        cells = [value_cell(row.results.get(api)) for api in apis]
        table.add(_row_name(row.first, device), row.first.unit, *cells, _faster_cell(row), _peak_cell(row))

    results = _results(rows)
    if any(result.size and result.is_kernel for result in results):
        table.notes.append("A name ends in its size, usually in elements; 1K is 1,024 and 1M is 1,024K.")
    if any(result.unit.startswith("G") and result.unit not in AMOUNTS for result in results):
        table.notes.append("G in a unit is a billion.")
    if any(result.less_is_better for result in results) and not all(result.less_is_better for result in results):
        table.notes.append("A row in us or ns is a time, so less is better.")
    if any(result.library == DRIVER_JIT for result in results):
        table.notes.append(DRIVER_JIT_NOTE)
    for benchmark in dict.fromkeys(result.benchmark for result in results if _is_our_device_time(result)):
        table.notes.append(f"Here {benchmark} is our own kernels, without the host's part of a call.")
    table.notes += _reading_notes(rows)
    if any(map(_peak_cell, rows)):
        table.notes.append('"peak" is the best value as a share of what the hardware can do in theory.')
    for result in results:
        if result.telemetry.pcie_width:
            link = Link(generation=result.telemetry.pcie_generation, width=result.telemetry.pcie_width)
            table.notes.append(f"For a copy that is the card's link under load, {link} with {number(link.gbps)} GB/s.")
    return table


def _configuration_table(device: DeviceSummary, rows: Sequence[ApiRow]) -> Table:
    tuned = [row for row in rows if any(result.setup.config for result in row.results.values())]
    apis = _apis(tuned)
    table = Table([Column("benchmark"), *(Column(api_name(api)) for api in apis)])
    for row in tuned:
        configs = {api: result.setup.config_text for api, result in row.results.items()}
        table.add(_row_name(row.first, device), *(configs.get(api, "") for api in apis))
    built_in = [result for result in _results(tuned) if not result.setup.launch]  # a user's may mean something else
    used = {name for result in built_in for name in result.setup.config}
    meanings = [f"{name} is {meaning}" for name, meaning in PARAMETERS.items() if name in used]
    if meanings:
        table.notes.append(f"{listing(meanings)}.")
    return table


# The driver.


def _driver_tables(device: DeviceSummary, rows: Sequence[ApiRow]) -> Document:
    by_role = grouped(rows, lambda row: row.first.metric.role)
    copies = by_role.pop(Role.COPY_TIME, [])
    leaks = by_role.pop(Role.LEAK, [])
    capacity = by_role.pop(Role.CAPACITY, [])
    overheads = [row for row in rows if row.first.metric.role in by_role]
    return [
        *section(GROUP_TITLES[DRIVER], [rate_table(device, _without_methods(overheads))]),
        *section("Copies by size", [copies_table(_results(copies))]),
        *section("Capacity", [rate_table(device, capacity)]),
        *section("Leaks", [rate_table(device, _without_methods(leaks))]),
    ]


def copies_table(results: Sequence[Result]) -> Table:
    """Return a column for each size, and a row for each direction, kind of host memory and API."""
    sizes = {result.size: result.size_text for result in sorted(results, key=lambda result: result.size)}
    apis = in_column_order(result.backend for result in results)
    table = Table([Column("microseconds"), *(Column(text, numeric=True) for text in sizes.values())])
    for api in apis:
        if len(apis) > 1:
            table.add(Cell(f"{api_name(api)}:", style=Style.STRONG))
        of_api = [result for result in results if result.backend == api]
        for curve, members in grouped(of_api, lambda result: result.about.curve).items():
            by_size = {result.size: result for result in members}
            table.add(curve, *(value_cell(by_size.get(size), with_interval=False) for size in sizes))
    table.notes = [
        "Each value is the time of one blocking copy, and the CSV has its interval.",
        "Pageable host memory is the program's own, pinned memory comes from the driver, and registered memory is the "
        "program's own after it was made known to the driver.",
    ]
    return table


# Latency.


def _tail(result: Result | None, value: float) -> str:
    return number(value) if result and result.stats.samples >= FEWEST_FOR_A_TAIL else ""


def _main_latency_table(device: DeviceSummary) -> Table:
    """Return submit to start with its tail, and then the other delays of a warm launch."""
    rows = [row for row in device.rows_on(Topic.LATENCY) if row.first.metric.role is not Role.SUBMIT_TO_START]
    start = ApiRow({result.backend: result for result in device.submit_to_start})
    if start.results:
        rows.insert(0, start)
    apis = _apis(rows)
    table = Table([Column("microseconds"), *(Column(api_name(api), numeric=True) for api in apis), Column("faster")])
    for row in rows:
        table.add(row.first.label, *(value_cell(row.results.get(api)) for api in apis), _faster_cell(row))
        if row is start:
            tails = {api: _tail(result, result.stats.p99) for api, result in row.results.items()}
            if any(tails.values()):
                table.add("  99th percentile", *(tails.get(api, "") for api in apis))
    table.notes = _reading_notes(rows)
    return table


def _whole_latency_table(rows: Sequence[ApiRow]) -> Table:
    apis = _apis(rows)
    columns = [Column("microseconds")]
    for api in apis:
        columns += [Column(heading, numeric=True) for heading in (api_name(api), "p99", "max")]
    table = Table([*columns, Column("faster")])
    for variant, members in grouped(rows, lambda row: row.first.variant).items():
        if variant:
            table.add(Cell(f"{variant}:", style=Style.STRONG))
        for row in _without_methods(members):
            cells: list[Cell | str] = []
            for result in map(row.results.get, apis):
                stats = result.stats if result else row.first.stats
                cells += [value_cell(result), _tail(result, stats.p99), _tail(result, stats.max)]
            table.add(row.first.metric.label, *cells, _faster_cell(row))
    table.notes = ["p99 is the 99th percentile of all launches, and max the longest.", *_reading_notes(rows)]
    errors = [result.stats.bound_us for result in _results(rows) if result.stats.bound_us > 0]
    if errors:
        table.notes.append(
            f"The GPU's clock, which times the start, is tied to the host's within {max(errors):.1f} us."
        )
    return table


# Against the CPU.


def _implementation(results: Sequence[Result], among: Sequence[Result]) -> str:
    first = results[0]
    if first.backend == "cpu":
        return with_threads(results)
    if not first.library:
        return f"our {first.api} kernels"
    on_other_api = any(other.library == first.library and other.backend != first.backend for other in among)
    return f"{first.library} on {first.api}" if on_other_api else first.library


def _implementation_table(results: Sequence[Result]) -> Table:
    """Return each implementation's times, and how many times as fast as the CPU's best library its call is."""
    metrics = [metric for metric in METRICS.values() if metric.role in (Role.PLAN, Role.DEVICE_TIME)] + calling_modes()
    columns = [Column(metric.label, numeric=True) for metric in metrics]
    table = Table([Column("microseconds"), *columns, Column("speed-up", numeric=True), Column("error", numeric=True)])
    cpu = fastest_on_cpu(results)
    for size, at_size in grouped(results, lambda result: (result.size, result.variant)).items():
        table.add(Cell(f"{shape_name(at_size[0])}:", style=Style.STRONG))
        for members in grouped(at_size, lambda result: (result.backend, result.library)).values():
            by_metric = {result.metric: result for result in members}
            calls = [r for r in members if r.metric.role is Role.CALL and r.ok and r.backend != "cpu"]
            speed_up = times(cpu[size].value / calls[0].value) if calls and size in cpu else ""
            errors = [result.error for result in members if result.error > 0]
            cells = [value_cell(by_metric.get(metric), with_interval=False) for metric in metrics]
            table.add(_implementation(members, at_size), *cells, speed_up, f"{max(errors):.0e}" if errors else "")

    present = {result.metric for result in results}
    table.notes = [metric.meaning for metric in metrics if metric in present]
    if any(result.backend == "cpu" for result in results):
        table.notes.append('The CPU\'s libraries need no copies, so their time stands under "data on the device".')
    if cpu:
        table.notes.append(
            "The speed-up is how many times as fast as the CPU's best library a call is, without copies."
        )
    table.notes += transforms_note(results)
    if any(result.error > 0 for result in results):
        table.notes.append("The error is relative to a reference in double precision.")
    return table
