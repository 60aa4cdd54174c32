"""An array on the device: filled from a block that may repeat, and compared with one on the host."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness.declare.benchmark import GUARD_BYTES
from harness.errors import WrongResult
from harness.worker.cores import usable_cores
from harness.worker.rig import STAGING_BYTES, Rig

# Not a number in half, single and double precision alike.
POISON = 0x7FF57E00
LONGEST_COPY = 2**28
PIECES = 8  # of the staging area, compared side by side

_threads = ThreadPoolExecutor(min(PIECES, usable_cores()))


class DeviceArray:
    """`length` elements, then a guard zone that shows a write past their end."""

    def __init__(self, rig: Rig, name: str, dtype: DTypeLike, length: int, mark: int = 0) -> None:
        self.rig, self.name, self.dtype, self.length = rig, name, np.dtype(dtype), length
        self.buffer = rig.device.allocate(self.nbytes + GUARD_BYTES)
        # Each argument has its own mark, or a kernel that copies one guard into another would pass.
        self.pattern = np.full(2**14, POISON + mark, np.uint32).view(np.uint8)
        self.guard = self.pattern[:GUARD_BYTES]

    @property
    def nbytes(self) -> int:
        return self.length * self.dtype.itemsize

    def fill(self, block: NDArray[Any]) -> None:
        """Upload the block once and double it on the device."""
        device = self.rig.device
        first = np.ascontiguousarray(block).view(np.uint8)[: self.nbytes]
        device.write(self.buffer, first)
        done = stride = len(first)
        while done < self.nbytes:
            stride = done if done <= LONGEST_COPY else stride
            device.copy(self.buffer, done, min(stride, self.nbytes - done))
            done += stride
        if GUARD_BYTES:
            device.write(self.buffer, self.guard, self.nbytes)

    def poison(self) -> None:
        self.fill(self.pattern)

    def read(self, start: int = 0, count: int | None = None) -> NDArray[Any]:
        """A count that fits comes back in the staging area, which the next read overwrites."""
        small = count is not None and count * self.dtype.itemsize <= STAGING_BYTES
        target = self.rig.staging.view(self.dtype)[:count] if small else np.empty(count or self.length, self.dtype)
        self.rig.device.read(self.buffer, target, start * self.dtype.itemsize)
        return target

    def check_guard(self) -> None:
        if GUARD_BYTES:
            found = self.rig.staging[:GUARD_BYTES]
            self.rig.device.read(self.buffer, found, self.nbytes)
            if (changed := np.flatnonzero(found != self.guard)).size:
                index = self.length + changed[0] // self.dtype.itemsize
                raise WrongResult(f"wrote past the end: {self.name}[{index}], of {self.length} elements")

    def _pieces(self, expected: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each piece's first index, and what it should hold."""
        most = STAGING_BYTES // PIECES // self.dtype.itemsize
        if len(expected) < min(most, self.length):
            expected = np.tile(expected, most // len(expected))
        for base in range(0, self.length, len(expected)):
            span = expected[: self.length - base]
            for offset in range(0, len(span), most):
                yield base + offset, span[offset : offset + most]

    def compare(self, expected: NDArray[Any], rtol: float = 0, atol: float = 0) -> float:
        """Returns the largest error relative to the largest value."""
        pieces, errors = list(self._pieces(expected)), [0.0]
        for batch in (pieces[first : first + PIECES] for first in range(0, len(pieces), PIECES)):
            start = batch[0][0]
            got = self.read(start, sum(len(want) for _, want in batch))
            parts = [(self.name, got[at - start :][: len(want)], want, rtol, atol, at) for at, want in batch]
            errors += _threads.map(lambda part: compare(*part), parts)
        return max(errors)

    def screen(self, expected: NDArray[Any], rtol: float = 0, atol: float = 0) -> float:
        """Compare the beginning, the middle and the end only."""
        count = min(self.length, 2**14)
        for start in sorted({0, (self.length - count) // 2, self.length - count}):
            want = expected.take(np.arange(start, start + count) % len(expected))
            error = compare(self.name, self.read(start, count), want, rtol, atol, start)
        return error


def compare(name: str, got: NDArray[Any], want: NDArray[Any], rtol: float, atol: float, start: int = 0) -> float:
    error = 0.0
    with np.errstate(all="ignore"):
        if rtol or atol:
            distance, size = np.abs(got - want), np.abs(want)
            right = distance <= atol + rtol * size
            error = float(distance.max() / (size.max() or 1))
        else:
            right = got == want
    if not right.all():
        index = int(right.argmin())
        untouched = got.itemsize >= 4 and int(got[index : index + 1].view(np.uint32)[0]) >> 8 == POISON >> 8
        found = "was never written" if untouched else f"is {got[index]}"
        raise WrongResult(f"{name}[{start + index}] {found}, expected {want[index]}")
    return error
