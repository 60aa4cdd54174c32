"""Another tool's result is treated like our own result of the same name."""

import subprocess
import sys

import pytest
from command import ROOT
from foreign_files import HEADER, read
from msgspec.structs import replace
from synthetic import write_run

from harness.analysis.results import results_of
from harness.importers.built_in import about_of, peak_measured_by
from harness.model.metrics import DRIVER, About
from harness.model.store import read_run
from harness.output.csv import write_csv
from harness.report.frames import frame


def test_a_name_gives_what_a_real_run_stores_but_for_the_revision():
    stored = results_of(read_run(ROOT / "results/example-h100.jsonl"))
    ours = [result for result in stored if result.about.group != DRIVER and result.backend != "cpu"]
    assert len({result.benchmark for result in ours}) > 25
    for result in ours:
        if result.library and result.is_kernel:
            continue
        expected = replace(result.about, revision=0)
        about = about_of(result.benchmark, result.variant, result.key.metric)
        if result.is_kernel:  # these two follow from the size and from the place in a sweep
            about = replace(about, point=expected.point, headline=expected.headline)
        assert about == expected, result.key
        assert peak_measured_by(result.benchmark, result.unit) == result.peak_measured, result.key


@pytest.mark.parametrize(
    ("benchmark", "variant"), [("mine", ""), ("fft", ""), ("fft", "my own shape"), ("fft", "odd 64x64 one")]
)
def test_a_name_that_is_not_ours_gets_the_defaults(benchmark, variant):
    assert about_of(benchmark, variant, "time") == About()
    assert peak_measured_by(benchmark, "GB/s") == ""


def test_a_typed_latency_without_a_metric_is_no_detail():
    assert read(HEADER + "A,cuda,latency,5,us\n", "view", "headline", "revision")[0] == [("delays", True, 0, 5)]


def test_reading_a_run_and_its_csv_does_not_load_the_benchmarks(tmp_path):
    run = write_run(tmp_path)
    write_csv(frame(results_of(write_run(tmp_path))), tmp_path / "other.csv")
    script = (
        "import pathlib, sys\n"
        "from harness.importers.inputs import read_inputs\n"
        "assert read_inputs([pathlib.Path(name) for name in sys.argv[1:]]).results\n"
        "assert 'harness.benchmarks' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script, run.path, tmp_path / "other.csv"], cwd=ROOT, check=True)
