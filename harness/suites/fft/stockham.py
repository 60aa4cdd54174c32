"""Our own FFT for powers of two: the passes of kernels_cl/fft.cl and kernels_cu/fft.cu that make a transform."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.backends.protocol import Buffer, Kernel, Launch
from harness.errors import Unsupported
from harness.suites.fft.transforms import Transform
from harness.worker.rig import Rig

GROUP = 256  # work-items, at most
LANES = 4  # neighbouring columns in one work-group, at least, so that strided reads use whole sectors


class Step(NamedTuple):
    kernel: Kernel
    groups: int
    group_size: int
    scalars: list[np.generic]


def radices(length: int, largest: int) -> list[int]:
    """The fewest, most even powers of two up to `largest` whose product is `length`."""
    bits, most = length.bit_length() - 1, largest.bit_length() - 1
    passes = -(-bits // most)
    return [2 ** ((bits + i) // passes) for i in range(passes)]


@cache
def _roots(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.exp(-2j * np.pi * np.arange(count) / count).astype(dtype)


class Stockham:
    def __init__(self, rig: Rig, transform: Transform) -> None:
        rows, width = transform.shape
        if any(length & (length - 1) for length in (transform.shape if transform.real else [width])):
            raise Unsupported("our FFT kernels take powers of two only")
        self.rig, self.transform = rig, transform
        self.real = np.float64 if transform.double else np.float32
        self.defines = {"DOUBLE": 1} if transform.double else {}
        self.count = max(transform.shape) if transform.real else width
        roots = _roots(self.count, transform.complex_type)
        self.roots = rig.device.allocate(roots.nbytes)
        rig.device.write(self.roots, roots)

        half = width // 2
        if transform.real:
            self.steps = [
                [*self._axis(rows, half, 1, 1), self._fold(half + 1, 1), *self._axis(1, rows, half + 1, 1)],
                [*self._axis(1, rows, half + 1, -1), self._fold(half, -1), *self._axis(rows, half, 1, -1)],
            ]
        else:
            self.steps = [self._axis(rows, width, 1, 1), []]

    def _axis(self, outer: int, length: int, inner: int, sign: int) -> list[Step]:
        """The passes along the middle axis of [outer][length][inner]."""
        side = self.rig.side
        group = min(GROUP, side.max_group_size, side.local_memory // (4 * self.transform.complex_type.itemsize))
        group = 1 << (group.bit_length() - 1)
        while True:
            steps, done = [], 1
            for radix in radices(length, 4 * group if inner == 1 and length <= 4 * group else 4 * group // LANES):
                items = max(radix // 4, 1)
                lanes = max(min(group, 128) // items, LANES if inner > 1 or radix < length else 1)
                kernel = self.rig.builtin("fft", "fft_pass", RADIX=radix, LANES=lanes, **self.defines)
                butterflies = outer * inner * length // radix
                scalars: list[np.generic] = [np.uint32(x) for x in (self.count, length, inner, done, butterflies)]
                scalars += [self.real(sign), self.real(1 if sign > 0 else 1 / radix)]
                steps.append(Step(kernel, -(-butterflies // lanes), lanes * items, scalars))
                done *= radix
            if all(step.group_size <= step.kernel.max_group_size for step in steps) or group <= LANES:
                return steps
            group //= 2

    def _fold(self, width: int, sign: int) -> Step:
        kernel = self.rig.builtin("fft", "fft_fold", RADIX=2, LANES=1, **self.defines)
        rows, reals = self.transform.shape
        group = min(GROUP, kernel.max_group_size)
        scalars: list[np.generic] = [np.uint32(x) for x in (self.count, reals // 2, rows * width)]
        return Step(kernel, -(-rows * width // group), group, [*scalars, self.real(sign)])

    def _chain(self, steps: list[Step], source: Buffer, target: Buffer) -> list[Launch]:
        """The steps write to the target and the spare buffer in turn, the last of them to the target."""
        launches = []
        for left, step in zip(range(len(steps), 0, -1), steps, strict=True):
            if step.groups > self.rig.side.max_groups:
                raise Unsupported("the transform needs more work-groups than the device allows")
            out = target if left % 2 else self.spare
            args = [source, out, self.roots, *step.scalars]
            launches.append(self.rig.device.bind(step.kernel, (step.groups,), (step.group_size,), args))
            source = out
        return launches

    def load(self, signal: NDArray[Any]) -> None:
        device, (forward, inverse) = self.rig.device, self.steps
        self.forward: list[Launch] = []
        self.inverse: list[Launch] = []
        self.signal = self.transformed = self.spare = self.back = None  # freed before the new ones are made
        self.signal, self.transformed = device.allocate(self.nbytes), device.allocate(self.nbytes)
        self.spare = device.allocate(self.nbytes) if len(forward) > 1 else None
        self.back = device.allocate(self.nbytes) if inverse else None
        device.write(self.signal, signal)
        self.forward = self._chain(forward, self.signal, self.transformed)
        self.inverse = self._chain(inverse, self.transformed, self.back)

    @property
    def nbytes(self) -> int:
        rows, width = self.transform.spectrum_shape
        return rows * width * self.transform.complex_type.itemsize

    def poison(self) -> None:
        nans = np.full(self.nbytes, 0xFF, np.uint8)
        for buffer in (self.transformed, self.spare, self.back):
            if buffer is not None:
                self.rig.device.write(buffer, nans)

    def spectrum(self) -> NDArray[Any]:
        result = np.empty(self.transform.spectrum_shape, self.transform.complex_type)
        self.rig.device.read(self.transformed, result)
        return result

    def restored(self) -> NDArray[Any]:
        result = np.empty(self.transform.shape, self.transform.dtype)
        self.rig.device.read(self.back, result)
        return result
