"""Setting a result against its reference, on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import WrongResult

# What outputs start as: not a number in half, single and double precision alike, whatever its last 6 bits.
POISON = 0x7FF57E40


def _poisoned(got: NDArray[Any]) -> NDArray[np.bool_]:
    if got.itemsize < 2:
        return np.zeros(len(got), bool)
    halves = got.view(np.uint16).reshape(len(got), -1)
    return np.asarray(((halves == POISON >> 16) | (halves >> 6 == POISON % 2**16 >> 6)).all(axis=1))


def _alike(got: NDArray[Any], want: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((got == want) | (np.isnan(got) & np.isnan(want)))


@np.errstate(all="ignore")
def compare(name: str, got: NDArray[Any], want: NDArray[Any], rtol: float, atol: float, start: int = 0) -> float:
    """Raises WrongResult. No tolerance applies to an infinity or a NaN.

    Returns the largest error, relative to the largest value or, with `atol` alone, to the root mean square.
    """
    error = 0.0
    if rtol or atol:
        distance, size = np.abs(got - want), np.abs(want)
        finite = np.isfinite(size)
        right = finite & (distance <= atol + rtol * size)
        if len(size := size[finite]):
            error = float(distance[finite].max() / ((size.max() if rtol else np.sqrt(np.mean(size**2))) or 1))
    else:
        right = got == want
    if not right.all():
        right |= ~np.isfinite(want) & _alike(got.real, want.real) & _alike(got.imag, want.imag) & ~_poisoned(got)
    if not right.all():
        index = int(right.argmin())
        found = "was never written" if _poisoned(got[index : index + 1])[0] else f"is {got[index]}"
        raise WrongResult(f"{name}[{start + index}] {found}, expected {want[index]}")
    return error
