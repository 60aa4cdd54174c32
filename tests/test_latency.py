import pytest
from devices import rig  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import Unsupported, WrongResult
from harness.suites.latency import gpuclock
from harness.suites.latency import measure as latency


def test_every_method_gives_a_distribution(rig):
    gpu_clock, rows = "ptx" in rig.side.features, {}
    for function, blanks in latency.plan(rig.side.backend, gpu_clock):
        if function is not latency.driver_stamps or rig.side.backend == "opencl":  # CUPTI needs its own process
            rows |= {(row.variant, row.metric): row for row in function(rig, blanks, 50)}
    for variant in ("", "after idle", "fresh buffers"):
        assert len(rows[variant, "round_trip"].samples) == 50
    assert rows["", "launch_interval"].work == 100 and len(rows["", "first_launch"].samples) == 1
    if gpu_clock:
        start = rows["", "call_to_start"]
        assert len(start.samples) + start.rejected == 50 and start.bound_us > 0
    if rig.side.backend == "opencl":
        assert rows["fresh buffers", "submit_to_start"].method == "OpenCL events"


def test_launches_that_did_not_run_are_caught(rig, monkeypatch):
    monkeypatch.setattr(rig.device, "bind", lambda *args: lambda: None)
    with pytest.raises(WrongResult, match="0 of 10 launches ran"):
        latency.round_trips(rig, latency.blanks("", "host clock", ["round_trip"]), 10)


def test_stamps_out_of_order_are_rejected_and_counted(rig, monkeypatch):
    def stamps(launch, prepare, count):
        for _ in range(count):
            launch()
        return [(10, 20, 50, 90)] * 7 + [(10, 60, 50, 90), (0, 0, 50, 90), (10, 10, 50, 90)]

    monkeypatch.setattr(rig.device, "stamps", stamps)
    rows = latency.driver_stamps(rig, latency.blanks("", "any", latency.INTERVALS), 10)
    assert [(row.rejected, row.samples[0] * 1e9) for row in rows] == [
        (3, pytest.approx(10)),
        (2, pytest.approx(30)),
        (2, pytest.approx(40)),
        (2, pytest.approx(40)),
    ]


@given(
    offset=st.integers(-(2**62), 2**62),
    tick=st.sampled_from([32, 1024]),
    delays=st.lists(st.tuples(st.integers(100, 9000), st.integers(100, 9000)), min_size=20, max_size=50),
)
def test_the_tie_holds_the_true_offset_within_its_bound(offset, tick, delays):
    exchanges, now = [], 2**62
    for there, back in delays:
        exchanges.append((now, (now + there - offset) // tick * tick, now + there + back))
        now += there + back + 2000
    tie = gpuclock.solve(exchanges)
    assert abs(tie.offset - offset) <= tie.error


def test_drift_between_two_ties_is_interpolated():
    before, after = gpuclock.Tie(10**18, 5000, 1), gpuclock.Tie(10**18 + 10**9, 13_000, 1)
    assert gpuclock.to_host(10**18 + 250_000_000, before, after) == 10**18 + 250_007_000


def test_a_clock_that_never_answers_is_unsupported():
    with pytest.raises(Unsupported):
        gpuclock.solve([])
