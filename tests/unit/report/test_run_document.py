"""What `run` and `show` say, and that no sentence goes beyond its numbers."""

import re

import pytest
from command import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from stored import H100, H200_FORMAT_2, edited, invoke, unpack
from synthetic import FakeResult, make_card, write_run
from wording import fits_80_columns, flowing

from harness.analysis.results import results_of
from harness.model.records import ConformanceRecord
from harness.model.store import read_run
from harness.output.csv import write_results

EXAMPLE = ROOT / "results/example-h200.jsonl"


def shown(folder, results, **how):
    return flowing(invoke("show", write_run(folder, results, **how).path))


def test_a_default_run_opens_on_throughput_submit_to_start_and_the_fft():
    text, whole = invoke("show", EXAMPLE), invoke("show", EXAMPLE, "--all")
    answers = text[: text.index("\nThroughput\n")]
    assert re.findall(r"^([\w ]+): [A-Z]", answers, re.M) == [
        "Throughput",
        "Submit to start",
        "Concurrency",
        "FFT",
        "Correctness",
    ]
    assert whole.startswith(answers) and fits_80_columns(text) and fits_80_columns(whole)
    assert whole.count("map and unmap") == 1
    assert "cuBLAS" in whole and "cuBLAS" not in text and not re.search(r"±\d\d+%", whole)
    for part in (
        "black_scholes 16M: CUDA is 1.61x as fast as OpenCL (102 against 63.1 Goptions/s).",
        "nbody 128K: OpenCL is 1.08x as fast as CUDA",
        "gpu-harness explain",
        "CUDA passed all 199 tests",
        "OpenCL passed 328 of 330 tests; lgamma_r and mad_sat are known bugs of this driver.",
    ):
        assert part in flowing(answers)


def test_a_run_of_the_last_release_opens_on_its_answers_too(tmp_path):
    text = invoke("show", unpack(H200_FORMAT_2, tmp_path))
    answers = text[: text.index("\nThroughput\n")]
    assert re.findall(r"^([\w ]+): [A-Z]", answers, re.M) == ["Throughput", "Submit to start", "FFT", "Correctness"]
    assert fits_80_columns(text)
    for part in (
        "black_scholes 16M: CUDA is 1.62x as fast as OpenCL (102 against 63.1 Goptions/s).",
        "CUDA passed all 162 tests",
        "OpenCL passed 291 of 293 tests; lgamma_r and mad_sat are known bugs of this driver.",
    ):
        assert part in flowing(answers)


def test_the_answer_counts_and_ranks_what_is_there(tmp_path):
    results = [FakeResult("level"), FakeResult("shaky", rounds=[1, 1.2, 0.8])]
    for name, cuda in (("small", 1100), ("huge", 4100), ("other", 800)):
        results += [FakeResult(name, cuda, backends=["cuda"]), FakeResult(name, backends=["opencl"])]
    results.append(FakeResult("bad", backends=["opencl"], fields={"status": "wrong", "reason": "off by one"}))
    text = shown(tmp_path, results, noise=1e-5)
    assert "compared in 5 results. They differ in 3 and show no significant difference in 1, and 1 is too noisy" in text
    assert re.findall(r"- (\w+) 16M: (\w+) is (\S+) as fast", text) == [
        ("huge", "CUDA", "4.10x"),
        ("other", "OpenCL", "1.25x"),
        ("small", "CUDA", "1.10x"),
    ]
    assert "Correctness: OpenCL gave wrong results in bad." in text and "was verified" not in text


@settings(max_examples=6)
@given(st.integers(31, 150), st.integers(0, 40))
def test_any_long_run_stays_short_and_keeps_its_largest_difference_and_its_failures(tmp_path_factory, count, failing):
    results = [FakeResult(f"kernel{n}") for n in range(count)]
    results += [FakeResult("gap", 2000, backends=["cuda"]), FakeResult("gap", backends=["opencl"])]
    results += [FakeResult(f"bad{n}", fields={"status": "error", "reason": f"line {n}\n" * 50}) for n in range(failing)]
    text = invoke("show", write_run(tmp_path_factory.mktemp("run"), results, rounds=3, noise=1e-5).path)
    assert len(text.splitlines()) <= 120 and fits_80_columns(text) and "gap 16M: CUDA is 2.00x as fast" in text
    assert ("On OpenCL, bad0" in flowing(text)) == bool(failing) and "gave wrong results" not in text


def test_no_memory_bandwidth_is_claimed_from_arrays_that_fit_in_the_cache(tmp_path):
    cards = [replace(make_card(apis=["opencl"]), cache=2**20)]
    cached = shown(tmp_path, [FakeResult("vector_add", fields={"footprint": 2**18})], cards=cards)
    assert "in memory bandwidth" not in cached and "the arrays fit in its cache" in cached
    large = shown(tmp_path, [FakeResult("vector_add", fields={"footprint": 2**28})], cards=cards, noise=0)
    assert "reaches 1,000 GB/s in memory bandwidth" in large


