"""The sentences on what each device is better at."""

import random
import re

import pytest
from command import ROOT
from msgspec.structs import replace
from pages import Page, sentences_of
from stored import H200_FORMAT_2, invoke, unpack
from synthetic import FakeResult, make_card, write_run
from wording import fits_80_columns, flowing

from harness.analysis.naming import device_runs_of
from harness.analysis.summary.summary import summarise
from harness.importers.inputs import read_inputs
from harness.model.metrics import HOST_CLOCK, KERNELS_AT_ONCE, About
from harness.model.records import Measurement
from harness.model.units import AT_ONCE
from harness.report.strengths import TITLE, strengths_document

H100, H200 = (ROOT / f"results/example-{name}.jsonl" for name in ("h100", "h200"))


def said(*paths, reference=False):
    summary = summarise(device_runs_of(read_inputs(paths, reference)))
    return " ".join(sentences_of(strengths_document(summary.strengths)))


def card(folder, name, memory=1000, single=8000, double=4000, round_trip=10, watts=None, **options):
    results = [
        FakeResult("reduction", memory, watts=watts),
        FakeResult("fp32", single, "GFLOP/s", "throughput", peak="fp32", watts=watts),
        FakeResult("fp64", double, "GFLOP/s", "throughput", peak="fp64"),
        FakeResult("latency", round_trip, "us", "round_trip", 0, method=HOST_CLOCK, peak=""),
    ]
    results = [result for result in results if result.value]
    return write_run(folder, results, cards=[make_card(name, apis=["cuda"])], **{"noise": 1e-6} | options).path


def typed(folder, *rows):
    path = folder / "typed.csv"
    path.write_text("\n".join(["device,backend,benchmark,value,unit,watts", *rows]))
    return path


def test_two_cards_each_get_what_they_are_better_at(tmp_path):
    card(tmp_path, "A", memory=2000, double=500, watts=100, host="one")
    card(tmp_path, "B", round_trip=4, watts=400, host="another")
    text = said(tmp_path)
    assert text.startswith(
        "A leads in memory bandwidth, and in work for each watt. B leads in double precision and latency. "
        "There is no significant difference in single precision. "
        "Memory bandwidth: A is 2.00x as fast as B (2,000 against 1,000 GB/s). "
        "Double precision: B is 8.00x as fast as A (4,000 against 500 GFLOP/s). "
        "Single against double precision: Single is 2.00x as fast as double on B, and 16.0x on A. "
        "Latency: A takes 2.50x as long as B (10.0 against 4.00 us for a round trip). The hosts differ"
    )
    assert "for each watt: A does ~4.00x as much as B (80.0 against 20.0 GFLOP/s for each watt)." in text


def test_the_terminal_and_the_page_say_the_same_of_real_cards(tmp_path):
    text = said(H100, H200)
    assert "NVIDIA H200 is 1.42x as fast as NVIDIA H100 80GB HBM3 (4,451 against 3,127 GB/s)" in text
    assert "no significant difference in single precision, double precision, latency and concurrency" in text
    assert "too rough or too noisy to tell in work for each watt." in text
    printed = invoke("compare", H100, H200)
    assert fits_80_columns(printed) and text in flowing(printed.replace("\n- ", "\n"))
    assert text in Page.of(tmp_path, H100, H200).section(TITLE).replace(" Chart", "")


def test_latency_from_the_last_release_is_too_rough_to_compare(tmp_path):
    text = said(H100, unpack(H200_FORMAT_2, tmp_path))
    assert "NVIDIA H200 is 1.43x as fast as NVIDIA H100 80GB HBM3 (4,458 against 3,127 GB/s)" in text
    assert "no significant difference in single precision and double precision" in text
    assert "too rough or too noisy to tell in latency, and in work for each watt." in text


def test_concurrency_is_a_count_on_each_cards_better_api(tmp_path):
    for name, counts in (("Wide", {"cuda": 60, "opencl": 8}), ("Narrow", {"opencl": 2})):
        run = write_run(tmp_path, [], cards=[make_card(name, apis=counts)])
        for api, count in counts.items():
            row = Measurement(benchmark="queues", metric=KERNELS_AT_ONCE, unit=AT_ONCE, backend=api, samples=[count])
            for number in range(5):
                run.append(replace(row, round=number, about=About(noise="host")))
    text = flowing(invoke("compare", tmp_path))
    assert "Wide leads in concurrency." in text and "Scorecard" not in text
    assert "Wide runs 30.0x as many kernels at once as Narrow (60.0 on CUDA against 2.00 on OpenCL)." in text
    assert "on OpenCL: Wide runs 4.00x as many at once as Narrow (8.00 against 2.00)." in text


