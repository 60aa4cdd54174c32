"""The application kernels as a group: how a run is planned with them, and how they are shown and checked."""

import math

import pytest
from command import ROOT
from msgspec.structs import replace
from stored import H200, invoke, unpack
from synthetic import FakeResult, write_run

from harness.analysis.gate.check import judge
from harness.analysis.gate.verdict import Rules
from harness.analysis.results import results_of
from harness.declare.scaffold import write_pair
from harness.errors import InputError
from harness.model.metrics import DRIVER_JIT
from harness.model.options import Options
from harness.model.records import Measurement
from harness.model.store import Run, read_run
from harness.runner.options import make_options
from harness.runner.plan import make_plan

EXAMPLE = ROOT / "results/example-h100.jsonl"
APPS = {"gemm", "stencil", "spmv", "histogram", "scan", "sort", "transpose", "nbody", "black_scholes", "sha256", "blur"}


def planned(**given):
    return {case.benchmark for cases in make_plan(make_options(given)).values() for case in cases}


def test_apps_is_a_name_for_all_eleven_and_part_of_the_default_run():
    assert planned(names=["apps"]) == planned(names=["gemm", "apps"]) == APPS
    assert planned() >= APPS | {"int8", "int16"} and not planned() & {"gemm_dp", "matrix", "math"}
    with pytest.raises(InputError, match="did you mean 'apps'"):
        planned(names=["app"])


@pytest.mark.parametrize("given", [{"size": "1G"}, {"config": "WG=512"}, {"config": "WG=64,VEC=1"}])
def test_a_size_or_configuration_for_the_simple_kernels_leaves_apps_out(given):
    assert "copy" in planned(**given) and not planned(**given) & APPS


def test_a_users_kernel_keeps_a_name_that_a_built_in_took_later(tmp_path):
    invoke("new", tmp_path / "histogram")
    path = tmp_path / "histogram.py"
    assert planned(names=[path, "copy"]) == {"histogram", "copy"}
    with pytest.raises(InputError, match="'histogram' is taken"):
        planned(names=["apps", path])
    assert write_pair(tmp_path / "blur", ()) and planned(names=[tmp_path / "blur.py"]) == {"blur"}


def test_a_library_has_its_own_line_and_nothing_of_our_kernels():
    results = [result for result in results_of(read_run(EXAMPLE)) if result.about.group == "apps" and result.library]
    with_library = {result.benchmark for result in results if result.ok and result.library != DRIVER_JIT}
    assert with_library == {"gemm", "spmv", "histogram", "scan", "sort"}
    for result in results:
        assert result.backend == "cuda"
        if result.library != DRIVER_JIT:  # which compiles our own kernels
            assert math.isnan(result.peak) and not result.setup.config and not result.setup.source
    lines = invoke("show", EXAMPLE, "--all").splitlines()
    [place] = (number for number, line in enumerate(lines) if line.startswith("  by cuBLAS"))
    assert lines[place - 1].startswith("gemm")
    assert all(len(line) <= 80 for line in lines if str(EXAMPLE) not in line)  # a command is never wrapped


def test_check_and_compare_take_the_group():
    text = invoke("compare", EXAMPLE, "--benchmark", "apps")
    assert "sha256" in text and "vector_add" not in text
    assert "all 42 results passed" in invoke("check", EXAMPLE, EXAMPLE, "--benchmark", "apps")


def only_measuring(run, wanted, **options):
    """Return the run with only the wanted measurements, as if it had been made with these options."""
    header = replace(run.header, options=replace(run.header.options, **options))
    records = [record for record in run.records if not isinstance(record, Measurement) or wanted(record)]
    return Run(run.path, header, records)


def test_apps_that_a_configuration_left_out_are_not_missed():
    def is_no_app(row):
        return row.about.group != "apps"

    run = read_run(EXAMPLE)
    assert judge(run, only_measuring(run, is_no_app, config={"WG": 256}), Rules()).exit_code == 0
    assert judge(run, only_measuring(run, is_no_app), Rules()).exit_code == 1


def test_a_group_means_those_of_its_benchmarks_that_a_run_has():
    run = only_measuring(read_run(EXAMPLE), lambda row: row.benchmark in ("copy", "blur"))
    assert {verdict.before.benchmark for verdict in judge(run, run, Rules(benchmarks=("apps",))).verdicts} == {"blur"}


@pytest.mark.parametrize(("size", "outcomes"), [(2**24, ["incomparable"] * 2), (2**20, [])])
def test_a_users_kernel_is_not_judged_against_the_built_in_of_its_name(tmp_path, size, outcomes):
    run = read_run(EXAMPLE)
    results = [
        FakeResult("gemm", 10, "GFLOP/s", "throughput", size, fields={"work": 2 * 4096**3}),
        FakeResult("copy", size=2**28),
    ]
    mine = write_run(tmp_path, results, cards=run.header.cards, options=Options(names=("gemm.py", "copy")))
    check = judge(mine, run, Rules(own_changes=True))
    verdicts = [verdict for verdict in check.verdicts if verdict.checked.key.benchmark == "gemm"]
    assert [verdict.outcome for verdict in verdicts] == outcomes
    assert all("a user's of the same name" in verdict.reason for verdict in verdicts)


def test_a_released_baseline_is_comparable_in_every_result(tmp_path):
    released = read_run(unpack(H200, tmp_path))
    current = read_run(EXAMPLE)
    released.header.cards = current.header.cards
    check = judge(released, current, Rules())
    assert len(check.verdicts) > 100 and not check.having("incomparable", "broken")


def test_a_librarys_old_failure_does_not_excuse_our_kernels_new_one():
    def failing(run, *libraries):
        chosen = {("gemm", "cuda", library) for library in libraries}
        records = []
        for record in run.records:
            if isinstance(record, Measurement) and (record.benchmark, record.backend, record.library) in chosen:
                record = replace(record, status="wrong", samples=[])
            records.append(record)
        return Run(run.path, run.header, records)

    run = read_run(EXAMPLE)
    for was, now in (("cuBLAS", ""), ("", "cuBLAS")):
        [verdict] = judge(failing(run, was), failing(run, was, now), Rules()).having("broken")
        assert (verdict.before.benchmark, verdict.before.library) == ("gemm", now)
