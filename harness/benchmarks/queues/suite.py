"""The suite `queues`. One case gives its main results, and each point of its two curves is a case of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.benchmarks.queues import measure, order
from harness.benchmarks.suite import Step, Suite
from harness.declare.sources import builtin, digest, read_source
from harness.errors import Failure
from harness.model.apis import APIS
from harness.model.metrics import (
    COPIES_AT_ONCE,
    COPY_BESIDE_KERNEL,
    EVENT_HAND_OVER,
    GRAPH_LAUNCH,
    HOST_CLOCK,
    KERNELS_AT_ONCE,
    QUEUES,
    WITH_EVENTS,
    About,
)
from harness.model.options import Options
from harness.model.records import Case, ConformanceRecord, Measurement
from harness.model.units import AT_ONCE
from harness.words import counted
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

QUEUE_COUNTS = (1, 2, 4, 8, 16, 32, 64)
MOST_QUEUES = QUEUE_COUNTS[-1]
# By the number of kernels on each queue.
CURVES = {1: "kernels at once, with one on each queue", 2: "kernels at once, with two on each queue"}
OUT_OF_ORDER = "one out-of-order queue"
EVENT_ORDER = "event order"  # the name of the conformance test
DETAIL_ROUNDS = 3
# The results that are the time for each of so many launches.
LAUNCHES_OF_DELAY = {EVENT_HAND_OVER: measure.HAND_OVERS, GRAPH_LAUNCH: measure.RECORDED_LAUNCHES}


def _variant(queues: int, each: int) -> str:
    return counted(queues, "queue") + (" with two each" if each == 2 else "")


POINTS = {_variant(queues, each): (queues, each) for each in CURVES for queues in QUEUE_COUNTS}


def blank(kind: str, metric: str, variant: str = "") -> Measurement:
    """Return an empty row for a kind of device. On a CPU, what runs at once depends on which cores are free."""
    curve = CURVES[POINTS[variant][1]] if variant in POINTS else ""
    about = About(
        noise="host" if kind == "gpu" else "unsteady",
        headline=not variant,
        group=QUEUES,
        curve=curve,
        x_unit="queues" if curve else "",
    )
    row = Measurement(benchmark=QUEUES, variant=variant, metric=metric, method=HOST_CLOCK, unit=AT_ONCE, about=about)
    if metric not in LAUNCHES_OF_DELAY:
        return row
    about = replace(about, view="delays", headline=False)
    return replace(row, unit="us", work=LAUNCHES_OF_DELAY[metric], about=about)


def _main_steps(worker: Worker, source: str) -> Iterator[Step]:
    """Yield the steps in an order in which none changes the result of a later one.

    Once a CUDA stream has waited for another, every launch of that process takes 0.2 us longer, so the graph is first.
    The steps that need only a few queues follow, since among 64 those might come to share a hardware queue.
    """
    kind = worker.device.kind
    yield Step(worker, measure.recorded_launches, [blank(kind, GRAPH_LAUNCH)], (source,))
    yield Step(worker, measure.hand_over, [blank(kind, EVENT_HAND_OVER)], (source,))
    yield Step(worker, measure.overlaps, [blank(kind, COPIES_AT_ONCE), blank(kind, COPY_BESIDE_KERNEL)], (source,))

    yield Step(worker, measure.on_queues, [blank(kind, KERNELS_AT_ONCE)], (source, MOST_QUEUES, 1))
    rows = [blank(kind, KERNELS_AT_ONCE, WITH_EVENTS)]
    yield Step(worker, measure.on_queues, rows, (source, MOST_QUEUES, 1, True), most_rounds=DETAIL_ROUNDS)
    if worker.backend == "opencl":
        rows = [blank(kind, KERNELS_AT_ONCE, OUT_OF_ORDER)]
        yield Step(worker, measure.out_of_order, rows, (source,), most_rounds=DETAIL_ROUNDS)


def _point_step(worker: Worker, source: str, variant: str) -> Step:
    queues, each = POINTS[variant]
    rows = [blank(worker.device.kind, KERNELS_AT_ONCE, variant)]
    return Step(worker, measure.on_queues, rows, (source, queues, each), most_rounds=DETAIL_ROUNDS)


def _test_order(worker: Worker, source: str) -> ConformanceRecord:
    """Return whether the driver keeps the order that events promise."""
    record = ConformanceRecord(
        card=worker.card, backend=worker.device.backend, benchmark=QUEUES, variant=EVENT_ORDER, kind="test"
    )
    try:
        violations = worker.call(0, order.count_violations, source)
    except Failure as failure:
        return replace(record, status=failure.status, reason=str(failure))
    finally:
        if worker.device.exclusive:  # or the next API's worker could not open the card
            worker.stop()
    forms = dict(sorted(violations.items(), key=lambda item: -item[1]))
    record = replace(record, forms=forms, error=0)
    worst, count = next(iter(forms.items()))
    if count:
        reason = f"{worst} did not wait for its event, in {count} of {order.TRIES} tries"
        return replace(record, status="wrong", reason=reason)
    return record


class Queues(Suite):
    name = QUEUES
    summaries: Mapping[str, str] = {name: "Kernels and copies at once; the cost of events and graphs"}

    def knows(self, name: str) -> bool:
        return name in (QUEUES, EVENT_ORDER)

    def default(self, options: Options) -> Iterable[str]:
        if options.size or options.config:
            return []
        return self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        sources = {api: read_source(builtin("queues", api)) for api in APIS}
        hashes = {api: digest(source) for api, source in sources.items()}
        main = Case(suite=QUEUES, benchmark=QUEUES, sources=sources, hashes=hashes)
        if name == EVENT_ORDER:
            return [replace(main, variant=EVENT_ORDER)]
        return [main, *(replace(main, variant=variant, x=queues) for variant, (queues, _) in POINTS.items())]

    def test(self, context: RunContext) -> None:
        cases = [case for case in context.run.of_card(context.card).all(Case) if case.suite == self.name]
        with_test = [case for case in cases if case.variant in ("", EVENT_ORDER)]
        if with_test:
            for worker in context.workers:
                context.run.append(_test_order(worker, with_test[0].sources[worker.device.backend]))

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterator[Step]:
        # A result belongs to the last case that fits it, and the main case fits them all.
        cases = sorted(cases, key=lambda case: not case.is_whole_benchmark)
        for case in cases:
            context.run.append(case)
        for worker in context.workers:
            api = worker.device.backend
            for case in cases:
                if case.is_whole_benchmark:
                    yield from _main_steps(worker, case.sources[api])
                elif case.variant in POINTS:
                    yield _point_step(worker, case.sources[api], case.variant)
