"""Which launches are timed, which are dropped as warm-up, and when their outputs are checked."""

import itertools
from types import SimpleNamespace

import pytest

from harness.errors import WrongResult
from harness.worker.workload import Budget, Work, sample, sample_warm


@pytest.mark.parametrize("fault", ["stops working", "is wrong in the loop", None])
def test_a_warm_loop_does_nothing_between_its_calls_and_is_still_checked(fault):
    events, result, numbers = [], [None], itertools.count()

    def call():
        events.append("call")
        number = next(numbers)
        if fault != "stops working" or number < 2:
            result[0] = "wrong" if fault == "is wrong in the loop" and number == 5 else "right"

    def reset():
        events.append("reset")
        result[0] = "poison"

    def verify(_):
        events.append("verify")
        if result != ["right"]:
            raise WrongResult(result[0])
        return 0

    if fault:
        with pytest.raises(WrongResult):
            sample_warm(Work([call], reset, verify), Budget(0, 5, 5))
    else:
        assert len(sample_warm(Work([call], reset, verify), Budget(0, 5, 5)).seconds) == 5
        assert events == ["reset", *["call"] * 6, "verify", "reset", "call", "verify"]


@pytest.mark.parametrize(
    ("copies", "budget", "kept"),
    [
        pytest.param(1, Budget(0, 2, 9), [2, 3], id="the first launch is cold"),
        pytest.param(2, Budget(0, 2, 9), [2, 4], id="a lead-in needs no warm-up"),
        pytest.param(1, Budget(0, 2, 9, warm_up=3), [4, 5], id="a warm-up"),
        pytest.param(1, Budget(4, 2, 9, warm_up=3), [4, 5, 6, 7], id="the budget begins after the warm-up"),
        pytest.param(1, Budget(99, 2, 3), [2, 3, 4], id="no more than the most"),
    ],
)
def test_which_launches_are_kept(monkeypatch, copies, budget, kept):
    """Each launch takes a second, and its sample is its number."""
    launched = []

    def clock(launches):
        launched.append(launches)
        return len(launched)

    monkeypatch.setattr("harness.worker.workload.time", SimpleNamespace(perf_counter=lambda: len(launched)))
    workloads = [Work([], lambda: None, lambda inputs: 0)] * copies
    assert sample(workloads, clock, budget).seconds == kept


@pytest.mark.parametrize(("times", "count"), [([1, 1.002], 5), ([1, 1.004], 20), ([1, None], 10)])
def test_samples_that_agree_end_the_sampling_early(times, count):
    upcoming = itertools.cycle(times)
    budget = Budget(seconds=99, least=5, most=20, agreement=0.003)
    assert len(sample([Work([], lambda: None, lambda inputs: 0)], lambda _: next(upcoming), budget).seconds) == count


@pytest.mark.parametrize(("copies", "kept"), [(1, [4, 6]), (2, [4, 8])])
def test_slow_restoring_stands_for_the_warm_up_only_if_a_launch_leads_in(monkeypatch, copies, kept):
    """Restoring and launching each take a second, and a sample is the time at its end."""
    events = []

    def happen(*_):
        events.append(None)
        return len(events)

    monkeypatch.setattr("harness.worker.workload.time", SimpleNamespace(perf_counter=lambda: len(events)))
    assert sample([Work([], happen, lambda inputs: 0)] * copies, happen, Budget(0, 2, 9, warm_up=1)).seconds == kept
