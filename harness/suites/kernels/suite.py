"""Kernel pairs as a suite: the built-in ones, and users' files."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from harness.backends.protocol import build_options
from harness.declare.benchmark import Array, Benchmark, Carried
from harness.declare.ref import Ref, in_file
from harness.declare.sources import SUFFIXES, builtin, digest, read_source
from harness.declare.userfile import blaming, check_size, load_file
from harness.declare.values import Values
from harness.errors import Failure, InputError
from harness.lanes.bench import Bench
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runs.records import Case, Measurement, Options, Setting, Side, format_config
from harness.suites.kernels.builtin import DEFAULT, KERNELS, find
from harness.suites.kernels.measure import measure
from harness.suites.suite import Step, Suite
from harness.tuning.choose import calls_of, settle
from harness.tuning.prebuild import prebuilding
from harness.tuning.tuner import extra_seconds

CARRIED = 16  # the launches that `repro.py` follows a Carried array through


def _launches(b: Benchmark, size: int) -> str:
    return digest(repr([(config, b.pipeline(size, config)) for config in b.configs(size)]))


def case_of(suite: str, b: Benchmark, size: int, exact: bool, path: str = "") -> Case:
    return Case(
        suite=suite,
        benchmark=b.name,
        variant=b.variant,
        size=size,
        wanted_size=size,
        exact=exact,
        path=path,
        sources=b.sources,
        hashes=b.hashes,
        launches=_launches(b, size) if path else "",
        peak=b.peak or "",
        x=b.x,
    )


def ref_of(case: Case) -> Ref:
    if case.path:
        return Ref(in_file, (case.path, case.benchmark, case.variant), case.sources, case.path)
    return Ref(find, (case.benchmark, case.variant), case.sources)


class Kernels(Suite):
    name = "kernels"
    summaries: Mapping[str, str] = {b.name: b.summary for b in KERNELS}

    def knows(self, name: str) -> bool:
        return name in self.summaries or name.endswith(".py")

    def default(self, options: Options) -> Iterable[str]:
        return [b.name for b in DEFAULT]

    def cases(self, name: str, options: Options) -> list[Case]:
        path = str(Path(name).resolve()) if name.endswith(".py") else ""
        found = load_file(Path(path)) if path else [b for b in KERNELS if b.name == name]
        sized = [(b, size) for b in found for size in ([options.size] if options.size else b.sizes)]
        for b, size in sized if path else ():
            with blaming(Path(path)):
                check_size(b, size)
                values = Values(b, b.ladder(size)[0], options.seed)
                for output in values.references:
                    values.expected(output)
        return [case_of(self.name, b, size, bool(options.size), path) for b, size in sized]

    def today(self, case: Case, files: Sequence[Path]) -> Case:
        """A built-in kernel is replayed as it was stored. A user's comes from their file, so that an edit is named."""
        if not case.path:
            if not any((b.name, b.variant) == (case.benchmark, case.variant) for b in KERNELS):
                raise InputError(f"this version has no benchmark {case.benchmark!r}: upgrade gpu-harness")
            return case
        paths = [file.resolve() for file in files] + [path for path in [Path(case.path)] if path.is_file()]
        found = (
            (path, b)
            for path in paths
            for b in load_file(path)
            if (b.name, b.variant) == (case.benchmark, case.variant)
        )
        if not (home := next(found, None)):
            raise InputError(f"{case.benchmark} was declared in {case.path}, which is gone or lacks it; give --kernel")
        path, b = home
        with blaming(path):
            check_size(b, case.size)
            valid = all(api in b.sources and s.config in b.configs(case.size) for api, s in case.settings.items())
        settings = {api: Setting(setting.config) for api, setting in case.settings.items()} if valid else {}
        return replace(
            case,
            path=str(path),
            sources=b.sources,
            hashes=b.hashes,
            settings=settings,
            launches=_launches(b, case.wanted_size or case.size),
        )

    def space(self, case: Case) -> Mapping[str, Sequence[int]]:
        return ref_of(case).benchmark.space

    def misfit(self, case: Case, side: Side) -> str:
        return limits.kernel_misfit(side, ref_of(case).benchmark, case.size, case.exact)

    def steps(self, cases: Sequence[Case], bench: Bench) -> Iterator[Step]:
        with prebuilding(bench, [(ref_of(case), case.size) for case in cases if not case.settings]):
            yield from self._tuned(cases, bench)

    def _tuned(self, cases: Sequence[Case], bench: Bench) -> Iterator[Step]:
        done: list[Case] = []
        for number, asked in enumerate(cases):
            ref = ref_of(asked)
            bench.progress.working(f"tuning {ref.benchmark.title}", number / len(cases))
            # Two sizes that a small device reduces to the same one are measured once.
            taken = [case.size for case in done if (case.benchmark, case.variant) == (asked.benchmark, asked.variant)]
            case, outcomes = settle(bench, bench.lanes, ref, asked, taken)
            if outcomes:
                done.append(case)
                bench.run.append(case)
            yield from (self._step(lane, ref, case, outcome) for lane, outcome in outcomes.items())

    def _step(self, lane: Lane, ref: Ref, case: Case, outcome: Setting | Failure) -> Step:
        b = ref.benchmark
        row = Measurement(
            benchmark=b.name,
            variant=b.variant,
            size=case.size,
            wanted_size=case.wanted_size,
            metric=b.metric,
            method=lane.method,
            unit=b.unit,
            work=float(b.work(case.size)),
            math=lane.options.math,
            reason=b.note,
            about=b.about,
        )
        if isinstance(outcome, Failure):
            return Step(lane, measure, [row], failure=outcome)
        row.config = outcome.config
        return Step(lane, measure, [row], (ref, outcome.calls), extra_seconds(ref, case.size))

    def reproduce(self, case: Case, row: Measurement, options: Options, files: dict[str, bytes]) -> dict[str, Any]:
        b, api = ref_of(case).benchmark, row.backend
        assert api != "cpu"
        config = {name: values[0] for name, values in b.space.items()} | row.config
        stored = case.settings.get(api)
        with blaming(Path(case.path or b.name)):
            calls = calls_of(b, api, row.size, stored if stored and stored.config == config else Setting(config))
            if not calls:
                raise InputError(f"{b.name} no longer accepts {format_config(config)} at size {row.size}")
            values = Values(b, row.size, options.seed)
            arrays: dict[str, Any] = {f"given {name}": given for name, given in values.given.items()}
            arrays |= {f"expected {name}": values.expected(name) for name in values.references}
            for name in (name for name, a in b.arguments.items() if isinstance(a, Carried)):
                arrays |= {f"expected {name} after {n}": values.expected(name, n) for n in range(1, CARRIED + 1)}
        np.savez_compressed(packed := io.BytesIO(), **arrays)
        data, suffix = f"data-{row.size}{'' if b.x is None else f'-{b.x:g}'}.npz", SUFFIXES[api]
        files[data], files[f"kernel.{suffix}"] = packed.getvalue(), b.sources[api].encode()
        files[f"gate.{suffix}"] = read_source(builtin("gate", api)).encode()
        groups = {name: math.prod(call.groups) for call in reversed(calls) for name in call.arguments}
        return {
            "data": data,
            "copies": max(1, row.footprint // (sum(b.buffers(row.size)) or 1)),
            "stages": [
                {
                    "entry": call.entry,
                    "options": build_options(api, options.math, call.defines),
                    "groups": call.groups,
                    "group_size": call.group_size,
                    "arguments": call.arguments,
                }
                for call in calls
            ],
            "arguments": [
                {
                    "name": name,
                    "kind": type(a).__name__,
                    "dtype": np.dtype(a.dtype).name,
                    "length": a.length(row.size) if isinstance(a, Array) else groups.get(name),
                    "tolerances": values.tolerances(name),
                }
                for name, a in b.arguments.items()
            ],
        }
