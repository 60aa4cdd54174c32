"""Any file that is not a run file, recognised by what it holds, and the reference figures."""

import re
from pathlib import Path

import msgspec

from harness.errors import InputError
from harness.files import read_bytes
from harness.importers import babelstream, clpeak, outputs, spreadsheet
from harness.importers.rows import MOST_FIGURES, Row, Unreadable
from harness.runs import format1
from harness.runs.figure import Figure
from harness.runs.records import PEAKS

LARGEST_FILE = 4 * 2**20
REFERENCE = Path(__file__).with_name("reference.csv")


def read_foreign(path: Path, warnings: list[str]) -> list[Figure]:
    content = read_bytes(path, LARGEST_FILE)
    remarks: list[str] = []
    try:
        figures = [_figure(row | {"device": row["device"] or path.stem}) for row in _parse(content, remarks)]
    except (Unreadable, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
    warnings += [f"{path}: {remark}" for remark in remarks]
    return figures


def _figure(row: Row) -> Figure:
    given = {name: value for name, value in row.items() if value is not None}
    if "view" not in given:
        about = format1.about(*(given.get(name, "") for name in ("benchmark", "variant", "metric", "backend")))
        given = msgspec.structs.asdict(about) | {"headline": about.headline and "x" not in given} | given
    ceiling = format1.CEILINGS.get(given.get("benchmark", ""), "")
    given.setdefault("ceiling", ceiling if PEAKS.get(ceiling) == given.get("unit") else "")
    return msgspec.convert(given, Figure, strict=False)


def _parse(content: bytes, warnings: list[str]) -> list[Row]:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise Unreadable("not UTF-8 text: save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')") from None
    # Logs get copied from terminals and web pages, with their colours and no-break spaces.
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")
    if not text.strip():
        raise Unreadable("the file is empty")
    for reader in (outputs, babelstream, clpeak, spreadsheet):
        if reader.recognises(text):
            rows: list[Row] = reader.read(text, warnings)
            if not rows:
                raise Unreadable("the file holds no figures")
            if len(rows) > MOST_FIGURES:
                raise Unreadable(f"more figures than the limit of {MOST_FIGURES:,} in one file")
            return rows
    raise Unreadable(
        "not a run, the output of clpeak or BabelStream, or a CSV with the columns " + ", ".join(spreadsheet.HEADINGS)
    )
