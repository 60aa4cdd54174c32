"""clpeak's output: the text of 1.x and 2.x, and the CSV, JSON and XML of 2.x."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

import msgspec

from harness.importers.cells import find_header, read_sheet
from harness.importers.rows import Row, Unreadable, parse_unit, positive, slug
from harness.runs.figure import UNVERIFIED
from harness.runs.records import METRICS

HEADINGS = ("backend", "device", "test", "metric", "unit", "value")

# Tests that run one kernel at several vector widths, by the start of their name. The best width counts.
_BY_WIDTH = {
    "global_memory_bandwidth": "reduction",
    "local_memory_bandwidth": "local_memory",
    "image_memory_bandwidth": "clpeak_image_memory",
    "single_precision_compute": "fp32",
    "double_precision_compute": "fp64",
    "half_precision_compute": "fp16",
    "mixed_precision_compute": "clpeak_mixed_precision",
    "integer_compute_fast": "clpeak_int24",
    "integer_(compute_)?char": "clpeak_int8",
    "integer_(compute_)?short": "clpeak_int16",
    "integer_compute_int8_dp|int8_dot_product": "clpeak_int8_dot",
    "integer_compute": "int32",
}
_WIDTH = re.compile(r"((float|double|half|int|char|short|mp|int8_dp)(2|4|8|16)?(_[sm]t)?)?")
_BY_METRIC = {
    "enqueuewritebuffer": ("transfer", "pageable", "to_device"),
    "enqueuereadbuffer": ("transfer", "pageable", "to_host"),
    "h2d_pinned": ("transfer", "pinned", "to_device"),
    "d2h_pinned": ("transfer", "pinned", "to_host"),
    "dispatch": ("latency", "", "queued_to_start"),
    "roundtrip": ("latency", "", "round_trip"),
}
_OLD_METRICS = {
    "enqueuewritebuffer_non_blocking": "enqueuewritebuffer_nonblocking",
    "enqueuereadbuffer_non_blocking": "enqueuereadbuffer_nonblocking",
    "enqueuemapbuffer_for_read": "enqueuemapbuffer",
    "enqueueunmap_after_write": "enqueueunmap",
}
_TITLE = re.compile(r"([^:]+) \((G[A-Z/]+|T[A-Z]*OPS|[UN]S)\)", re.IGNORECASE)
_DEVICE = re.compile(r"Device(?: \d+)? ?: *(.+)")
_TEXT = re.compile(r"\((GBPS|[GT]FLOPS|GIOPS|[GT]OPS|US)\)[ \t]*$|Kernel launch latency", re.MULTILINE)


class Entry(msgspec.Struct, kw_only=True):
    """One number, as every format has it."""

    backend: str
    device: str
    driver: str = ""
    test: str
    display: str = ""
    metric: str
    unit: str
    value: float | None = None
    status: str = ""
    reason: str = ""
    card: int = 0


class _Document(msgspec.Struct):
    entries: list[Entry]


def recognises(text: str) -> bool:
    start = text.lstrip()[:2000]
    if start.startswith(("<", "{")) and re.search('<clpeak|"clpeak_version"|"format_version"', start):
        return True
    return not find_header(text, HEADINGS)[2] or bool(_TEXT.search(text) and _DEVICE.search(text))


def read(text: str, warnings: list[str]) -> list[Row]:
    try:
        if text.lstrip().startswith("<"):
            entries = list(_xml(text.lstrip()))
        elif text.lstrip().startswith("{"):
            entries = _numbered(msgspec.json.decode(text, type=_Document).entries)
        elif not find_header(text, HEADINGS)[2]:
            entries = _numbered(list(_csv(text)))
        else:
            entries = list(_text(text))
    except (ElementTree.ParseError, msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(f"clpeak's output is damaged: {error}") from None

    best: dict[tuple[object, ...], Row] = {}
    for row in map(_row, entries):
        key = tuple(row[name] for name in ("card", "device", "backend", "driver", "benchmark", "variant"))
        key += (row["metric"], row["unit"])
        if key not in best or row.get("value", 0) > best[key].get("value", 0):
            best[key] = row
    # Of clpeak's own tests, most are skipped on any one card.
    return [row for row in best.values() if "value" in row or not row["benchmark"].startswith("clpeak_")]


def _row(entry: Entry) -> Row:
    test, metric = slug(entry.display or entry.test), slug(entry.metric)
    metric = _OLD_METRICS.get(metric, metric)
    unit, factor = parse_unit(entry.unit) or (entry.unit.lower(), 1)
    if entry.unit.lower() == "ns":
        unit, factor = "ns", 1
    known = next((name for start, name in _BY_WIDTH.items() if re.match(start, test)), None)
    names = (f"clpeak_{test}", metric, METRICS.get(unit, "throughput"))
    row: Row = {"backend": entry.backend.strip().lower(), "device": entry.device.strip(), "card": entry.card}
    if known and _WIDTH.fullmatch(metric):
        names, row["config"] = (known, "", names[2]), entry.metric
    elif test in ("transfer_bandwidth", "kernel_launch_latency"):
        names = _BY_METRIC.get(metric, names)
    row |= dict(zip(("benchmark", "variant", "metric"), names, strict=True))
    row |= {"driver": entry.driver, "unit": unit, "method": "clpeak", "origin": "clpeak"}
    if entry.status in ("", "ok") and (value := positive(str(entry.value))):
        return row | {"status": UNVERIFIED, "value": value * factor}
    status = "skipped" if entry.status in ("unsupported", "skipped") else "error"
    return row | {"status": status, "reason": entry.reason or "clpeak gave no usable figure", "config": ""}


def _numbered(entries: list[Entry]) -> list[Entry]:
    """A flat list tells cards of one model apart only by repeating their entries."""
    seen: Counter[tuple[str, ...]] = Counter()
    for e in entries:
        key = (e.backend, e.device, e.driver, e.test, e.metric, e.unit)
        e.card = seen[key]
        seen[key] += 1
    return entries


def _csv(text: str) -> Iterator[Entry]:
    sheet = read_sheet(text, HEADINGS, ["value"])
    for line, cells in sheet.rows.items():
        if not (cells["device"] and cells["test"]):
            raise Unreadable(f"line {line} has no device or no test")
        fields = {name: cells[name] for name in Entry.__struct_fields__ if name in cells and name != "card"}
        value = sheet.number(line, "value") if re.search(r"\d", cells["value"]) else None
        yield msgspec.convert(fields | {"value": value}, Entry)


def _xml(text: str) -> Iterator[Entry]:
    for card, run in enumerate(ElementTree.fromstring(text).iterfind("run")):
        for test in run.iter("test"):
            for metric in test.iterfind("metric"):
                fields = run.attrib | test.attrib | metric.attrib
                names = {"test": test.get("name"), "metric": metric.get("name")}
                yield msgspec.convert(fields | names | {"value": positive(metric.text or ""), "card": card}, Entry)


def _text(text: str) -> Iterator[Entry]:
    backend, device, driver, card = "OpenCL", "", "", 0
    test, unit, depth = "", "", 0
    for raw in text.replace("\0", "").expandtabs().split("\n"):
        line = " ".join(raw.split())
        indent = len(raw) - len(raw.lstrip())
        name, _, rest = (part.strip() for part in line.partition(":"))
        where = {"backend": backend, "device": device, "driver": driver, "card": card}
        if name == "Backend":
            backend, device = rest, ""
        elif found := _DEVICE.fullmatch(line):
            device, driver, test, card = found[1], "", "", card + 1
        elif name == "Driver version":
            driver = re.sub(r" \((Linux|Win|Mac|Android|FreeBSD|unknown)[^()]*\)$", "", rest)
        elif not device or not line:
            continue
        elif found := _TITLE.fullmatch(line):
            test, unit, depth = found[1], found[2], indent
        elif name == "Kernel launch latency":
            yield _entry(where, name, "us", "dispatch", rest.partition(" us")[0])
            test = ""
        elif found := re.fullmatch(r"No (half|double) precision support! Skipped", line):
            yield _entry(where, f"{found[1]} precision compute", "gflops", "", f"[unsupported] {line}")
        elif test and line.startswith("[unsupported]"):
            yield _entry(where, test, unit, "", line)
        # A log that was pasted may have lost its indentation. Elsewhere, that tells figures from noise.
        elif test and rest and (indent > depth or (depth == 0 and positive(rest))):
            yield _entry(where, test, unit, name, rest)


def _entry(where: Row, test: str, unit: str, metric: str, text: str) -> Entry:
    value = positive(text.replace(",", "."))
    tag = re.fullmatch(r"\[(\w+)\] *(.*)", text)
    status, reason = (tag[1], tag[2]) if tag else ("", "" if value else f"clpeak printed {text[:80]!r}")
    return Entry(**where, test=test, unit=unit, metric=metric, value=value, status=status, reason=reason)
