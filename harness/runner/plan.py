"""From the user's options to what will be measured. Bad input is refused here, before any measuring."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.declare.benchmark import Benchmark
from harness.declare.userfile import blaming, check_size, load_file
from harness.declare.values import prepare
from harness.errors import InputError
from harness.machine import limits
from harness.runs.records import Backend, Card, Config, Options, format_config
from harness.sizes import format_size
from harness.suites import catalog
from harness.suites.catalog import Ref
from harness.suites.fft import transforms
from harness.suites.fft.transforms import Transform
from harness.suites.offload import kernel as offload

ROUNDS = 5
OFFLOAD = Ref("offload")


class Choice(NamedTuple):
    """The size and configuration that one API measures a kernel at."""

    backend: Backend
    ref: Ref
    size: int
    wanted: int
    config: Config


@dataclass
class Plan:
    to_tune: list[Ref] = field(default_factory=list)
    tuned: list[Choice] = field(default_factory=list)  # taken from an earlier run
    sizes: dict[Ref, list[int]] = field(default_factory=dict)  # to tune at exactly, in place of the usual
    transfer: bool = False
    latency: bool = False
    transforms: list[Transform] = field(default_factory=list)
    offload: Sequence[int] = ()

    @property
    def refs(self) -> list[Ref]:
        return list(dict.fromkeys([*self.to_tune, *(choice.ref for choice in self.tuned)]))


def rounds(options: Options) -> int:
    return options.rounds or (1 if options.quick else ROUNDS)


def pinned(benchmark: Benchmark, configs: list[Config], options: Options) -> list[Config]:
    """The configurations that --config leaves."""
    fixed = {name: value for name, value in options.config.items() if name in benchmark.space}
    return [config for config in configs if fixed.items() <= config.items()]


def _transforms(options: Options) -> list[Transform]:
    shapes, both = options.shapes or ((str(options.size),) if options.size else ()), False
    if not shapes:
        both = not options.quick and (options.names == ("fft",) or options.exhaustive)
        shapes = transforms.EVERY if both else transforms.QUICK if options.quick else transforms.TELLING
    doubles = [options.precision == "double"] if options.precision or not both else [False, True]
    return list(dict.fromkeys(transforms.parse_shape(shape, double) for double in doubles for shape in shapes))


def make_plan(options: Options) -> Plan:
    load_file.cache_clear()  # in a notebook, the user edits between runs
    names = options.names or catalog.DEFAULT
    if options.size and not options.names:
        names = tuple(name for name in names if name not in ("latency", "fft"))
    if options.quick and options.exhaustive:
        raise InputError("--quick and --exhaustive contradict each other")
    if "fft" not in names and (options.shapes or options.precision or options.transforms > 1):
        raise InputError("--shape, --precision and --transforms belong to `fft`, which is not among the benchmarks")
    for name in names:
        if name not in catalog.SUMMARIES and not name.endswith(".py"):
            own = f"{name.removesuffix('.cl').removesuffix('.cu')}.py"
            close = [own] if os.path.isfile(own) else difflib.get_close_matches(name, catalog.SUMMARIES, 1)  # noqa: PTH113
            close = [name.replace(",", " ")] if "," in name else close
            hint = f"did you mean {close[0]!r}?" if close else "see `gpu-harness list`, or give a FILE.py"
            raise InputError(f"unknown benchmark {name!r}; {hint}")

    plan = Plan(list(dict.fromkeys(ref for name in names for ref in catalog.refs(name))), latency="latency" in names)
    if options.size:
        plan.sizes = {ref: [options.size] for ref in plan.to_tune}
    plan.transfer = "transfer" in names
    if "fft" in names:
        plan.transforms = _transforms(options)
    if "offload" in names:
        plan.offload = (options.size,) if options.size else offload.SIZES
    _check_declarations(plan.to_tune, options)
    return plan


def _check_declarations(refs: list[Ref], options: Options) -> None:
    for ref in refs:
        benchmark = ref.benchmark
        if ref.path and (ref.name in catalog.SUMMARIES or sum(r.benchmark.title == benchmark.title for r in refs) > 1):
            raise InputError(f"{Path(ref.path).name}: the name {ref.name!r} is taken by another benchmark")
        for size in ([options.size] if options.size else benchmark.sizes) if ref.path else ():
            with blaming(Path(ref.path)):
                check_size(benchmark, size)
                prepare(benchmark, benchmark.ladder(size)[0], options.seed)
        for name, value in options.config.items():
            if value not in benchmark.space.get(name, [value]):
                raise InputError(f"{ref.name} has no {name}={value}; it has {sorted(benchmark.space[name])}")
    if unused := {k: v for k, v in options.config.items() if not any(k in ref.benchmark.space for ref in refs)}:
        known = ", ".join(dict.fromkeys(name for ref in refs for name in ref.benchmark.space)) or "none"
        raise InputError(f"--config {format_config(unused)}: none of these benchmarks has it; they have {known}")


def check_fit(plan: Plan, cards: Sequence[Card], options: Options) -> None:
    """Refuse a size or shape of the user's that none of the devices can take."""
    sides = [side for card in cards for side in card.sides.values()]
    if options.math == "strict" and (loose := [side.name for side in sides if "strict" not in side.features]):
        raise InputError(f"--math strict needs correctly rounded division, which {loose[0]} lacks")
    misfits: dict[str, list[str]] = {}
    if size := options.size:
        for b in (ref.benchmark for ref in plan.to_tune):
            misfits[f"{b.name} at size {format_size(size)}"] = [limits.kernel_misfit(s, b, size, True) for s in sides]
        if plan.transfer:
            misfits[f"transfer at size {format_size(size)}"] = [limits.transfer_misfit(s, size, True) for s in sides]
    if size or options.shapes:
        misfits |= {f"fft {t.variant}": [limits.transform_misfit(s, t, True) for s in sides] for t in plan.transforms}
    for what, reasons in misfits.items():
        if all(reasons):
            raise InputError(f"{what} cannot fit: {reasons[0]}")
    apis = {side.backend for side in sides}
    if plan == Plan(plan.to_tune, sizes=plan.sizes) and not any(
        apis & ref.benchmark.sources.keys() for ref in plan.to_tune
    ):
        raise InputError(f"nothing to run on: {plan.to_tune[0].name} has no source for this device's APIs")
