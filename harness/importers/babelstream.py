"""BabelStream's output, as text or CSV, back to its first releases as GPU-STREAM."""

import csv
import math
import re

from harness.importers.rows import Row, Unreadable, parse_unit, positive
from harness.runs.figure import UNVERIFIED

NAMES = {
    "copy": "copy",
    "add": "vector_add",
    "triad": "triad",
    "mul": "mul",
    "dot": "dot",
    "nstream": "nstream",
}

_TEXT_HEADER = re.compile(r"^[ \t]*Function[ \t]+(\S+)[ \t]+Min \(sec\)", re.MULTILINE)
_CSV_HEADER = re.compile(r'function"? ?([,;\t])[ "]*num_times.{0,60}?max_(\w+_per_sec)', re.IGNORECASE)
_FACTS = [
    re.compile(pattern)
    for pattern in (
        r"Version: (?P<version>\d{1,3})\b",
        r"Implementation: (?P<implementation>.+)",
        r"Using (?P<backend>\S+) device:? (?P<device>.+)",
        r'(?P<backend>CUDA) Device \d+: "+(?P<device>[^"]+)"',
        r"(?:CUDA )?Driver: (?P<driver>.+)",
        r"Precision: (?P<precision>\w+)",
        r"(?:Number of elements:|Resizing array from \d+ to) (?P<elements>\d{1,15})$",
        r"Array size: (?P<array>[\d.]+) (?P<array_unit>\w+)",
        r"(?:FAILED validation of|Validation failed on) (?:(?P<wrong_sum>sum)|(?P<wrong_array>\w))",
    )
]


def recognises(text: str) -> bool:
    return bool(_TEXT_HEADER.search(text) or _CSV_HEADER.search(text))


def read(text: str, warnings: list[str]) -> list[Row]:
    """A file may hold several runs, each a list of facts and then a table."""
    rows: list[Row] = []
    facts: dict[str, str] = {}
    table: dict[str, str] = {}  # the facts of the table being read
    card, separator, factor = -1, "", 0.0
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()[:1000]
        if header := _TEXT_HEADER.match(line) or _CSV_HEADER.search(line):
            separator, name = ("", *header.groups())[-2:]
            unit, factor = parse_unit(name) or ("", 0)
            if unit != "GB/s":
                raise Unreadable(f"line {number}: {name!r} is not a unit of bandwidth")
            card, table, facts = card + 1, facts, {}
            continue
        cells = next(csv.reader([line], delimiter=separator), []) if separator else line.split()
        cells = [cell.strip() for cell in cells]
        if card < 0 or not cells or cells[0].lower() not in NAMES:
            for pattern in _FACTS:
                if found := pattern.match(line.strip('",;\t')):
                    facts |= {name: value for name, value in found.groupdict().items() if value}
            continue
        if len(cells) < (8 if separator else 5):
            raise Unreadable(f"line {number} of BabelStream's table is cut short")
        if separator:
            table |= {"elements": cells[2], "precision": "float" if cells[3] == "4" else "double"}
        rate = positive(cells[4 if separator else 1].replace(",", "."))
        if not rate or not re.fullmatch(r"\d{1,15}", table.get("elements", "0")):
            raise Unreadable(f"line {number} of BabelStream's table is damaged: {line[:80]!r}")
        row = _describe(table) | {"card": card, "benchmark": NAMES[cells[0].lower()]}
        if "wrong_array" in table or ("wrong_sum" in table and row["benchmark"] == "dot"):
            rows.append(row | {"status": "wrong", "reason": "BabelStream's validation failed"})
        else:
            rows.append(row | {"status": UNVERIFIED, "value": rate * factor})
    return rows


def _describe(facts: dict[str, str]) -> Row:
    # Some CUDA builds announce an "OpenCL device", so the implementation decides.
    backend = (facts.get("implementation") or facts.get("backend") or "unknown").lower()
    driver = facts.get("driver", "")
    if backend == "cuda" and re.fullmatch(r"\d{4,5}", driver):
        driver = f"{int(driver) // 1000}.{int(driver) % 1000 // 10}"
    row: Row = {"device": facts.get("device", ""), "backend": backend, "driver": driver, "size": _size(facts)}
    row |= {"metric": "bandwidth", "unit": "GB/s", "method": "BabelStream", "origin": "BabelStream"}
    return row | {"math": facts.get("precision", "")}


def _size(facts: dict[str, str]) -> int:
    if "elements" in facts:
        return int(facts["elements"])
    amount, unit = positive(facts.get("array", "")), parse_unit(facts.get("array_unit", ""))
    if not amount or not unit or amount > 1e6:
        return 0
    # Before 2.0, "MB" stood for 2^20 bytes in this line.
    step = 2**20 if int(facts.get("version", "2")) < 2 else unit[1] * 1e9
    step /= 4 if facts.get("precision") == "float" else 8
    # The line has one decimal: take the power of two that rounds to it, if there is one.
    power = 2 ** max(0, round(math.log2(amount * step)))
    return int(power) if abs(power / step - amount) <= 0.05 else round(amount * step)
