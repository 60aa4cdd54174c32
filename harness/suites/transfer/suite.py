"""`transfer` as a suite: a case for each kind of host memory."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.lanes.bench import Bench
from harness.machine import limits
from harness.runs.records import HOST_CLOCK, About, Case, Measurement, Options, Side
from harness.suites.suite import Step, Suite, skipped
from harness.suites.transfer.measure import measure

SIZES = {"pageable": 2**23, "pinned": 2**25}  # a few milliseconds each


def blanks(case: Case) -> list[Measurement]:
    return [
        Measurement(
            benchmark=case.benchmark,
            variant=case.variant,
            size=case.size,
            wanted_size=case.wanted_size,
            metric=metric,
            method=HOST_CLOCK,
            unit="GB/s",
            work=4 * case.size,
            # A pageable copy is mostly the host's own memcpy.
            about=About(noise="unsteady" if case.variant == "pageable" else "host"),
        )
        for metric in ("to_device", "to_host")
    ]


class Transfer(Suite):
    name = "transfer"
    summaries: Mapping[str, str] = {name: "Host to device and back, from pageable and from pinned memory"}

    def cases(self, name: str, options: Options) -> list[Case]:
        sizes = {memory: options.size or usual for memory, usual in SIZES.items()}
        return [
            Case(suite=name, benchmark=name, variant=memory, size=size, wanted_size=size, exact=bool(options.size))
            for memory, size in sizes.items()
        ]

    def misfit(self, case: Case, side: Side) -> str:
        return limits.too_big(side, [4 * case.size], 4 * case.size, case.exact)

    def steps(self, cases: Sequence[Case], bench: Bench) -> Iterator[Step]:
        for case in cases:
            while not case.exact and case.size > 1 and any(self.misfit(case, lane.device) for lane in bench.lanes):
                case = replace(case, size=case.size // 2)
            bench.run.append(case)
            for lane in bench.lanes:
                yield Step(
                    lane, measure, blanks(case), (), case.size / 2e6, failure=skipped(self.misfit(case, lane.device))
                )
