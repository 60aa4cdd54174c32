"""Choosing the size of a kernel pair on one card, and its configuration on each API."""

import dataclasses
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.errors import Failure
from harness.model.apis import Api
from harness.model.launch import Call, Setting
from harness.model.metrics import TIME
from harness.model.options import Options
from harness.model.records import Case
from harness.tuning import trials
from harness.tuning.failures import FailedConfig
from harness.tuning.known import last_size
from harness.tuning.record import record_outputs
from harness.tuning.sizing import fitting_size
from harness.tuning.start import first_configs
from harness.tuning.tuner import Tuner
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

# Once one API has set the size, the others' launches may take this many times the limit. Otherwise noise alone could
# shrink the size again.
SLACK = 2

Outcomes = dict[Worker, Setting | Failure]  # what each API is to be measured with, or why it cannot be


def calls_of(benchmark: Benchmark, api: Api, size: int, setting: Setting) -> list[Call]:
    """Return the launches that the setting has stored, or else those that the declaration gives for it."""
    return setting.calls or benchmark.calls(api, size, setting.config)


def _settings_to_record(
    worker: Worker, ref: Ref, size: int, case: Case, failed: Sequence[FailedConfig]
) -> Iterator[Setting]:
    """Yield each configuration with which the outputs may be recorded, with its launches, in the order of trying."""
    settings: Iterable[Setting]
    if worker.backend in case.settings:
        settings = [case.settings[worker.backend]]
    else:
        settings = map(Setting, first_configs(worker, ref, size, failed))
    for setting in settings:
        yield Setting(setting.config, calls_of(ref.benchmark, worker.device.backend, size, setting))


def _gets_power_reading(benchmark: Benchmark, case: Case, options: Options) -> bool:
    """Return whether to measure power. That takes time, so only a plain rate gets it, and only at its largest size."""
    in_a_sweep = benchmark.x is not None
    if options.quick or in_a_sweep or benchmark.about.group or benchmark.metric == TIME:
        return False
    return case.exact or case.size == benchmark.sizes[-1]


def _release_arrays(worker: Worker) -> None:
    """Free the worker's arrays on the device, to make room for the next API's."""
    if worker.running:
        with suppress(Failure):
            worker.call(0, trials.release)


def _tune(context: RunContext, workers: Sequence[Worker], ref: Ref, size: int, with_power: bool) -> Outcomes:
    """Search on each API, and then let each decide between its own best and the others'."""
    tuners = [
        Tuner(worker, ref, size, context.run.append, hurried=not context.has_time_to_search) for worker in workers
    ]
    for tuner in tuners:
        tuner.explore()
        _release_arrays(tuner.worker)

    outcomes: Outcomes = {}
    for tuner in tuners:
        rivals = [other.best.config for other in tuners if other.timings]
        try:
            outcomes[tuner.worker] = Setting(tuner.decide(rivals))
        except Failure as failure:
            outcomes[tuner.worker] = failure
        else:
            if with_power:
                with context.stopwatch.phase("power"):
                    for worker in workers:  # the burst is timed by the host's clock
                        worker.finish_importing()
                    tuner.draw_power()
        _release_arrays(tuner.worker)
    return outcomes


def settle(
    context: RunContext, workers: Sequence[Worker], ref: Ref, case: Case, taken: Container[int] = ()
) -> tuple[Case, Outcomes]:
    """Return the case at a size that all the workers can take and with their settings, and each worker's outcome.

    A case that has settings already keeps them and its size. `taken` are the sizes that have been settled before. If
    the case comes down to one of those, there are no outcomes.
    """
    benchmark = ref.benchmark
    size = case.size
    untuned = [worker for worker in workers if worker.backend in case.retry and worker.backend not in case.settings]
    if not case.settings:
        untuned = list(workers)
    keeps_size = case.exact or benchmark.fixed or bool(case.settings)
    usable = [worker for worker in workers if worker.backend in case.settings]
    outcomes: Outcomes = {worker: case.settings[worker.backend] for worker in usable}

    with context.stopwatch.phase("tuning"):
        if untuned:
            for worker in untuned:
                slack = SLACK if usable else 1
                try:
                    size = fitting_size(worker, ref, size, keeps_size, slack, last_size(worker, benchmark, case.size))
                except Failure as failure:
                    outcomes[worker] = failure
                else:
                    usable.append(worker)
            if size in taken and not case.settings:
                return case, {}

        if benchmark.recorded:
            choices = {worker: partial(_settings_to_record, worker, ref, size, case) for worker in usable}
            recordings, failures = record_outputs(context, ref, size, choices)
            ref = dataclasses.replace(ref, recordings=recordings)
            case = replace(case, recordings=recordings)
            outcomes |= failures
            usable = [worker for worker in usable if worker not in failures]

        if untuned:
            to_tune = [worker for worker in usable if worker in untuned]
            outcomes |= _tune(context, to_tune, ref, size, _gets_power_reading(benchmark, case, context.options))

    settings = {}
    for worker, outcome in outcomes.items():
        if isinstance(outcome, Setting):
            setting = Setting(outcome.config, calls_of(benchmark, worker.device.backend, size, outcome))
            outcomes[worker] = setting
            settings[worker.backend] = setting
    return replace(case, size=size, settings=settings, retry=()), outcomes
