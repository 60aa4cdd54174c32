"""One run from start to end: tune, then measure in rounds of fresh processes, writing as it goes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from harness import __version__
from harness.analysis.soak import timeline
from harness.analysis.table import summarize
from harness.declare.sources import builtin, digest, read_source
from harness.errors import Failure, Unsupported
from harness.files import prepare_folder
from harness.lanes.lane import Lane
from harness.lanes.process import fresh_caches
from harness.machine import host
from harness.machine.discover import Machine, best_cpu, discover, select
from harness.report.csv import write_csv
from harness.runner import steps
from harness.runner.plan import OFFLOAD, Choice, Plan, check_fit, make_plan, rounds
from harness.runner.steps import Step
from harness.runs.records import (
    APIS,
    FORMAT,
    NAMES,
    Backend,
    Card,
    Declared,
    End,
    Header,
    Options,
    Side,
    Soak,
)
from harness.runs.store import Run, create_run, new_id
from harness.suites.catalog import Ref
from harness.tuning.choose import Outcome, choose
from harness.tuning.prebuild import prebuild
from harness.worker.cores import usable_cores


class Progress:
    """Hears how a run is going. This one stays silent."""

    def started(self, run: Run, warnings: Sequence[str]) -> None:
        pass

    def working(self, task: str, fraction: float) -> None:
        pass


@dataclass
class Session:
    run: Run
    environment: dict[str, str]
    progress: Progress
    cpus: list[Card] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    rounds_done: int = 0

    def lane(self, card: Card, backend: Backend, side: Side | None, tracing: bool = False) -> Lane:
        self.lanes.append(Lane(card.index, backend, side, self.run.header.options, self.environment, tracing))
        return self.lanes[-1]

    def declare(self, refs: Sequence[Ref], pairs: Mapping[str, str]) -> None:
        for ref in refs:
            b = ref.benchmark
            self.run.append(
                Declared(benchmark=b.name, variant=b.variant, hashes=b.hashes, path=ref.path, peak=b.peak, x=b.x)
            )
        for name, stem in pairs.items():
            hashes = {api: digest(read_source(builtin(stem, api))) for api in APIS}
            self.run.append(Declared(benchmark=name, hashes=hashes))

    def prepare(self, card: Card, plan: Plan) -> None:
        """Tune what the plan leaves open on this card, and add its steps."""
        lanes = [self.lane(card, api, side) for api, side in card.sides.items()]
        # `offload` sets the GPU against the same kernel on the CPU's OpenCL device.
        rivals = [self.lane(card, "cpu", cpu.sides["opencl"]) for cpu in self.cpus if card.kind == "gpu"]
        if plan.to_tune and len(lanes) > 1:
            self.progress.working("compiling", 0)
            prebuild(lanes, plan.to_tune)
        outcomes: list[Outcome] = [(x, c, None) for c in plan.tuned for x in lanes + rivals if x.backend == c.backend]
        for done, ref in enumerate(plan.to_tune):
            self.progress.working(f"tuning {ref.benchmark.title}", done / len(plan.to_tune))
            outcomes += choose(
                lanes + rivals if ref == OFFLOAD else lanes, ref, plan.sizes.get(ref, ()), self.run.append
            )
        for lane in lanes + rivals:
            lane.stop()

        planned = [step for outcome in outcomes for step in steps.kernel_steps(*outcome, plan)]
        if plan.offload and card.kind == "gpu" and not rivals:
            absent = Unsupported("the CPU has no OpenCL device; install PoCL or Intel's CPU runtime")
            choice = Choice("cpu", OFFLOAD, max(plan.offload), 0, {})
            planned += steps.kernel_steps(self.lane(card, "cpu", None), choice, absent, plan)
        if plan.transfer:
            planned += steps.transfer_steps(lanes)
        cpu = self.lane(card, "cpu", None)
        planned += [step for transform in plan.transforms for step in steps.fft_steps(lanes, cpu, transform)]
        for lane in lanes if plan.latency else ():
            planned += steps.latency_steps(lane, self.lane(card, lane.backend, lane.side, tracing=True))
        self.steps += planned

    def measure(self, count: int, wanted: Callable[[Step], bool] = lambda step: True) -> None:
        """Take more rounds. In each, the lanes have their turn one after another, each in a fresh process."""
        turns = [
            (number, lane, due)
            for number in range(self.rounds_done, self.rounds_done + count)
            for lane in self.lanes
            if (due := [s for s in self.steps if s.lane is lane and number < s.most_rounds and wanted(s)])
        ]
        self.rounds_done += count
        done, total = 0, sum(len(due) for _, _, due in turns)
        for turn, (number, lane, due) in enumerate(turns):
            # With cores to spare, the next worker imports its libraries meanwhile.
            if lane.side and lane.side.kind == "gpu" and usable_cores() >= 8:
                for _, upcoming, _ in turns[turn : turn + 3]:
                    upcoming.start()
            for step in due:
                task = f"round {number + 1}/{self.rounds_done}: {step.rows[0].benchmark} on {NAMES[lane.backend]}"
                self.progress.working(task, done / total)
                self._take(step, number)
                done += 1
            lane.stop()

    def _take(self, step: Step, number: int) -> None:
        lane = step.lane
        if number >= step.most_rounds:
            return
        rows = [replace(row, card=lane.card, backend=lane.backend, round=number) for row in step.rows]
        try:
            if step.failure:
                raise step.failure
            rows = lane.call(step.extra_seconds, step.function, rows, *step.args)
            # A later failure must land on the same rows, whichever timer they came to use.
            methods = {row.metric: row.method for row in rows}
            step.rows = [replace(row, method=methods.get(row.metric, row.method)) for row in step.rows]
        except Failure as failure:
            step.most_rounds = 0
            rows = [replace(row, status=failure.status, reason=str(failure)[:4000]) for row in rows]
        for row in rows:
            self.run.append(row)


@contextmanager
def open_session(
    options: Options,
    cards: list[Card],
    machine: Machine,
    environment: dict[str, str],
    out: Path,
    progress: Progress,
) -> Iterator[Session]:
    """However it ends, no worker is left and the CSV has what was measured."""
    started = time.monotonic()
    header = Header(
        format=FORMAT,
        id=new_id(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
        options=options,
        environment=host.environment(),
        cards=cards,
    )
    session = Session(create_run(out, header), environment, progress, best_cpu(machine.cards))
    run = session.run
    try:
        progress.started(run, machine.problems)
        yield session
        run.append(End(seconds=round(time.monotonic() - started, 1)))
    finally:
        for lane in session.lanes:
            lane.stop()
        write_csv(timeline(run) if run.all(Soak) else summarize(run), run.path.with_suffix(".csv"))


def carry_out(session: Session, plans: Mapping[int, Plan]) -> None:
    """`plans` is by card index."""
    every = list(plans.values())
    pairs = {"fft": "fft"} if any(plan.transforms for plan in every) else {}
    pairs |= {"latency": "clock"} if any(plan.latency for plan in every) else {}
    session.declare(list(dict.fromkeys(ref for plan in every for ref in plan.refs)), pairs)
    for card in session.run.header.cards:
        session.prepare(card, plans[card.index])
    session.measure(rounds(session.run.header.options))


def run_benchmarks(options: Options, out: Path, progress: Progress | None = None) -> Run:
    """What `gpu-harness run` does. Raises InputError; any other failure is a row of the run."""
    plan = make_plan(options)
    with fresh_caches() as environment:
        machine = discover(environment)
        cards = select(machine.cards, options.device, options.backend)
        check_fit(plan, cards, options)
        prepare_folder(out)
        with open_session(options, cards, machine, environment, out, progress or Progress()) as session:
            carry_out(session, {card.index: plan for card in cards})
    return session.run
