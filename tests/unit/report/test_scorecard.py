"""What `compare` opens with."""

import re
from statistics import geometric_mean

import pytest
from command import ROOT
from msgspec.structs import replace
from stored import H100, H200, edited, invoke, measurements, unpack
from synthetic import FakeResult, make_card, write_run
from wording import fits_80_columns, flowing

import harness
from harness.model.metrics import HOST_CLOCK

EXAMPLE = ROOT / "results/example-h200.jsonl"


def scores(*paths, **options):
    return harness.scorecard(*paths, **options).pivot(index="name", columns="score", values="value")


def test_a_card_against_the_references_says_which_generation_wins():
    text = invoke("compare", EXAMPLE, "--reference")
    rows = text.split("\u2500\n")[1].splitlines()[:26]
    assert fits_80_columns(text) and rows[0].split()[:3] == ["NVIDIA", "H200", "Hopper"]
    assert text.count("GTX 480") == 1
    memory = [float(found[1].replace(",", "")) for line in rows if (found := re.search(r" ~([\d,.]+)", line))]
    assert len(memory) > 20 and memory == sorted(memory, reverse=True)
    assert re.search(r"Fermi +Kepler +GCN +Hopper\n", text)
    assert re.search(
        r"Hopper leads this table in memory bandwidth: NVIDIA H200 is ~5.\d\dx as fast as Radeon", flowing(text)
    )


def test_no_column_of_the_scorecard_mixes_two_measures_of_latency():
    table = scores(EXAMPLE, reference=True)
    assert table.latency.dropna().to_dict() == pytest.approx({"NVIDIA H200": 9.32}, rel=0.01)
    assert table.queued_to_start["NVIDIA H200"] == pytest.approx(7.10, rel=0.01)
    assert table.queued_to_start["GeForce GTX 480"] == pytest.approx(7.56, rel=0.01)
    assert "queued_to_start" not in scores(EXAMPLE)


def test_only_a_difference_in_copies_or_latency_may_be_the_hosts(tmp_path):
    for name, factor in ("A", 1), ("B", 2):
        results = [
            FakeResult("reduction", 1000 * factor),
            FakeResult("transfer", 10 * factor, metric="to_device", method=HOST_CLOCK, peak=""),
            FakeResult("latency", 10 / factor, "us", "round_trip", 0, method=HOST_CLOCK, peak=""),
        ]
        write_run(tmp_path, results, cards=[make_card(name, apis=["cuda"])])
    differences = invoke("compare", tmp_path).split("The largest real differences between devices")[1]
    items = map(flowing, differences.split("\n\n")[0].split("\n- ")[1:])
    assert {item.split()[0]: "The cause may be the hosts" in item for item in items} == {
        "reduction": False,
        "copy": True,
        "round": True,
    }


def test_watts_that_were_drawn_share_no_row_with_rated_ones():
    rows = [line.split("  ") for line in invoke("compare", EXAMPLE, "--reference").splitlines()]
    counts = {(cells[1], len(list(filter(None, cells))) - 1) for cells in rows if "watt" in "".join(cells[1:2])}
    assert {count for name, count in counts if name == "for each watt drawn"} == {1}
    assert any(name == "for each rated watt" for name, _ in counts)
    table = harness.scorecard(EXAMPLE, reference=True).query("per_watt > 0")
    assert set(table.query("watts == 'drawn'").name) == {"NVIDIA H200"} and set(table.watts) == {"drawn", "rated"}


def test_a_card_of_no_known_generation_is_not_left_out_of_the_generations(tmp_path):
    for name, architecture, value in (("Old", "Kepler", 200), ("Newer", "Ampere", 1400), ("Newest", "", 3500)):
        write_run(tmp_path, [FakeResult(value=value)], cards=[replace(make_card(name), architecture=architecture)])
    assert "in memory bandwidth: Newest is 2.50x as fast as Newer" in flowing(invoke("compare", tmp_path))


