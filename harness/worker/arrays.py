"""An array on the device: filled from a block that may repeat, and checked there or on the host."""

import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness.backends.protocol import Buffer
from harness.declare.arguments import GUARD_BYTES
from harness.errors import Failure, WrongResult
from harness.worker.compare import POISON, compare
from harness.worker.cores import usable_cores
from harness.worker.device_context import STAGING_BYTES, DeviceContext
from harness.worker.guard import FrontGuard, guard_pattern, sub_buffers_work
from harness.worker.scratch import checked_once

LONGEST_COPY = 2**28  # bytes. Past this, the copies that fill an array stop doubling
PIECES = 8  # the staging area is compared in this many pieces, by several threads
FINGERPRINT_STEP = 16  # the bytes that the fingerprint kernel reads at a time

_threads = ThreadPoolExecutor(min(PIECES, usable_cores()))


class _Piece(NamedTuple):
    """A stretch of an array, and what it should hold."""

    start: int
    expected: NDArray[Any]


class DeviceArray:
    """An array of `length` elements, with guard zones that show a write outside them."""

    def __init__(
        self,
        context: DeviceContext,
        name: str,
        dtype: DTypeLike,
        length: int,
        mark: int = 0,
        buffer: Buffer = None,
        guarded: bool = True,
        guard_front: bool = False,
    ) -> None:
        """Allocate the array with a guard zone after it, and with `guard_front` another before it.

        Given a `buffer`, which a library made, it has neither. `mark` makes its poison differ from other arrays'.
        """
        self.context = context
        self.name = name
        self.dtype = np.dtype(dtype)
        self.length = length
        self.nbytes = length * self.dtype.itemsize
        self.pattern = np.full(GUARD_BYTES // 4, POISON + mark % 64, np.uint32).view(np.uint8)
        zone = guard_pattern(self.dtype, mark)
        guard_bytes = 0
        if guarded and buffer is None:
            guard_bytes = GUARD_BYTES - self.nbytes % FINGERPRINT_STEP  # so that a fingerprint covers both exactly
        self.guard = zone[:guard_bytes]
        self.front: FrontGuard | None = None
        if buffer is not None:
            self.buffer = buffer
        elif guarded and guard_front and sub_buffers_work(context):
            self.front = FrontGuard(context, self.nbytes + len(self.guard), zone)
            self.buffer = self.front.buffer
        else:
            self.buffer = context.device.allocate(self.nbytes + len(self.guard))
        if len(self.guard):
            context.device.write(self.buffer, self.guard, self.nbytes)

    def argument(self) -> Any:
        """Return what a kernel is given for this array."""
        return self.buffer

    def collect(self) -> None:
        """Bring what the kernel left into `buffer`, if it is not there."""

    def as_bytes(self) -> "DeviceArray":
        """Return the same memory as an array of bytes."""
        return DeviceArray(self.context, f"the bytes of {self.name}", np.uint8, self.nbytes, buffer=self.buffer)

    def fill(self, block: NDArray[Any]) -> None:
        """Fill the array with repeats of the block, which is uploaded once and then doubled on the device."""
        device = self.context.device
        first = np.ascontiguousarray(block).view(np.uint8)[: self.nbytes]
        device.write(self.buffer, first)
        done = stride = len(first)
        while done < self.nbytes:
            if done <= LONGEST_COPY:
                stride = done
            device.copy(self.buffer, done, min(stride, self.nbytes - done))
            done += stride

    def poison(self) -> None:
        """Fill the array with a pattern that shows which elements a kernel has not written."""
        self.fill(self.pattern)

    def read(self, start: int = 0, count: int | None = None) -> NDArray[Any]:
        """Return `count` elements from `start` on, or the whole array.

        A `count` that fits comes back in the staging area, which the next read overwrites.
        """
        nbytes = (count or self.length) * self.dtype.itemsize
        if count and nbytes <= STAGING_BYTES:
            target = self.context.staging[:nbytes]
        else:
            target = np.empty(nbytes, np.uint8)
        self.context.device.read(self.buffer, target, start * self.dtype.itemsize)
        return target.view(self.dtype)

    def check_guard(self) -> None:
        """Raise WrongResult if a kernel has written outside the array."""
        self._check_before()
        self._check_after()

    def _check_before(self) -> None:
        if not self.front:
            return
        offset = self.front.first_change()
        if offset is not None:
            raise WrongResult(f"wrote before the start: {self.name}[{offset // self.dtype.itemsize}]")

    def _check_after(self) -> None:
        if not len(self.guard):
            return
        zone = self.context.staging[: len(self.guard)]
        self.context.device.read(self.buffer, zone, self.nbytes)
        changed = np.flatnonzero(zone != self.guard)
        if changed.size:
            index = self.length + changed[0] // self.dtype.itemsize
            raise WrongResult(f"wrote past the end: {self.name}[{index}], of {self.length} elements")

    def _pieces(self, expected: NDArray[Any], length: int) -> Iterator[_Piece]:
        """Cut the first `length` elements into pieces, of which PIECES fit the staging area."""
        most = max(1, STAGING_BYTES // PIECES // self.dtype.itemsize)
        if len(expected) < min(most, length):
            expected = np.tile(expected, most // len(expected))
        for base in range(0, length, len(expected)):
            span = expected[: length - base]
            for offset in range(0, len(span), most):
                yield _Piece(base + offset, span[offset : offset + most])

    def compare(self, expected: NDArray[Any], rtol: float = 0, atol: float = 0, repeat: bool = True) -> float:
        """Compare the array with a reference on the host, and return the largest error. Raises WrongResult.

        A short reference repeats. Without `repeat`, it is for the first elements alone.
        """
        pieces = list(self._pieces(expected, self.length if repeat else len(expected)))
        errors = [0.0]
        for first in range(0, len(pieces), PIECES):
            errors += self._compare_batch(pieces[first : first + PIECES], rtol, atol)
        return max(errors)

    def _compare_batch(self, batch: list[_Piece], rtol: float, atol: float) -> list[float]:
        """Read neighbouring pieces in one transfer, compare them side by side, and return the error of each."""
        batch_start = batch[0].start
        values = self.read(batch_start, sum(len(piece.expected) for piece in batch))

        def compare_piece(piece: _Piece) -> float:
            offset = piece.start - batch_start
            got = values[offset : offset + len(piece.expected)]
            return compare(self.name, got, piece.expected, rtol, atol, piece.start)

        return list(_threads.map(compare_piece, batch))

    def verify(self, what: object, check: Callable[[], float]) -> float:
        """Check the guard zones, and return the error that `check` gives.

        `check` is not called if these very bytes have passed as `what` earlier in the run, on any device. A fingerprint
        that is computed on the device tells that, which saves reading a large array back after every launch.
        """
        self._check_before()  # the fingerprint covers only the array and the zone after it

        def on_host() -> float:
            self._check_after()
            return check()

        is_small = self.nbytes <= GUARD_BYTES
        fits_fingerprint = (self.nbytes + len(self.guard)) % FINGERPRINT_STEP == 0
        if is_small or not fits_fingerprint or not self._fingerprint_is_trusted():
            return on_host()
        return checked_once((what, self.name, self._fingerprint()), on_host)

    def _fingerprint(self) -> bytes:
        return self.context.fingerprint(self.buffer, self.nbytes + len(self.guard))

    def _fingerprint_is_trusted(self) -> bool:
        """Return whether fingerprints work on this device. Each process tests that once for each size of array."""
        proven = self.context.proven
        if self.nbytes not in proven:
            try:
                proven[self.nbytes] = self._fingerprint_sees_one_bit()
            except Failure:  # the driver cannot build the kernel
                proven[self.nbytes] = False
        return proven[self.nbytes]

    def _fingerprint_sees_one_bit(self) -> bool:
        """Return whether the fingerprint is steady, and changes with one bit in the array or at the guard's end."""
        places = random.randrange(self.nbytes), self.nbytes + len(self.guard) - 1
        usual = self._fingerprint()
        for place in places:
            if self._fingerprint_with_flipped_bit(place) == usual:
                return False
        return self._fingerprint() == usual

    def _fingerprint_with_flipped_bit(self, place: int) -> bytes:
        """Return the fingerprint with one bit of this byte flipped, and put the byte back."""
        device = self.context.device
        byte = np.empty(1, np.uint8)
        device.read(self.buffer, byte, place)
        device.write(self.buffer, byte ^ 1, place)
        flipped = self._fingerprint()
        device.write(self.buffer, byte, place)
        return flipped
