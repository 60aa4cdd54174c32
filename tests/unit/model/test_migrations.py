"""Runs of earlier formats open with all that they had."""

import csv
import json

import pytest
from command import DATA
from format1_sample import SAMPLE, records_in_file, records_read
from msgspec.structs import replace
from stored import H100, H200, H200_FORMAT_2, edited, unpack
from synthetic import write_run

from harness.analysis.results import results_of
from harness.benchmarks.fft import suite as fft
from harness.benchmarks.fft import transforms
from harness.benchmarks.kernels.builtin import KERNELS
from harness.benchmarks.latency import suite as latency
from harness.benchmarks.offload import suite as offload
from harness.benchmarks.transfer import suite as transfer
from harness.catalog import RESERVED
from harness.model import store
from harness.model.migrations import format1
from harness.model.options import Options
from harness.model.records import FORMAT, Case, Measurement
from harness.model.row import to_row


def test_format_1_opens_whole():
    run = store.read_run(SAMPLE)
    assert run.complete and records_read(run) == records_in_file(SAMPLE.read_bytes())
    assert {type(record).__name__ for record in run.records} == {"Case", "Trial", "Power", "Measurement", "End"}
    [row] = [to_row(result) for result in results_of(run) if (result.backend, result.benchmark) == ("cuda", "copy")]
    assert (row.device, round(row.value), row.rounds, row.config) == ("NVIDIA H200", 4285, 5, "WG=128 VEC=4 GRAIN=1")


def test_a_released_run_gives_the_results_that_its_release_gave(tmp_path):
    path = unpack(H200, tmp_path)
    run, lines = store.read_run(path), list(map(json.loads, path.read_bytes().splitlines()))
    assert records_read(run) == records_in_file(path.read_bytes())
    assert [m.samples for m in run.all(Measurement)] == [
        line.get("samples", []) for line in lines if line["record"] == "measurement"
    ]
    released = csv.DictReader(unpack("h200-format-1.csv", tmp_path).read_text().splitlines())
    for row, result in zip(released, results_of(run), strict=True):
        for name, cell in row.items():
            value = getattr(to_row(result), name)
            if isinstance(value, str):
                # The release put a count into some methods.
                assert value == cell or (name == "method" and cell.startswith(value)), (result.title, name)
            else:
                assert value == pytest.approx(float(cell or "nan"), rel=1e-6, nan_ok=True), (result.title, name)
    kernels = [case for case in run.all(Case) if case.suite in ("kernels", "fft")]
    assert len(kernels) == 20 and all(case.sources.keys() == {"cuda", "opencl"} for case in kernels)


def test_format_1_describes_each_result_as_its_suite_does():
    rows = [(b.name, b.variant, b.metric, "cuda", b.about) for b in KERNELS if b.name in RESERVED]
    blanks = [row for case in transfer.Transfer().cases("transfer", Options()) for row in transfer.blanks(case)]
    blanks += offload.blanks(1024, {}, "")
    for shape in transforms.EVERY:
        blanks += [row for double in (False, True) for row in fft.blanks(transforms.parse_shape(shape, double), "", 1)]
    # CUDA's profiling timestamps had one round then, which makes them unsteady. The host calibration came later.
    blanks += [row for clock in (False, True) for _, found in latency.methods("opencl", clock) for row in found]
    rows += [(m.benchmark, m.variant, m.metric, "opencl", m.about) for m in blanks if not m.about.yardstick]
    for *name, about in rows:
        assert format1.about(*name) == replace(about, revision=0), name


def test_the_size_of_a_format_1_run_passes_through_format_2():
    path = DATA / "released/run.jsonl"
    run = store.read_run(path)
    assert (run.header.format, run.header.options.sizes, run.header.options.devices) == (FORMAT, (4096,), ())
    assert all(case.exact for case in run.all(Case))
    assert store.read_header(path) == run.header


@pytest.mark.parametrize(("name", "devices"), [(H100, ()), ("h200-matmul-crossed.jsonl", ("0",))])
def test_a_real_run_of_format_2_keeps_its_options_and_can_be_written_again(tmp_path, name, devices):
    path = unpack(name, tmp_path)
    stored_header, *lines = path.read_bytes().splitlines()
    assert json.loads(stored_header)["format"] == 2
    run = store.read_run(path)
    assert (run.header.format, run.header.options.sizes, run.header.options.devices) == (FORMAT, (), devices)
    assert len(run.records) == len(lines)
    rewritten = store.create_run(tmp_path / "again", run.header)
    assert store.read_run(rewritten.path).header == run.header


@pytest.mark.parametrize("name", [H200, H100])
def test_the_first_size_and_device_become_lists(tmp_path, name):
    path = edited(name, tmp_path, lambda lines: lines[0]["options"].update(size=64, device="pocl"))
    options = store.read_run(path).header.options
    assert (options.sizes, options.devices) == ((64,), ("pocl",))


def test_the_header_of_format_2_is_migrated_from_its_first_line_alone(tmp_path):
    def several_sizes_and_devices(lines):
        lines[0]["options"].update(size=64, more_sizes=[128, 256], device="0", more_devices=["cpu"])

    path = edited("h200-matmul.jsonl", tmp_path, several_sizes_and_devices)
    header = store.read_run(path).header
    assert (header.options.sizes, header.options.devices) == ((64, 128, 256), ("0", "cpu"))
    with path.open("a") as file:
        file.write("a damaged line, which only a reader of the whole file would meet\n")
    assert store.read_header(path) == header


def test_a_new_run_stores_its_sizes_and_devices_as_lists(tmp_path):
    run = write_run(tmp_path, [], options=Options(sizes=(64, 128), devices=("0", "cpu")))
    header = json.loads(run.path.read_text().splitlines()[0])
    assert (header["format"], header["options"]["sizes"], header["options"]["devices"]) == (3, [64, 128], ["0", "cpu"])
    assert not {"size", "more_sizes", "device", "more_devices"} & header["options"].keys()
    assert store.read_run(run.path).header == store.read_header(run.path) == run.header


def test_an_old_run_keeps_the_fingerprint_by_which_its_maker_trusts_it(tmp_path):
    fingerprints = {
        SAMPLE: "fdfae1dd1a43f8eb0e0ef0897f142e8020da9788a681f1b524ce39108a9ababd",
        unpack(H200_FORMAT_2, tmp_path): "332a9b721562ca98147c4f8c41932a51d2555c4e5ad9ff880d112d4989efc400",
    }
    for path, fingerprint in fingerprints.items():
        assert store.read_run(path).fingerprint == fingerprint