@pytest.mark.parametrize(
    ("opencl", "sentence"),
    [
        ({"status": "skipped", "reason": "no compiler"}, "OpenCL ran none of the tests."),
        ({"status": "wrong", "reason": "the self-test failed"}, "On OpenCL, acos and sin failed."),
        ({"status": "wrong", "reason": "off", "error": 9.0}, "OpenCL gave wrong results in acos and sin."),
    ],
)
def test_each_api_is_credited_and_blamed_only_for_the_tests_that_it_ran(tmp_path, opencl, sentence):
    run = write_run(tmp_path, [])
    for name in ("acos", "sin"):
        test = {"card": 0, "benchmark": "builtins", "variant": name, "kind": "function"}
        run.append(ConformanceRecord(backend="cuda", error=1.0, **test))
        run.append(ConformanceRecord(backend="opencl", **opencl, **test))
    text = flowing(invoke("show", run.path))
    assert "CUDA passed all 2 tests" in text and sentence in text
    assert ("gave wrong results" in text) == ("error" in opencl)


def test_a_test_that_crashed_counts_against_its_api(tmp_path):
    run = write_run(tmp_path, [])
    for name, status in (("acos", "ok"), ("sin", "crashed")):
        test = {"card": 0, "backend": "cuda", "benchmark": "builtins", "kind": "function"}
        run.append(ConformanceRecord(variant=name, status=status, **test))
    assert "On CUDA, sin failed. CUDA passed 1 of 2 tests" in flowing(invoke("show", run.path))


def test_functions_that_one_bug_keeps_from_linking_get_one_note(tmp_path):
    run = write_run(tmp_path, [])
    test = {"card": 0, "backend": "opencl", "benchmark": "builtins", "kind": "function", "status": "error"}
    for name in ("convert_int_rte", "convert_int_rtz", "convert_long_rtp"):
        reason = f'does not compile:\nUnresolved external reference to "_Z{len(name)}{name}c".'
        run.append(ConformanceRecord(variant=name, reason=reason, **test))
    run.append(ConformanceRecord(variant="sin", reason="does not compile:\nout of registers", **test))
    text = flowing(invoke("show", run.path))
    assert text.count("Error:") == 2 and text.count("Unresolved") == 1
    assert "3 tests fail in the same way" in text and "sin on OpenCL: does not compile: out of registers" in text
    assert "They are convert_int_rte, convert_int_rtz and convert_long_rtp on OpenCL." in text
    assert "--all" not in text  # there is no more to see


def test_a_reduced_size_gets_no_star_and_does_not_hide_the_best_rate(tmp_path):
    results = [FakeResult("copy", 900), FakeResult("triad", 1000, fields={"wanted_size": 2**28})]
    text = shown(tmp_path, results, noise=0)
    assert "reaches 1,000 GB/s in memory bandwidth (triad 16M" in text and "*" not in text


@pytest.mark.parametrize("name", ["example-h100", "example-h200"])
def test_the_example_csv_is_what_its_run_gives(tmp_path, name):
    write_results(results_of(read_run(ROOT / f"results/{name}.jsonl")), tmp_path / "now.csv")
    assert (tmp_path / "now.csv").read_text() == (ROOT / f"results/{name}.csv").read_text()


def test_a_run_that_ended_before_the_cpus_fft_explains_no_speed_up(tmp_path):
    def without_the_cpu(lines):
        lines[:] = [line for line in lines if line.get("backend") != "cpu"]

    assert "The speed-up is" in flowing(invoke("show", unpack(H100, tmp_path), "--all"))
    text = flowing(invoke("show", edited(H100, tmp_path, without_the_cpu), "--all"))
    assert "FFT, each implementation" in text and "The speed-up is" not in text and "CPU's libraries" not in text


def test_a_wide_interval_of_a_small_value_keeps_its_digits(tmp_path):
    text = shown(tmp_path, [FakeResult(value=0.0073, rounds=[0.8, 0.9, 1, 1.1, 1.25])], noise=0)
    assert "0.00730 [0.0056-0.0096]" in text


def test_the_cost_of_an_event_for_each_kernel_is_among_the_answers(tmp_path):
    text = flowing(invoke("show", unpack("h200-queues.jsonl", tmp_path)))
    assert "58.5 kernels run at once on CUDA and 56.2 on OpenCL" in text
    assert "kernels at once, an event for each: CUDA" in text and "57.3 against 7.98" in text
