"""cupy.fft, called as its users call it: with CuPy's memory pool and plan cache."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

PLANS_EACH = 2  # forward and back
MOST_KEPT = 1 / 64  # of the card's memory


def make_room() -> None:
    """Free what earlier transforms have left, so that the next one's planning has to free nothing.

    Plans are slow to destroy, so they stay while they take little room. Those of other shapes save no planning.
    """
    plans, pool = cupy.fft.config.get_plan_cache(), cupy.get_default_memory_pool()
    is_full = plans.get_curr_size() + PLANS_EACH > plans.get_size()
    if is_full or pool.used_bytes() > MOST_KEPT * cupy.cuda.runtime.memGetInfo()[1]:
        plans.clear()
    pool.free_all_blocks()


class CupyFft:
    """One FFT by cuFFT. `protocol.Transformer` says what each method does."""

    transformed: Any = None
    back: Any = None

    def __init__(self, real: bool) -> None:
        self.transform = cupy.fft.rfft2 if real else cupy.fft.fft
        self.forward = [self._forward]
        self.inverse = [self._inverse] if real else []

    def load(self, signal: NDArray[Any]) -> None:
        self.signal = cupy.empty(signal.shape, signal.dtype)
        self.upload(signal)

    def upload(self, signal: NDArray[Any]) -> None:
        self.signal.set(signal)

    def download(self, target: NDArray[Any]) -> None:
        final = self.back if self.inverse else self.transformed
        final.get(out=target)

    def poison(self) -> None:
        # CuPy's pool hands these blocks out again for the next outputs.
        for output in (self.transformed, self.back):
            if output is not None:
                output.data.memset_async(0xFF, output.nbytes)
        self.transformed = self.back = None

    def _forward(self) -> None:
        self.transformed = self.transform(self.signal)

    def _inverse(self) -> None:
        self.back = cupy.fft.irfft2(self.transformed, self.signal.shape)

    def spectrum(self) -> NDArray[Any]:
        return np.asarray(self.transformed.get())

    def restored(self) -> NDArray[Any]:
        return np.asarray(self.back.get())

    def result(self) -> Any:
        final = self.back if self.inverse else self.transformed
        return final.data
