"""The numbers and verdicts that the real stored runs give, as tables. Only the public Python API is used.

After a deliberate change of a number, run this file to write the tables again, and say why in the commit.
"""

import gzip
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import harness

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests/data/pinned"
KEY = ["backend", "benchmark", "variant", "size", "metric", "library"]
EXAMPLES = ("example-h100", "example-h200", "example-h200-format-1")
COMPARED = ("example-h100", "h200-format-2", "example-h200-format-1")  # one run of each format
PAIRS = (
    ("h200-before", "h200-after"),
    ("h200-code", "h200-planted"),
    ("h200-nvrtc-13.0", "h200-nvrtc-13.5"),
    ("example-h200-format-1", "h200-format-2"),
    ("h200-format-2", "example-h100"),
    ("h200-format-2", "example-h200"),
    ("h100-format-2", "example-h100"),
)


def real_run(name, folder):
    """Return the path of a real run, which is unpacked into the folder if it is kept compressed."""
    if name in EXAMPLES:
        return ROOT / f"results/{name}.jsonl"
    path = folder / f"{name}.jsonl"
    path.write_bytes(gzip.decompress((ROOT / f"tests/data/{name}.jsonl.gz").read_bytes()))
    return path


def results(folder):
    return harness.load(
        *(real_run(name, folder) for name in (*EXAMPLES, "h200-format-2", "h200-matmul", "h200-crossed"))
    )


def verdicts(folder):
    tables = []
    for before, after in PAIRS:
        table = harness.check(real_run(before, folder), real_run(after, folder))
        numbers = table[[*KEY, "before", "now", "speed", "low", "high", "word", "outcome"]]
        tables.append(numbers.assign(pair=f"{before} {after}", exit_code=table.attrs["exit_code"]))
    return pd.concat(tables)


def ratios(folder):
    table = harness.compare(*(real_run(name, folder) for name in COMPARED), reference=True)
    return table[["run", "device", *KEY, "method", "value", "ratio", "ratio_low", "ratio_high", "verdict"]]


def scores(folder):
    table = harness.scorecard(*(real_run(name, folder) for name in COMPARED[:2]), reference=True)
    return table[["name", "score", "value", "ratio", "ratio_low", "ratio_high", "verdict", "rough", "count"]]


TABLES = {table.__name__: table for table in (results, verdicts, ratios, scores)}


def as_text(name, folder):
    with warnings.catch_warnings(action="ignore"):
        return TABLES[name](folder).to_csv(index=False, float_format="%.7g", lineterminator="\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for wanted in sys.argv[1:] or TABLES:
            content = gzip.compress(as_text(wanted, Path(scratch)).encode(), mtime=0)
            (FOLDER / f"{wanted}.csv.gz").write_bytes(content)
