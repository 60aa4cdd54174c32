"""Which configurations the tuner tries next: those near the best so far, until none is left."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from harness.declare.benchmark import Benchmark
from harness.machine import limits
from harness.machine.old_cards import old_compute_unit
from harness.model.apis import Api
from harness.model.device import DeviceInfo
from harness.model.launch import Config
from harness.model.options import Options
from harness.worker.cores import usable_cores

Space = Mapping[str, Sequence[int]]  # the values that each tuning parameter may take
Build = frozenset[str]  # the macros of each program that a configuration needs


def candidates(benchmark: Benchmark, size: int, info: DeviceInfo, options: Options) -> list[Config]:
    """Return the configurations that fit the device and agree with --config.

    A declaration's `lean` values are left out, unless the card is old or nothing else remains.
    """
    given = limits.held(info, benchmark) | options.config
    fixed = {name: value for name, value in given.items() if name in benchmark.space}
    configs = [config for config in benchmark.configs(size, info) if fixed.items() <= config.items()]
    if old_compute_unit(info):
        return configs
    for name, lean_values in (benchmark.lean or {}).items():
        configs = [config for config in configs if config[name] not in lean_values] or configs
    return configs


def usual(benchmark: Benchmark, size: int, configs: Sequence[Config]) -> list[Config]:
    """Return the configurations whose work-groups have at least the declaration's `least_group` work-items.

    The smaller ones are kept in reserve, for a device on which no other works. If all are smaller, all are returned.
    """
    if not benchmark.least_group:
        return list(configs)
    large_enough = [config for config in configs if benchmark.group_size(size, config) >= benchmark.least_group]
    return large_enough or list(configs)


def suited(benchmark: Benchmark, size: int, info: DeviceInfo, configs: Sequence[Config]) -> list[Config]:
    """Return the configurations at which the search may begin: the usual ones, or on an old card those that suit it.

    Their work-groups are whole wavefronts. And two of them fit a compute unit's local memory, so that one can work
    while the other waits at a barrier. A condition that no configuration meets is dropped.
    """
    configs = usual(benchmark, size, configs)
    unit = old_compute_unit(info)
    if not unit:
        return configs

    def fills_wavefronts(config: Config) -> bool:
        return benchmark.group_size(size, config) % unit.wavefront == 0

    def fits_twice(config: Config) -> bool:
        stages = benchmark.stages_on(info.backend, size, config)
        return all(2 * stage.grid.local_bytes <= unit.local_bytes for stage in stages)

    for condition in (fills_wavefronts, fits_twice):
        configs = list(filter(condition, configs)) or configs
    return configs


def build_of(benchmark: Benchmark, api: Api, size: int, config: Config) -> Build:
    """Return a value that is equal for configurations which the compiler cannot tell apart."""
    return frozenset(repr(call.defines) for call in benchmark.calls(api, size, config))


def in_other_builds(
    benchmark: Benchmark, api: Api, size: int, configs: Iterable[Config], builds: Set[Build]
) -> Iterator[Config]:
    """Yield the configurations that need none of these builds."""
    for config in configs:
        if not builds or build_of(benchmark, api, size, config) not in builds:
            yield config


def _steps_apart(space: Space, first: Config, second: Config) -> dict[str, int]:
    """Return, for each parameter in which two configurations differ, how many of its values they are apart."""
    steps = {}
    for name, values in space.items():
        if first[name] != second[name]:
            ascending = sorted(values)
            steps[name] = abs(ascending.index(first[name]) - ascending.index(second[name]))
    return steps


def by_distance(space: Space, centre: Config, configs: Sequence[Config]) -> list[Config]:
    """Return the configurations with the fewest steps from `centre` first, and then the fewest changed parameters."""

    def distance(config: Config) -> tuple[int, int]:
        steps = _steps_apart(space, centre, config)
        return sum(steps.values()), len(steps)

    return sorted(configs, key=distance)


def _rank(space: Space, config: Config, names: Iterable[str]) -> int:
    """Return how many steps these parameters are above their smallest values, in all."""
    return sum(sorted(space[name]).index(config[name]) for name in names)


def leaner_first(benchmark: Benchmark, api: Api, size: int, centre: Config, configs: Sequence[Config]) -> list[Config]:
    """Return the configurations in the order in which to look for one that needs fewer registers than `centre`.

    Smaller values usually need fewer, so those with larger ones come last. Otherwise the nearest come first. Another
    work-group size counts as one more step, since it seldom changes what a work-item holds.
    """
    space = benchmark.space
    compiled_in = benchmark.compiled_in(api)
    centre_rank = _rank(space, centre, compiled_in)
    centre_group = benchmark.group_size(size, centre)

    def order(config: Config) -> tuple[bool, int, bool, int]:
        rank = _rank(space, config, compiled_in)
        other_group = benchmark.group_size(size, config) != centre_group
        steps = sum(_steps_apart(space, centre, config).values())
        return rank > centre_rank, steps + other_group, other_group, rank

    return sorted(configs, key=order)


def neighbours(space: Space, best: Config, untried: Sequence[Config], free: Set[str]) -> list[Config]:
    """Return the untried configurations that are worth trying after `best`, in order.

    First come all values of each `free` parameter, which is not compiled in and so costs no new build. Then come those
    that are one step away in one parameter or in two. A step in two at once lets the search follow a ridge.
    """
    same_build, near = [], []
    for config in untried:
        steps = _steps_apart(space, best, config)
        if len(steps) == 1 and steps.keys() <= free:
            same_build.append(config)
        elif list(steps.values()) in ([1], [1, 1]):
            near.append(config)
    return by_distance(space, best, same_build) + by_distance(space, best, near)


def one_step_away(space: Space, centre: Config, configs: Sequence[Config]) -> list[Config]:
    """Return the configurations that have the next larger or smaller value of just one parameter."""
    return [config for config in configs if list(_steps_apart(space, centre, config).values()) == [1]]


def starting_point(space: Space, configs: Sequence[Config]) -> Config:
    """Return the configuration that has the first value of each parameter, or the valid one nearest to that."""
    first_values = {name: values[0] for name, values in space.items()}
    return by_distance(space, first_values, configs)[0]


def planned_start(benchmark: Benchmark, size: int, info: DeviceInfo, configs: Sequence[Config]) -> Config:
    """Return where the search begins on this device, as far as that can be told without its compiler."""
    declared = starting_point(benchmark.space, usual(benchmark, size, configs))
    suitable = suited(benchmark, size, info, configs)
    if declared in suitable:
        return declared
    return leaner_first(benchmark, info.backend, size, declared, suitable)[0]


def openings(benchmark: Benchmark, size: int, start: Config, configs: Sequence[Config]) -> Iterator[Config]:
    """Yield what to try if `start` fails: its nearest match with each smaller work-group, and two neighbours."""
    nearest_by_group_size: dict[int, Config] = {}
    for config in by_distance(benchmark.space, start, configs):
        nearest_by_group_size.setdefault(benchmark.group_size(size, config), config)
    smaller = []
    for group_size in sorted(nearest_by_group_size, reverse=True):
        if group_size < benchmark.group_size(size, start):
            smaller.append(nearest_by_group_size[group_size])
    yield from smaller

    _start, *others = by_distance(benchmark.space, start, usual(benchmark, size, configs))
    for config in others[:2]:
        if config not in smaller:
            yield config


def simpler_builds(benchmark: Benchmark, api: Api, size: int, start: Config, configs: Sequence[Config]) -> list[Config]:
    """Return what to try if the build of `start` crashes the compiler.

    Only a few crashes are allowed, so the steps grow fast: the nearest other build, the simplest with the same
    work-group size, and the simplest of all. The next two nearest builds follow.
    """
    compiled_in = benchmark.compiled_in(api)
    in_order = leaner_first(benchmark, api, size, start, configs)
    seen = {build_of(benchmark, api, size, start)}
    nearest = []
    for _ in range(3):
        config = next(in_other_builds(benchmark, api, size, in_order, seen), None)
        if config is not None:
            nearest.append(config)
            seen.add(build_of(benchmark, api, size, config))

    def complexity(config: Config) -> int:
        return _rank(benchmark.space, config, compiled_in)

    start_group = benchmark.group_size(size, start)
    same_group = [config for config in in_order if benchmark.group_size(size, config) == start_group]
    return [*nearest[:1], min(same_group, key=complexity), min(in_order, key=complexity), *nearest[1:]]


def cpu_neighbours() -> int:
    """Return how many neighbours a known configuration is tried against on a CPU, where each is slow to compile."""
    return max(1, usable_cores() // 2)
