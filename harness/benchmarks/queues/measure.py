"""The worker's part of `queues`. docs/queues.md explains each result. Everything is timed by the host's clock."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from statistics import median

import numpy as np
from msgspec.structs import replace

from harness.backends.direct import DirectCall
from harness.backends.protocol import Event, Launch
from harness.benchmarks.queues.pool import TRIES, Job, LoneLaunch, QueuePool, least_seconds, pool_of, seconds_of
from harness.errors import WrongResult
from harness.model.records import Measurement
from harness.worker.compare import POISON
from harness.worker.device_context import DeviceContext
from harness.worker.workload import Budget

# How long each queue is kept busy. Launching on 64 queues must take only a small part of that.
QUEUE_SECONDS = {"gpu": 0.004, "cpu": 0.001}
OUT_OF_ORDER_KERNELS = 16
COPY_BYTES = 16 * 2**20
HAND_OVERS = 100  # in one sample
CHAINS_ON_A_PAIR = 5
RECORDED_LAUNCHES = 500

HEADLINE_BUDGET = Budget(seconds=0.02, least=2, most=5)
CURVE_BUDGET = Budget(seconds=0.008, least=1, most=3)
SHORT_BUDGET = Budget(seconds=0.015, least=3, most=9)


def _samples(take: Callable[[], float], budget: Budget) -> list[float]:
    samples: list[float] = []
    deadline = time.perf_counter() + budget.seconds
    while not budget.is_spent(len(samples), out_of_time=time.perf_counter() >= deadline):
        samples.append(take())
    return samples


def _kernels_at_once(jobs: Sequence[Job], each: int, lone: LoneLaunch, with_events: bool = False) -> float:
    """Launch each job so many times, and return how many kernels ran at once on average."""
    for job in jobs:
        job.state.reset(lone.laps)
    # A queue gets all its kernels before the next gets any. Where queues share a hardware queue, that blocks them.
    launches: list[Launch] = []
    for job in jobs:
        launches += [partial(job.queue.submit, job.launch) if with_events else job.launch] * each
    seconds = seconds_of(launches, list(dict.fromkeys(job.queue for job in jobs)))
    for number, job in enumerate(jobs, 1):
        job.state.verify([job.term] * each, f"kernel {number} of {len(jobs)}")
    return len(launches) * lone.seconds / seconds


def on_queues(
    context: DeviceContext, rows: list[Measurement], source: str, queues: int, each: int, with_events: bool = False
) -> list[Measurement]:
    """Measure how many kernels run at once, with `each` of them on each of so many queues."""
    [row] = rows
    pool = pool_of(context, source)
    jobs = pool.jobs(queues)
    lone = pool.lone_launch(QUEUE_SECONDS[context.info.kind] / each)
    budget = HEADLINE_BUDGET if row.about.headline else CURVE_BUDGET
    return [replace(row, samples=_samples(lambda: _kernels_at_once(jobs, each, lone, with_events), budget))]


def out_of_order(context: DeviceContext, rows: list[Measurement], source: str) -> list[Measurement]:
    """Measure how many kernels of one out-of-order queue run at once."""
    [row] = rows
    pool = pool_of(context, source)
    queue = context.device.new_queue(out_of_order=True)
    jobs = [pool.new_job(queue) for _ in range(OUT_OF_ORDER_KERNELS)]
    seconds_of([job.launch for job in jobs], [queue])
    lone = pool.lone_launch(QUEUE_SECONDS[context.info.kind] / 2)
    # A single sample would not do: on a CPU, the first can find the driver's threads asleep and take twice as long.
    return [replace(row, samples=_samples(lambda: _kernels_at_once(jobs, 1, lone), SHORT_BUDGET))]


class _Copies:
    """An upload on one queue and a download on another, of the same pinned data."""

    def __init__(self, context: DeviceContext, first: Job, second: Job) -> None:
        self.device = device = context.device
        self.sent = device.pinned(COPY_BYTES).view(np.uint32)
        self.received = device.pinned(COPY_BYTES).view(np.uint32)
        self.sent[:] = np.arange(len(self.sent), dtype=np.uint32)
        self.target = device.allocate(COPY_BYTES)
        origin = device.allocate(COPY_BYTES)
        device.write(origin, self.sent)
        self.upload = first.queue.copying(self.target, self.sent, to_device=True)
        self.download = second.queue.copying(origin, self.received, to_device=False)

    def poison(self) -> None:
        self.received[:] = POISON
        self.device.write(self.target, self.received)

    def verify_download(self, beside: str) -> None:
        if not np.array_equal(self.received, self.sent):
            raise WrongResult(f"a copy to the host beside {beside} gave wrong data")

    def verify_upload(self, beside: str) -> None:
        self.received[:] = POISON
        self.device.read(self.target, self.received)
        if not np.array_equal(self.received, self.sent):
            raise WrongResult(f"a copy to the device beside {beside} gave wrong data")


def overlaps(context: DeviceContext, rows: list[Measurement], source: str) -> list[Measurement]:
    """Measure how far an upload overlaps with a download, and with a kernel that takes as long.

    Checking a copy takes far longer than making it. So each pair is checked once after its loop, on poisoned targets.
    """
    both_ways_row, beside_kernel_row = rows
    pool = pool_of(context, source)
    first, second = pool.jobs(2)
    copies = _Copies(context, first, second)
    queues = [first.queue, second.queue]
    upload_seconds = least_seconds(copies.upload, first.queue)

    def with_upload(other: DirectCall) -> list[float]:
        in_turn = upload_seconds + least_seconds(other, second.queue)
        return _samples(lambda: in_turn / seconds_of([other, copies.upload], queues), SHORT_BUDGET)

    both_ways = with_upload(copies.download)
    copies.poison()
    seconds_of([copies.download, copies.upload], queues)
    copies.verify_download("one to the device")
    copies.verify_upload("one to the host")

    second.state.reset(pool.laps_for(upload_seconds))
    beside_kernel = with_upload(second.launch)
    copies.poison()
    seconds_of([second.launch, copies.upload], queues)
    copies.verify_upload("a kernel")
    second.state.verify([second.term] * (TRIES + len(beside_kernel) + 1), "a kernel beside a copy")
    return [replace(both_ways_row, samples=both_ways), replace(beside_kernel_row, samples=beside_kernel)]


class _Chain:
    """Tiny kernels on one state that take turns on two queues, behind a blocking kernel."""

    def __init__(self, pool: QueuePool, blocker: Job, other: Job) -> None:
        self.blocker = blocker
        self.queues = [other.queue, self.blocker.queue]
        self.state = pool.new_state()
        self.links = [pool.new_job(queue, self.state) for queue in self.queues] * (HAND_OVERS // 2)
        self.queueing_seconds = 0.0  # that the host took to submit the last chain

    def _submit(self, links: Sequence[Job], events: list[Event]) -> None:
        started = time.perf_counter()
        events.append(self.blocker.queue.submit(self.blocker.launch))
        for link in links:
            events.append(link.queue.submit(link.launch, after=events[-1]))
        self.queueing_seconds = time.perf_counter() - started

    def seconds(self, links: Sequence[Job]) -> float:
        """Return the seconds that the blocking kernel and these links take, and verify their order."""
        self.state.reset(laps=0)
        events: list[Event] = []  # they are kept until the clock has stopped, since releasing them takes time
        seconds = seconds_of([partial(self._submit, links, events)], self.queues)
        self.state.verify([link.term for link in links], "a chain of kernels that wait for each other's events")
        return seconds


def _hand_over_seconds(pool: QueuePool, blocker: Job, other: Job) -> list[float]:
    """Time a chain of hand-overs. It is queued while a blocking kernel runs, so the host's calls do not count."""
    chain = _Chain(pool, blocker, other)
    blocker.state.reset(laps=0)
    chain.seconds(chain.links)  # the first events are slow to make
    chain.seconds(chain.links)
    blocker.state.reset(pool.laps_for(2 * chain.queueing_seconds))
    blocking_seconds = min(chain.seconds([]) for _ in range(TRIES))
    return [chain.seconds(chain.links) - blocking_seconds for _ in range(CHAINS_ON_A_PAIR)]


