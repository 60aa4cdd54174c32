"""What one run holds about one figure."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from harness.analysis.explain import listing
from harness.analysis.explain.listing import MACHINE, PTX, Kind, Listing
from harness.analysis.retuning import trials_of
from harness.analysis.subjects import grouped
from harness.analysis.table import at_its_clock, find_case
from harness.errors import InputError
from harness.machine.hardware import capability
from harness.machine.occupancy import occupancy
from harness.runs.figure import IN_CACHE, Figure
from harness.runs.records import LARGEST_CODE, PEAKS, Build, Built, Card, Case, Code, Trial, format_config
from harness.runs.store import Run


@dataclass(eq=False)
class Evidence:
    name: str  # in a sentence
    run: Run
    figure: Figure
    figures: Sequence[Figure] = ()  # all of the run's, for its ceilings and its yardstick
    machine: dict[tuple[str, str], Listing | None] = field(default_factory=dict)  # what has been disassembled

    @cached_property
    def card(self) -> Card:
        return next(card for card in self.run.header.cards if card.index == self.figure.card)

    @cached_property
    def case(self) -> Case | None:
        return find_case(self.run.all(Case), self.figure)

    @cached_property
    def trials(self) -> list[Trial]:
        return trials_of(self.run.all(Trial), self.figure)

    @cached_property
    def builds(self) -> dict[str, list[Built]]:
        """The kernels, by configuration. A delay or a transfer does not depend on them."""
        f = self.figure
        place = f.card, f.backend, f.benchmark, f.variant, f.size, f.library
        own = [
            b for b in self.run.all(Build) if (b.card, b.backend, b.benchmark, b.variant, b.size, b.library) == place
        ]
        timed = f.is_kernel or f.view == "against_cpu"
        return {format_config(b.config): b.kernels for b in own if timed and b.kernels}

    @property
    def kernels(self) -> list[Built]:
        return self.builds.get(self.figure.config, [])

    def amount(self, resource: str, config: str | None = None) -> int | None:
        """Of the most demanding kernel. A run of format 1 has it for the figure's own configuration."""
        kernels = self.kernels if config is None else self.builds.get(config, [])
        found = [str(k.resources.get(resource)) for k in kernels] or [self.figure.facts.get(resource, "")]
        return max(map(int, filter(str.isdecimal, found)), default=None)

    def occupancy(self, kernel: Built) -> float | None:
        level = max(map(capability, self.card.sides.values()), default=0)
        registers, local = (int(kernel.resources.get(name, 0)) for name in ("registers", "local_bytes"))
        items = math.prod(kernel.group_size) if kernel.group_size else 0
        return occupancy(level, items, registers, local + kernel.added_local)

    @cached_property
    def _codes(self) -> dict[str, Code]:
        return {code.digest: code for code in self.run.all(Code)}

    def content(self, kernel: Built, part: str) -> bytes:
        """Its `log`, `ptx` or `binary`, or nothing."""
        packed = getattr(self._codes.get(kernel.code), part, b"")
        try:
            return zlib.decompressobj().decompress(packed, LARGEST_CODE)
        except zlib.error:
            raise InputError(f"the code of {kernel.entry} in {self.run.path} is damaged") from None

    def listing(self, form: str, config: str) -> Listing | None:
        """Of all the kernels, or None."""

        def one(kernel: Built) -> Listing | None:
            if form == PTX and (ptx := self.content(kernel, "ptx")):
                return listing.of_ptx(ptx.decode(errors="replace"), kernel.entry)
            return self.machine.get((kernel.code, kernel.entry)) if form == MACHINE else None

        kernels = self.builds.get(config, [])
        if not kernels or len(parts := list(filter(None, map(one, kernels)))) < len(kernels):
            return None
        return Listing("\n".join(part.text for part in parts), sum((part.mix for part in parts), Counter[Kind]()))

    @cached_property
    def ceilings(self) -> dict[str, float]:
        """By the keys of PEAKS: the most that the card reached in the kernels that exist to find that out."""
        found = (f for f in self.figures if f.ok and f.card == self.figure.card and IN_CACHE not in f.flags)
        return {
            peak: max(f.value for f in own)
            for peak, own in grouped(found, lambda f: f.ceiling).items()
            if peak and any(f.benchmark != self.figure.benchmark for f in own)  # or it would be its own ceiling
        }

    @cached_property
    def rates(self) -> dict[str, float]:
        """By the same keys, what the kernel asks of the card, as far as its declaration tells."""
        f, case, found = self.figure, self.case, {}
        if not case or not f.ok or not f.is_kernel:
            return {}
        if case.nbytes and f.seconds > 0:
            found["memory"] = case.nbytes / f.seconds / 1e9
        if f.unit == PEAKS.get(case.peak):
            found[case.peak] = f.value
        elif f.unit == PEAKS["fp32"] and not f.own_count:
            found |= {"fp32": f.value, "fp64": f.value}  # of a precision that it does not declare
        return found

    @cached_property
    def peaks(self) -> dict[str, float]:
        return at_its_clock(self.card, self.run).peaks

    def ceiling(self, peak: str) -> float | None:
        """The card's theoretical peak stands in for one that the run did not measure."""
        return self.ceilings.get(peak) or self.peaks.get(peak)

    @property
    def shares(self) -> dict[str, float]:
        return {peak: rate / most for peak, rate in self.rates.items() if (most := self.ceiling(peak))}


def disassemble(wanted: Iterable[tuple[Evidence, str]]) -> None:
    """Make each side's machine code in a configuration known. A kernel takes about half a second."""

    def one(side: Evidence, kernel: Built) -> None:
        if side.content(kernel, "ptx") and (cubin := side.content(kernel, "binary")):
            side.machine[kernel.code, kernel.entry] = listing.of_cubin(cubin, kernel.entry)

    with ThreadPoolExecutor() as pool:
        for job in [
            pool.submit(one, side, kernel) for side, config in wanted for kernel in side.builds.get(config, [])
        ]:
            job.result()
