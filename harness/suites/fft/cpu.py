"""The CPU's FFTs, in the same precision as the GPU's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from harness.suites.fft.transforms import Transform
from harness.worker.cores import usable_cores


class CpuFft:
    transformed: NDArray[Any]
    back: NDArray[Any]

    def __init__(self, transform: Transform, library: str) -> None:
        self.forward = [self._forward]
        self.inverse = [self._inverse] if transform.real else []
        shape = transform.shape
        self.there: Callable[[NDArray[Any]], NDArray[Any]]
        self.home: Callable[[NDArray[Any]], NDArray[Any]]
        if library == "FFTW":
            from pyfftw import FFTW, empty_aligned

            # Threads cost more than they save on small transforms.
            how = {"threads": usable_cores() if transform.points >= 2**16 else 1, "planning_timelimit": 0.2}
            axes = (0, 1) if transform.real else (1,)
            self.signal, back = empty_aligned(shape, transform.dtype), empty_aligned(shape, transform.dtype)
            spectrum = empty_aligned(transform.spectrum_shape, transform.complex_type)
            there = FFTW(self.signal, spectrum, axes, **how)
            home = FFTW(spectrum, back, axes, "FFTW_BACKWARD", **how) if transform.real else there
            self.there, self.home = lambda x: there(), lambda x: home()
        else:
            workers = 1 if library == "SciPy, 1 core" else usable_cores()
            self.signal = np.empty(shape, transform.dtype)
            self.there = lambda x: (scipy.fft.rfft2 if transform.real else scipy.fft.fft)(x, workers=workers)
            self.home = lambda x: scipy.fft.irfft2(x, shape, workers=workers)

    def load(self, signal: NDArray[Any]) -> None:
        self.signal[...] = signal

    def poison(self) -> None:
        for result in [self.transformed, self.back] if self.inverse else [self.transformed]:
            result[...] = np.nan

    def _forward(self) -> None:
        self.transformed = self.there(self.signal)

    def _inverse(self) -> None:
        self.back = self.home(self.transformed)

    def spectrum(self) -> NDArray[Any]:
        return self.transformed

    def result(self) -> NDArray[Any]:
        return self.back if self.inverse else self.transformed

    def restored(self) -> NDArray[Any]:
        return self.back
