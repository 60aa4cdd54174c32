"""The methods of `queues`, and the kernels of `atomics`, `int64` and the strides, on every device present."""

import pytest
from devices import launch, main_context, start  # noqa: F401

from harness.backends.direct import DirectCall
from harness.benchmarks.kernels.builtin import INSTRUCTIONS, built_in
from harness.benchmarks.queues import measure, order
from harness.benchmarks.queues.pool import QueuePool, pool_of
from harness.benchmarks.queues.suite import blank
from harness.declare.sources import builtin, read_source
from harness.errors import Unsupported, WrongResult
from harness.worker.problem import Problem

# Each method, with how many rows it fills and its further arguments.
METHODS = {
    "on_queues": (1, 4, 2),
    "out_of_order": (1,),
    "overlaps": (2,),
    "hand_over": (1,),
    "recorded_launches": (1,),
}
KERNELS = [built_in(benchmark.name, benchmark.variant) for benchmark in INSTRUCTIONS]
KERNELS += [built_in("strides", "32 B apart"), built_in("misaligned", "by 4 B")]


@pytest.fixture(autouse=True)
def small_copies(monkeypatch):
    monkeypatch.setattr(measure, "COPY_BYTES", 2**20)
    yield
    pool_of.cache_clear()


def source_for(context):
    return read_source(builtin("queues", context.info.backend))


def run(context, method):
    row_count, *args = METHODS[method]
    try:
        return getattr(measure, method)(context, [blank("cpu", "any")] * row_count, source_for(context), *args)
    except Unsupported as reason:
        assert method in ("out_of_order", "recorded_launches")
        pytest.skip(str(reason))


def lose(monkeypatch, queue_type, method, which):
    """Make the commands from this method of a queue do nothing, if `which` says so of its arguments."""
    real = getattr(queue_type, method)

    def faulty(queue, *args, **named):
        command = real(queue, *args, **named)
        return DirectCall.without_the_driver(command) if which(*args, **named) else command

    monkeypatch.setattr(queue_type, method, faulty)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_verified_samples(context, method):
    for row in run(context, method):
        assert row.rejected or min(row.samples) > 0


@pytest.mark.parametrize("with_events", [False, True])
def test_launches_ask_for_events_only_where_the_result_says_so(context, monkeypatch, with_events):
    queue_type = type(context.device.new_queue())
    real, events = queue_type.submit, []
    monkeypatch.setattr(queue_type, "submit", lambda queue, command: events.append(real(queue, command)))
    [row] = measure.on_queues(context, [blank("cpu", "any")], source_for(context), 3, 1, with_events)
    assert len(events) == 3 * len(row.samples) * with_events


@pytest.mark.parametrize("method", ["on_queues", "out_of_order"])
def test_a_lost_launch_is_found(context, monkeypatch, method):
    pool_of(context, source_for(context)).jobs(2)
    lose(monkeypatch, type(context.device.new_queue()), "launching", lambda kernel, args: True)
    with pytest.raises(WrongResult, match=r"kernel \d+ of"):
        run(context, method)


@pytest.mark.parametrize(("upload", "words"), [(True, "to the device beside"), (False, "to the host beside")])
def test_a_lost_copy_is_found(context, monkeypatch, upload, words):
    queue_type = type(context.device.new_queue())
    lose(monkeypatch, queue_type, "copying", lambda buffer, array, to_device: to_device == upload)
    with pytest.raises(WrongResult, match=words):
        run(context, "overlaps")


def test_a_recording_that_lacks_a_launch_is_found(context, monkeypatch):
    queue_type = type(context.device.new_queue())
    real = queue_type.recorded
    monkeypatch.setattr(queue_type, "recorded", lambda queue, kernel, args, count: real(queue, kernel, args, count - 1))
    with pytest.raises(WrongResult, match="recorded kernels"):
        run(context, "recorded_launches")


def test_events_keep_their_order(context):
    violations = order.count_violations(context, source_for(context))
    assert len(violations) >= 3 and not any(violations.values())


def test_on_cuda_the_order_is_lost_without_the_events(context, monkeypatch):
    if context.info.backend != "cuda":
        pytest.skip("an OpenCL driver may order the commands on one buffer by itself")
    queue_type = type(context.device.new_queue())
    real = queue_type.submit
    monkeypatch.setattr(queue_type, "submit", lambda queue, command, after=None: real(queue, command))
    assert any(order.count_violations(context, source_for(context)).values())


def test_a_wrong_kernel_is_found_before_anything_is_timed(context):
    with pytest.raises(WrongResult, match="a single kernel"):
        QueuePool(context, source_for(context).replace("state[0] = x;", "state[0] = x + 1;"))


@pytest.mark.parametrize("ref", KERNELS, ids=lambda ref: ref.benchmark.title)
def test_kernels_are_right_at_awkward_sizes(context, ref):
    benchmark = ref.benchmark
    sizes = [1, 4099]
    if benchmark.x or "global" in benchmark.variant:  # these are quick enough to go past the end of their table
        sizes.append(1_100_003 if benchmark.x else 70_003)
    for size in sizes:
        calls = benchmark.calls(context.info.backend, size, start(context, benchmark, size))
        [workload] = Problem(context, ref, size).bind(calls)
        with pytest.raises(WrongResult):
            workload.reset()
            workload.verify(True)
        launch(workload)
        workload.verify(True)


def test_the_hand_over_is_that_of_the_slowest_pair(context, monkeypatch):
    times = iter([[1.7, 1.8, 9.0], [3.4, 3.5, 3.6], [1.6, 1.7, 1.8]])
    monkeypatch.setattr(measure, "_hand_over_seconds", lambda *pair: next(times))
    [row] = measure.hand_over(context, [blank("cpu", "any")], source_for(context))
    assert row.samples == [3.4, 3.5, 3.6]
