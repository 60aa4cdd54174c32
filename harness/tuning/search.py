"""Which configurations to try next: those near the best so far, until none is left."""

from collections.abc import Mapping, Sequence, Set

from harness.declare.benchmark import Benchmark
from harness.runs.records import Config, Options, Side

Space = Mapping[str, Sequence[int]]


def candidates(benchmark: Benchmark, size: int, side: Side, options: Options) -> list[Config]:
    """The configurations that fit the device, of those that --config leaves."""
    fixed = {name: value for name, value in options.config.items() if name in benchmark.space}
    return [config for config in benchmark.configs(size, side) if fixed.items() <= config.items()]


def _steps(space: Space, a: Config, b: Config) -> list[int]:
    """For each parameter that differs, how many values apart."""
    ranks = {name: sorted(values) for name, values in space.items()}
    return [abs(ranks[name].index(a[name]) - ranks[name].index(b[name])) for name in space if a[name] != b[name]]


def by_distance(space: Space, centre: Config, configs: Sequence[Config]) -> list[Config]:
    return sorted(configs, key=lambda config: (sum(steps := _steps(space, centre, config)), len(steps)))


def neighbours(space: Space, best: Config, untried: Sequence[Config], free: Set[str]) -> list[Config]:
    """A step in one parameter or in two, which follows a ridge. First come all values of the `free` parameters,
    which cost no new build."""
    same_build = [c for c in untried if len(changed := {n for n in space if c[n] != best[n]}) == 1 and changed <= free]
    near = [c for c in untried if c not in same_build and _steps(space, best, c) in ([1], [1, 1])]
    return by_distance(space, best, same_build) + by_distance(space, best, near)


def starting_point(space: Space, configs: Sequence[Config]) -> Config:
    """The first value of each parameter, or the valid configuration nearest to that."""
    return by_distance(space, {name: values[0] for name, values in space.items()}, configs)[0]