def test_a_topic_without_data_is_not_mentioned(tmp_path):
    for name, memory in (("A", 100), ("B", 200)):
        card(tmp_path, name, memory, single=0, double=0, round_trip=0)
    assert said(tmp_path).endswith("bandwidth. Memory bandwidth: B is 2.00x as fast as A (200 against 100 GB/s).")


def test_one_card_is_compared_with_a_published_one_only_if_that_is_asked_for(tmp_path):
    run = card(tmp_path, "A")
    assert said(run) == said(run, reference=True) == ""
    sentence = "A is ~4.58x as fast as Tesla K40c (1,000 against ~218 GB/s)"
    for options in (["--baseline", "k40c"], ["--device", "k40c", "--device", "A CUDA"]):
        assert sentence in flowing(invoke("compare", run, "--reference", *options))


def test_another_tools_results_are_marked_and_must_differ_by_half(tmp_path):
    rows = [f"{name},opencl,reduction,{value},GB/s," for name, value in (("Old", 100), ("Near", 140), ("Far", 160))]
    text = said(typed(tmp_path, *rows))
    assert "Far is ~1.60x as fast as Old (~160 against ~100 GB/s)." in text
    assert "too rough or too noisy to tell Near (~140) from Old." in text
    assert "leads" not in text and "counts only above 1.5x" in text


@pytest.mark.parametrize(("memory", "sentence"), [(1200, "too rough or too noisy"), (2000, "B is ~2.00x as fast")])
def test_results_of_different_sizes_are_rough(tmp_path, memory, sentence):
    for name, result in (("A", FakeResult()), ("B", FakeResult(value=memory, size=2**26))):
        write_run(tmp_path, [result], cards=[make_card(name)], noise=1e-6)
    assert sentence in said(tmp_path)


def test_a_result_from_the_cache_leads_nothing(tmp_path):
    for name, result in (("A", FakeResult()), ("B", FakeResult(value=3900, fields={"footprint": 1}))):
        write_run(tmp_path, [result], cards=[replace(make_card(name), cache=2**20)])
    assert said(tmp_path) == ""


def test_rated_watts_are_never_compared_with_drawn_ones(tmp_path):
    run = card(tmp_path, "A", watts=100)
    assert "watt" not in said(run, typed(tmp_path, "B,opencl,reduction,100,GB/s,200"))
    text = said(run, typed(tmp_path, "B,opencl,reduction,100,GB/s,200", "C,opencl,reduction,100,GB/s,50"))
    assert "for each rated watt: C does ~4.00x as much as B" in text
    assert "C leads in memory bandwidth for each rated watt (among 2 devices)" in text
    assert "There is no result of the same kind for A." in text


def test_a_fast_card_does_not_hide_how_the_others_differ(tmp_path):
    for name, memory, double in (("New", 3900, 30000), ("A", 150, 180), ("B", 200, 1400), ("C", 250, 900)):
        card(tmp_path, name, memory, 0, double, 0)
    assert "Of the others, C leads in memory bandwidth, and B leads in double precision." in said(tmp_path)
    text = flowing(invoke("compare", tmp_path, "--baseline", "C CUDA"))
    assert "New is 15.6x as fast as C (3,900 against 250 GB/s). C is 1.67x as fast as A (250 against 150 GB/s)" in text
    assert "and 1.25x as fast as B (200)." in text


def test_ten_cards_take_a_few_sentences(tmp_path):
    for place in range(1, 11):
        card(tmp_path, f"Card {place}", memory=100 * place, double=400 * place)
    text = said(tmp_path)
    assert "Card 8 8.00x (800), Card 7 7.00x (700), and 5 more 2.00x to 6.00x." in text
    assert "2.00x as fast as double on Card 10, and 20.0x on Card 1. The other 8 lie between these." in text
    assert len(text) < 800


@pytest.mark.parametrize("seed", range(5))
def test_equal_cards_never_differ_and_every_ratio_is_that_of_its_values(tmp_path, seed):
    chance = random.Random(seed)
    noise, rounds, factor = chance.choice([0.001, 0.02, 0.1]), chance.choice([1, 3, 5]), chance.uniform(5, 30)
    for place in range(3):
        card(tmp_path, f"Equal{place}", memory=100, noise=noise, rounds=rounds, seed=100 * seed + place)
    assert "lead" not in said(tmp_path) and "against 1" not in said(tmp_path)
    card(tmp_path, "Fast", memory=100 * factor, noise=noise, rounds=rounds, seed=seed)
    found = re.search(r"Fast is ~?([\d.]+)x as fast as Equal\d \(([\d,]+) against ([\d.]+) GB/s", said(tmp_path))
    ratio, fast, slow = (float(text.replace(",", "")) for text in found.groups())
    assert ratio == pytest.approx(fast / slow, rel=0.015)
