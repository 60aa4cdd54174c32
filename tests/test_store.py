"""The run file survives kills, full disks and new versions."""

from collections import namedtuple
from pathlib import Path

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from synthetic import write_run

from harness.analysis.table import summarize
from harness.errors import InputError
from harness.report.terminal.run import show_run
from harness.runs import store
from harness.runs.records import End
from harness.sizes import format_size, parse_size

SAMPLE = ROOT / "tests/data/format-1.jsonl"


def test_format_1_opens_whole():
    """A run of format 1 from an H200, cut down to a few figures. This file must never change."""
    run = store.read_run(SAMPLE)
    assert run.complete and len(run.records) == len(SAMPLE.read_bytes().splitlines()) - 1
    assert {type(record).__name__ for record in run.records} == {"Declared", "Trial", "Power", "Measurement", "End"}
    [row] = summarize(run).query("backend == 'cuda' and benchmark == 'copy'").itertuples()
    assert (row.device, round(row.value), row.rounds, row.config) == ("NVIDIA H200", 4285, 5, "WG=128 VEC=4 GRAIN=1")


@given(st.data())
def test_a_file_cut_anywhere_opens_with_every_finished_row(tmp_path_factory, data):
    content = SAMPLE.read_bytes()
    cut = content[: data.draw(st.integers(content.index(b"\n") + 1, len(content) - 2))]
    path = tmp_path_factory.mktemp("cut") / "run.jsonl"
    path.write_bytes(cut)
    run = store.read_run(path)
    assert len(run.records) >= cut.count(b"\n") - 1 and not run.complete
    show_run(run)


def test_windows_line_ends_and_a_bom_change_nothing(tmp_path):
    (tmp_path / "saved.jsonl").write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert store.read_run(tmp_path / "saved.jsonl").records == store.read_run(SAMPLE).records


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: b"device,value\n", "not a gpu-harness run"),
        (lambda text: text.replace(b'"format":1', b'"format":99'), "upgrade"),
        (lambda text: text.replace(b'"record":"power"', b'"record":"pow', 1), "damaged at line"),
        (lambda text: text.replace(b'"samples":[', b'"samples":[-1,', 1), "damaged at line"),
        (lambda text: text.replace(b'"measurement",', b'"measurement","card":7,', 1), "does not list"),
        (lambda text: text + text, "one header"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    (tmp_path / "run.jsonl").write_bytes(damage(SAMPLE.read_bytes()))
    with pytest.raises(InputError, match=cause):
        store.read_run(tmp_path / "run.jsonl")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "run.jsonl").open("wb") as file:
        file.truncate(store.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        store.read_run(tmp_path / "run.jsonl")


def test_a_full_disk_is_a_message_and_earlier_results_stay_whole(tmp_path, monkeypatch):
    run = write_run(tmp_path)
    kept, before = run.path, run.path.read_bytes()
    run.path = Path("/dev/full")
    with pytest.raises(InputError, match="No space left"):
        run.append(End(seconds=1))

    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: (write(path, data[:1]), write(run.path, data)))
    with pytest.raises(InputError, match="No space left"):
        store.save(kept, b"new")
    assert list(tmp_path.iterdir()) == [kept] and kept.read_bytes() == before

    monkeypatch.setattr(store.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(InputError, match="less than 16 MiB"):
        store.prepare_folder(tmp_path)


@given(st.integers(1, 2**24), st.integers(0, 24))
def test_sizes_read_back(count, shift):
    assert parse_size(format_size(count << shift)) == count << shift


def test_the_ways_to_write_a_size():
    assert {parse_size(text) for text in ("16M", "16m", "2^24", "2**24", "16_777_216", " 16384K ")} == {2**24}
