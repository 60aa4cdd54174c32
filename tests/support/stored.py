"""Real stored runs to edit, and the command line without a process of its own."""

import gzip
import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest
from command import DATA, ROOT
from synthetic import FakeResult, make_card, write_run

from harness.cli.app import main
from harness.model.store import new_id
from harness.output.console import out

H200 = "h200-format-1.jsonl"  # a default run by the release that wrote format 1
H100 = "h100-format-2.jsonl"
H200_FORMAT_2 = "h200-format-2.jsonl"  # a default run by version 0.1.0
EXAMPLES = {H200: ROOT / "results/example-h200-format-1.jsonl"}  # the others are compressed, in tests/data


def invoke(*arguments, code=0):
    """Run a command in this process at 80 columns, and return its standard output or else its standard error."""
    with (
        patch.object(sys, "argv", ["gpu-harness", *map(str, arguments)]),
        patch.object(out, "_width", 80),
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as stop,
    ):
        main()
    assert (stop.value.code or 0) == code, printed.getvalue() + errors.getvalue()
    return printed.getvalue() or errors.getvalue()


@cache
def _content(name):
    if name in EXAMPLES:
        return EXAMPLES[name].read_bytes()
    return gzip.decompress((DATA / f"{name}.gz").read_bytes())


def unpack(name, folder):
    """Put a copy of a real run into the folder, and return its path."""
    folder.mkdir(exist_ok=True)
    path = folder / Path(name).name
    path.write_bytes(_content(name))
    return path


def edited(name, folder, edit):
    """Write a copy of a real run under a new id, with what `edit` does to its list of lines, and return its path."""
    lines = msgspec.json.Decoder().decode_lines(_content(name))
    lines[0]["id"] = new_id()
    edit(lines)
    path = folder / f"{lines[0]['id']}.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    return path


def measurements(lines, **wanted):
    """Return the card's measurements that have these values. A field that a file leaves out has its default."""
    usual = {"backend": "cpu", "variant": "", "round": 0}
    found = [line for line in lines if line["record"] == "measurement" and (usual | line)["backend"] != "cpu"]
    found = [m for m in found if all((usual | m).get(name) == value for name, value in wanted.items())]
    assert found
    return found


def fleet_folders(folder, named_by):
    """Write two hosts' runs before and after a driver update. One's card has half the speed of the other's."""
    for day in (1, 2):
        for second, (host, value) in enumerate((("a", 1000), ("b", 500))):
            how = {"label": f"host {host}"} if named_by == "label" else {named_by: host}
            how |= {"cards": [make_card(driver=f"{day}.0", apis=["cuda"])], "noise": 0.0001, "seed": day}
            run = write_run(
                folder / str(day), [FakeResult(value=value)], started=f"2026-01-0{day}T00:00:0{second}", **how
            )
            if named_by == "label":
                header, *lines = (line for line in run.path.read_text().splitlines() if '"record":"case"' not in line)
                run.path.write_text("\n".join([header.replace('"format":3', '"format":1'), *lines, ""]))
    return [folder / "1", folder / "2"]