def test_a_score_is_the_geometric_mean_of_what_the_cards_share(tmp_path):
    def card(name, values, **more):
        results = [FakeResult(benchmark, value) for benchmark, value in values.items()]
        results += [
            FakeResult(app, value, "Gkeys/s", "throughput", about={"group": "apps"}) for app, value in more.items()
        ]
        return write_run(tmp_path, results, cards=[make_card(name)], noise=1e-6).path

    a = card("A", {"copy": 100, "triad": 400, "fill": 9000}, sort=10, scan=10, only_here=1)
    b = card("B", {"copy": 900, "triad": 100}, sort=80, scan=5)
    table = scores(a, b)
    assert table.memory.to_dict() == pytest.approx({"A": 200, "B": 300}, rel=1e-4)
    assert table.apps.to_dict() == pytest.approx({"A": 1, "B": 2}, rel=1e-4)
    assert scores(a, b, baseline="B").apps["A"] == pytest.approx(0.5, rel=1e-4)
    text = flowing(invoke("compare", a, b))
    assert "the kernels copy and triad" in text and "2 application kernels, against A" in text
    assert text.index("B Syn") < text.index("A Syn")
    assert re.search(r"copy 16M on \w+: B is 9.00x as fast as A", text)


def test_real_cards_are_scored_at_one_size_on_their_better_api(tmp_path):
    runs = unpack(H200, tmp_path), unpack(H100, tmp_path)
    results = harness.load(runs[0]).query("size == 2**28 and ceiling == 'memory' and benchmark != 'memset'")
    assert scores(*runs).memory["NVIDIA H200"] == pytest.approx(
        geometric_mean(results.groupby("benchmark").value.max())
    )


def test_an_unlike_or_failed_result_is_marked_and_not_scored_as_a_difference(tmp_path):
    def changed(lines):
        for m in measurements(lines, benchmark="fp32"):
            m["math"] = "strict"
        for m in measurements(lines, benchmark="fp64"):
            m |= {"status": "wrong", "reason": "off", "samples": []}
        lines[0]["options"]["label"] = "later"

    runs = unpack(H200, tmp_path), edited(H200, tmp_path, changed)
    table = harness.scorecard(*runs).set_index(["name", "score"])
    assert table.rough["NVIDIA H200, later"].to_dict() == {
        "memory": False,
        "single": True,
        "latency": False,
        "FFT": False,
    }
    assert "NVIDIA H200, later failed in fp64" in invoke("compare", *runs)


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (FakeResult(value=1000.5), "None of these is clearly ahead of all the others."),
        (FakeResult(value=1100), "New leads this table in memory bandwidth: New is 1.10x as fast as Old"),
        (
            FakeResult(value=9000, size=2**10, fields={"footprint": 1}),
            "None of these is clearly ahead of all the others.",
        ),
    ],
)
def test_a_generation_leads_only_by_a_real_difference(tmp_path, result, said):
    for name, own in (("Old", FakeResult()), ("New", result)):
        write_run(tmp_path, [own], cards=[replace(make_card(name), architecture=name, cache=2**20)], noise=1e-5)
    assert said in flowing(invoke("compare", tmp_path))


def test_a_card_with_no_api_in_common_is_among_the_largest_differences(tmp_path):
    for name, api, value in (("A", "cuda", 1400), ("B", "cuda", 1000), ("C", "opencl", 200)):
        path = write_run(tmp_path, [FakeResult(value=value)], cards=[make_card(name, apis=[api])], noise=1e-5).path
    assert "A on CUDA is 7.00x as fast as C on OpenCL" in flowing(invoke("compare", tmp_path))
    path = path.rename(tmp_path / "new.jsonl")
    assert set(harness.scorecard(tmp_path, baseline="new.jsonl").against) == {"C"}


def test_a_later_start_is_among_the_differences_between_devices(tmp_path):
    for name, microseconds in (("A", 7), ("B", 70)):
        start = FakeResult("latency", microseconds, "us", "call_to_start", 0, method="GPU clock")
        write_run(tmp_path, [FakeResult(), start], cards=[make_card(name)], noise=1e-5)
    assert re.search(r"submit to start on \w+: B takes 10.0x as long as A", invoke("compare", tmp_path))


def test_a_score_above_the_peak_is_marked(tmp_path):
    write_run(tmp_path, [FakeResult(value=5000)], noise=0)
    text = flowing(invoke("compare", tmp_path))
    assert "5,000*" in text and "* Not a fair comparison (it is above the theoretical peak)." in text


def test_a_users_gcn_card_joins_the_published_gcn_cards(tmp_path):
    card = replace(make_card("Hawaii", apis=["opencl"]), architecture="GCN 2")
    write_run(tmp_path, [FakeResult(value=200)], cards=[card])
    text = flowing(invoke("compare", tmp_path, "--reference"))
    assert "Hawaii GCN 2" in text and "The best of each generation Fermi Kepler GCN ─" in text
