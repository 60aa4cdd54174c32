"""The terminal, Markdown, the page and Python give the same answers, for any number of APIs and for any metric."""

import re

import pytest
from command import ROOT
from pages import Page
from stored import invoke
from synthetic import FakeResult, write_run
from wording import flowing

import harness
from harness.analysis.device_runs import cards_of
from harness.analysis.results import results_of
from harness.analysis.summary.device import DeviceSummary
from harness.model import metrics
from harness.output.markdown import to_markdown
from harness.report.findings import findings
from harness.report.tables import all_tables, main_tables

DIFFERENCE = re.compile(
    r"(CUDA|OpenCL) (?:is|takes|runs) ([\d.]+)x as (?:fast|long|many at once) as (?:CUDA|OpenCL) \("
)


@pytest.mark.parametrize("name", ["example-h200", "example-h100"])
def test_every_output_names_the_same_differences_between_the_apis(tmp_path, name):
    run = ROOT / f"results/{name}.jsonl"
    page = Page.of(tmp_path, run).text
    table = harness.summary(run)
    texts = [invoke("show", run), invoke("compare", run), invoke("compare", run, "--markdown"), page]
    found = [DIFFERENCE.findall(flowing(text)) for text in [*texts, table.attrs["markdown"]]]
    assert len(found[0]) >= 5 and all(one == found[0] for one in found)
    assert [f"{ratio:.2f}" for ratio in table.ratio] == [ratio for _, ratio in found[0]]
    assert ((table.ratio_low > 1) & (table.ratio_low < table.ratio) & (table.ratio < table.ratio_high)).all()


def summary_of(run, more=lambda result: []):
    results = results_of(run)
    results += [added for result in results for added in more(result)]
    [device_run] = cards_of(run, results)
    return DeviceSummary.of(device_run)


def test_a_third_api_gets_its_column_and_its_place_in_the_answer(tmp_path):
    def twice_as_fast_on_hip(result):
        if result.backend != "cuda":
            return []
        factor = 0.5 if result.less_is_better else 2
        scaled = {name: factor * getattr(result.stats, name) for name in ("value", "low", "high", "lowest", "highest")}
        return [result.with_provenance(backend="hip").with_stats(**scaled)]

    device = summary_of(write_run(tmp_path, noise=1e-5), twice_as_fast_on_hip)
    assert "CUDA, OpenCL and hip were compared" in to_markdown(findings(device))
    assert "reduction 16M: hip is 2.00x as fast as" in to_markdown(findings(device))
    for tables in (main_tables, all_tables):
        text = to_markdown(tables(device))
        assert "| CUDA | OpenCL | hip | faster |" in text
        assert re.search(r"\| reduction 16M \| GB/s \| 1,000 \S+ \| 1,000 \S+ \| 2,000 \S+ \| hip 2.00x \|", text)
        assert re.search(r"\| round trip \| 8.00 .*\| 8.00 .*\| 4.00 .*\| hip 2.00x \|", text)


def test_a_declared_metric_appears_where_its_role_says(tmp_path, monkeypatch):
    monkeypatch.setitem(metrics.METRICS, "hand_over", None)  # so that it is removed afterwards
    name = metrics.declare("hand_over", "hand-over by event", metrics.Role.DELAY, "A hand-over joins two queues.")
    delay = {"unit": "us", "metric": name, "size": 0, "about": {"view": "delays", "noise": "host"}}
    run = write_run(
        tmp_path,
        [FakeResult("queues", 5, backends=["cuda"], **delay), FakeResult("queues", 15, backends=["opencl"], **delay)],
    )
    device = summary_of(run)
    assert "hand-over by event: OpenCL takes 3.00x as long as CUDA" in to_markdown(findings(device))
    latency = to_markdown(main_tables(device))
    assert latency.startswith("#### Latency") and "| hand-over by event |" in latency and "joins two queues" in latency
