"""The files that clpeak saves: the XML of 1.x, and the CSV, JSON and XML of 2.x."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

import msgspec

from harness.importers.cells import find_header, read_sheet
from harness.importers.rows import Unreadable, positive

HEADINGS = ("backend", "device", "test", "metric", "unit", "value")
_START = re.compile(r'<clpeak[\s>]|\{\s*"(format|clpeak)_version"|\A\{(?=.*"format_version")', re.DOTALL)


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


def printed_number(text: str) -> float | None:
    """clpeak prints two decimals and saves four, and some releases do so by the user's locale."""
    local = re.fullmatch(r"(\d+|\d{1,3}([.,' ])(?:\d{2,3}\2)*\d{3})[.,](\d\d|\d{4})", text.strip())
    return positive(re.sub(r"\D", "", local[1]) + "." + local[3] if local else text)


def recognises(text: str) -> bool:
    return bool(_START.search(text)) or not find_header(text, HEADINGS)[2]


def entries(text: str, warnings: list[str]) -> Iterator[list[Entry]]:
    """Those of each document in the text."""
    if not find_header(text, HEADINGS)[2]:
        yield _numbered(list(_csv(text, warnings)))
    elif re.search(r"^\W?format_version\W{1,3}backend", text, re.MULTILINE):
        warnings.append("clpeak's CSV was left out: save it as a file of its own")
    end = 0
    try:
        while start := _START.search(text, end):
            if start[0].startswith("{"):
                document, end = json.JSONDecoder().raw_decode(text, start.start())
                yield _numbered(msgspec.convert(document, _Document).entries)
            else:
                closed = text.find("</clpeak>", start.start())
                end = len(text) if closed < 0 else closed + len("</clpeak>")
                root = ElementTree.fromstring(text[start.start() : end])
                yield [*_xml_1(root), *_xml_2(root)]
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise Unreadable(f"clpeak's output is damaged: {error}") from None


def _numbered(entries: list[Entry]) -> list[Entry]:
    """A flat list tells cards of one model apart only by repeating their entries."""
    seen: Counter[tuple[str, ...]] = Counter()
    for e in entries:
        key = (e.backend, e.device, e.driver, e.test, e.metric, e.unit)
        e.card = seen[key]
        seen[key] += 1
    return entries


def _csv(text: str, warnings: list[str]) -> Iterator[Entry]:
    sheet = read_sheet(text, HEADINGS, ["value"], warnings)
    for line, cells in sheet.rows.items():
        if not (cells["device"] and cells["test"]):
            raise Unreadable(f"line {line} has no device or no test")
        if "reason" in sheet.headings and "reason" not in cells:
            raise Unreadable(f"line {line} is cut short")
        fields = {name: cells[name] for name in Entry.__struct_fields__ if name in cells and name != "card"}
        value = sheet.number(line, "value") if re.search(r"\d", cells["value"]) else None
        yield msgspec.convert(fields | {"value": value}, Entry)


def _xml_1(root: ElementTree.Element) -> Iterator[Entry]:
    """A test that fails is never closed, and what follows lands inside it. So this goes by order, not by depth."""
    device, driver, card = "", "", -1
    for element in root.iter():
        if element.tag == "device":
            device, driver, card = element.get("name", ""), element.get("driver_version", ""), card + 1
        elif card >= 0 and (unit := element.get("unit")):
            # Until 1.1.2, the integer tests were saved as "gflops".
            unit = "giops" if element.tag.startswith("integer") else unit
            for metric in [child for child in element if not child.attrib] or [element]:
                yield Entry(
                    backend="OpenCL",
                    device=device,
                    driver=driver,
                    card=card,
                    test=element.tag,
                    unit=unit,
                    metric="" if metric is element else metric.tag,
                    value=printed_number(metric.text or ""),
                )


def _xml_2(root: ElementTree.Element) -> Iterator[Entry]:
    for card, run in enumerate(root.iterfind("run")):
        for test in run.iter("test"):
            for metric in test.iterfind("metric"):
                fields = run.attrib | test.attrib | metric.attrib
                names = {"test": test.get("name"), "metric": metric.get("name"), "card": card}
                yield msgspec.convert(fields | names | {"value": printed_number(metric.text or "")}, Entry)
