"""The suite `driver`, with its three benchmarks: `builtins`, `compiler` and `overheads`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.benchmarks.suite import Step, Suite
from harness.conformance import overheads, programs, search, source
from harness.conformance.builtins.table import functions
from harness.conformance.overhead_steps import blank_rows, overhead_steps
from harness.conformance.selection import Depth, SelectedTest, select_tests
from harness.conformance.testing import PlannedTest, run_and_store
from harness.declare.sources import digest
from harness.errors import InputError
from harness.model.apis import APIS, Api, api_name
from harness.model.launch import Config, Setting
from harness.model.metrics import DRIVER
from harness.model.options import Options
from harness.model.records import Case, ConformanceRecord
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

BUILTINS = "builtins"
COMPILER = "compiler"
OVERHEADS = "overheads"
KINDS = {BUILTINS: "function", COMPILER: "program"}  # what one test of each is called

# How much is tested. A run stores this as the benchmark's configuration, so that `check` can test the same again.
PROGRAM_COUNT = "PROGRAMS"
LIKE_KERNELS_COUNT = "KERNEL_PROGRAMS"  # older runs have none of these
SEARCH_START, SEARCH_COUNT = "SEARCH_START", "SEARCH_COUNT"  # the programs that --search tried
WITHOUT_SPILLS = "WITHOUT_SPILLS"  # 1 leaves out the programs that are made to overflow a GPU's registers
DEPTH = "ALL_FORMS"
FULL = {PROGRAM_COUNT: 8, LIKE_KERNELS_COUNT: 36, DEPTH: Depth.ALL_WAYS.value}
ON_A_CPU = {PROGRAM_COUNT: 8, WITHOUT_SPILLS: 1, LIKE_KERNELS_COUNT: 36, DEPTH: Depth.USUAL_TYPE.value}
QUICK = {PROGRAM_COUNT: 1, DEPTH: Depth.USUAL_TYPE.value}

# The large build goes first, so that the time to load the compiler is only a small part of any result.
TIMED_BUILDS = {"build, large": programs.large, "build, small": programs.small}
BUILD_ROUNDS = 2


def _test_names(case: Case, config: Config) -> list[str]:
    """Return the functions or programs of a case. A case with a variant is the one test that the user named."""
    if case.variant:
        return [case.variant]
    if case.benchmark == BUILTINS:
        return list(functions())
    if case.benchmark == COMPILER:
        first = programs.FIRST_LIKE_KERNELS
        numbers = [*range(1, config[PROGRAM_COUNT] + 1), *range(first, first + config.get(LIKE_KERNELS_COUNT, 0))]
        if config.get(WITHOUT_SPILLS):
            numbers = [number for number in numbers if not programs.spills(number)]
        start = config.get(SEARCH_START, 0)
        numbers += range(start, start + config.get(SEARCH_COUNT, 0))
        return list(map(programs.name_of, numbers))
    return []


def _selected_tests(case: Case, worker: Worker) -> list[SelectedTest]:
    config = case.settings[worker.backend].config
    selected = select_tests(_test_names(case, config), worker.device, Depth(config[DEPTH]))
    if case.variant and not selected:
        return [SelectedTest(case.variant, skip_reason=f"{api_name(worker.backend)} has no such function")]
    return selected


def _plan_tests(cases: Sequence[Case], worker: Worker) -> list[PlannedTest]:
    """Return the conformance tests of these cases on one API. One that two cases ask for gets the more types."""
    planned: dict[str, PlannedTest] = {}
    for case in cases:
        for selected in _selected_tests(case, worker):
            if selected.name in planned and len(planned[selected.name].selected.parts) >= len(selected.parts):
                continue
            blank = ConformanceRecord(
                card=worker.card,
                backend=worker.device.backend,
                benchmark=case.benchmark,
                variant=selected.name,
                kind=KINDS[case.benchmark],
            )
            planned[selected.name] = PlannedTest(blank, selected)
    return list(planned.values())


def _benchmark_of_test(name: str) -> str:
    """Return the benchmark that has a function or program of this name, or nothing if none has."""
    if programs.number_of(name):
        return COMPILER
    return BUILTINS if name in functions() else ""


def _build_steps(case: Case, worker: Worker) -> Iterator[Step]:
    for variant, make_program in TIMED_BUILDS.items():
        rows = blank_rows(case, variant, unit="ms")
        yield Step(worker, overheads.time_build, rows, args=(make_program,), most_rounds=BUILD_ROUNDS)


def _source_hashes(benchmark: str) -> dict[Api, str]:
    """Return for each API a hash of the programs whose builds the benchmark times."""
    if benchmark != COMPILER:
        return {}
    hashes = {}
    for api in APIS:
        sources = [source.alone(make_program(0), api) for make_program in TIMED_BUILDS.values()]
        hashes[api] = digest("".join(sources))
    return hashes


def _with_settings(case: Case, context: RunContext) -> Case:
    """Return the case with how much to test on each API. A case from a baseline keeps what it had."""
    options = context.options
    if case.settings:
        setting = next(iter(case.settings.values()))
    else:
        # A CPU's driver compiles slowly and has no cores to spare, so it does less unless the benchmark was named.
        config = FULL if case.exact or context.card.kind == "gpu" else ON_A_CPU
        if options.quick:
            config = QUICK
        if options.programs:
            config = config | {PROGRAM_COUNT: options.programs, LIKE_KERNELS_COUNT: options.programs, WITHOUT_SPILLS: 0}
        setting = Setting(config)
    return replace(case, settings={worker.backend: setting for worker in context.workers})


def _search(cases: Sequence[Case], seconds: float, context: RunContext) -> None:
    """Test new programs. The case `compiler` is stored again with each batch, so that `check` can test the same."""
    [case] = [case for case in cases if case.benchmark == COMPILER and not case.variant]
    [config, *_] = [setting.config for setting in case.settings.values()]
    start = search.first_number(context.run.header.id)

    def store_case(count: int) -> None:
        setting = Setting(config | {SEARCH_START: start, SEARCH_COUNT: count})
        context.run.append(replace(case, settings=dict.fromkeys(case.settings, setting)))

    def test(numbers: Sequence[int], show_progress: Callable[[int], None]) -> None:
        store_case(numbers[-1] + 1 - start)
        named = [replace(case, variant=programs.name_of(number)) for number in numbers]
        run_and_store({worker: _plan_tests(named, worker) for worker in context.workers}, context, show_progress)

    search.search(seconds, context, test)


class Driver(Suite):
    name = DRIVER
    summaries: Mapping[str, str] = {
        BUILTINS: "Whether each built-in function meets its specification",
        COMPILER: "Whether generated programs give the right results, and how long a build takes",
        OVERHEADS: "What the driver costs the host: allocation, small reads, mapping, busy waiting and leaks",
    }
    options: Mapping[str, str] = {"programs": "--programs", "search": "--search"}

    def knows(self, name: str) -> bool:
        return name in self.summaries or bool(_benchmark_of_test(name))

    def default(self, options: Options) -> Iterable[str]:
        if options.size or options.config:
            return []
        return self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        for option, flag in self.options.items():
            if getattr(options, option) and options.names and {COMPILER, DRIVER}.isdisjoint(options.names):
                raise InputError(f"{flag} belongs to `{COMPILER}`; add that to the benchmarks, or leave out {flag}")
        if name not in self.summaries:
            return [Case(suite=self.name, benchmark=_benchmark_of_test(name), variant=name, exact=True)]
        return [Case(suite=self.name, benchmark=name, hashes=_source_hashes(name), exact=name in options.names)]

    def for_replay(self, case: Case, files: Sequence[Path]) -> Case:
        if case.variant and _benchmark_of_test(case.variant) != case.benchmark:
            raise InputError(f"this version has no test called {case.variant!r}: upgrade gpu-harness")
        return replace(case, hashes=_source_hashes(case.benchmark))

    def test(self, context: RunContext) -> None:
        cases = [case for case in context.run.of_card(context.card).all(Case) if case.suite == self.name]
        run_and_store({worker: _plan_tests(cases, worker) for worker in context.workers}, context)
        if context.options.search:
            _search(cases, context.options.search, context)

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterator[Step]:
        cases = [_with_settings(case, context) for case in cases]
        for case in cases:
            context.run.append(case)
        for case in cases:
            for worker in context.workers:
                if case.benchmark == COMPILER and not case.variant:
                    yield from _build_steps(case, worker)
                elif case.benchmark == OVERHEADS:
                    yield from overhead_steps(case, worker)