def hand_over(context: DeviceContext, rows: list[Measurement], source: str) -> list[Measurement]:
    """Time hand-overs on each pair of three queues, and keep the slowest pair's.

    NVIDIA's queues fall into two groups at random, and a hand-over within a group takes up to twice as long as one
    between them. Among three queues there is always such a pair, so the slowest is the same in every process.
    """
    [row] = rows
    pool = pool_of(context, source)
    taken = max((_hand_over_seconds(pool, *pair) for pair in combinations(pool.jobs(3), 2)), key=median)
    samples = [seconds for seconds in taken if seconds > 0]
    rejected = len(taken) - len(samples)
    if not samples:
        return [replace(row, status="skipped", reason="the blocking kernel's time varied too much", rejected=rejected)]
    return [replace(row, samples=samples, rejected=rejected)]


def recorded_launches(context: DeviceContext, rows: list[Measurement], source: str) -> list[Measurement]:
    """Time a CUDA graph or a command buffer of tiny kernels, from its launch until it has ended."""
    [row] = rows
    pool = pool_of(context, source)
    [job] = pool.jobs(1)
    launch_all = job.queue.recorded(pool.kernel, job.state.arguments(job.term), RECORDED_LAUNCHES)
    job.state.reset(laps=0)
    seconds_of([launch_all], [job.queue])  # the first launch uploads the graph
    samples = _samples(lambda: seconds_of([launch_all], [job.queue]), SHORT_BUDGET)
    job.state.verify([job.term] * (RECORDED_LAUNCHES * (1 + len(samples))), "the recorded kernels")
    return [replace(row, samples=samples)]
