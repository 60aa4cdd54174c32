"""Setting a result against its reference, on the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import WrongResult
from harness.runs.records import Recording

# What outputs start as: not a number in half, single and double precision alike, whatever its last 6 bits.
POISON = 0x7FF57E40
PIECE = 2**20  # elements


def _poisoned(got: NDArray[Any]) -> NDArray[np.bool_]:
    if got.itemsize < 2:
        return np.zeros(len(got), bool)
    halves = np.ascontiguousarray(got).view(np.uint16).reshape(len(got), -1)
    return np.asarray(((halves == POISON >> 16) | (halves >> 6 == POISON % 2**16 >> 6)).all(axis=1))


def _alike(got: NDArray[Any], want: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((got == want) | (np.isnan(got) & np.isnan(want)))


def columns(array: NDArray[Any], path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Each number of a struct, over all the elements. Padding is left out."""
    if array.ndim > 1:
        for place in range(array.shape[1]):
            yield from columns(array[:, place], f"{path}[{place}]")
    elif array.dtype.names:
        for field in array.dtype.names:
            yield from columns(array[field], f"{path}.{field}")
    else:
        yield path, array


def _judge(got: NDArray[Any], want: NDArray[Any], rtol: float, atol: float, free: Any) -> tuple[Any, float]:
    error = 0.0
    if rtol or atol:
        wide = want.astype(np.result_type(want.dtype, np.float64), copy=False)
        distance, size = np.abs(got - wide), np.abs(wide)
        finite = np.isfinite(size) & ~free
        right = finite & (distance <= atol + rtol * size)
        if len(size := size[finite]):
            error = float(distance[finite].max() / ((size.max() if rtol else np.sqrt(np.mean(size**2))) or 1))
    else:
        right = got == want
    if not right.all():
        # A recording has poison where the kernel does not write.
        alike = _alike(got.real, want.real) & _alike(got.imag, want.imag) & (_poisoned(got) == _poisoned(want))
        right |= free | (~np.isfinite(want) & alike)
    return right, error


@np.errstate(all="ignore")
def compare(name: str, got: NDArray[Any], want: NDArray[Any], rtol: float, atol: float, start: int = 0) -> float:
    """Raises WrongResult. No tolerance applies to an infinity, a NaN or a struct's integers, and what is masked passes.

    Returns the largest error, relative to the largest value or, with `atol` alone, to the root mean square.
    """
    free, errors = np.bool_(False), [0.0]
    if hasattr(want, "recordmask"):
        free, want = want.recordmask, np.asarray(want)
    for (path, ours), (_, theirs) in zip(columns(got), columns(want), strict=True):
        exact = path and ours.dtype.kind not in "fc"
        right, error = _judge(ours, theirs, 0 if exact else rtol, 0 if exact else atol, free)
        if not right.all():
            index = int(right.argmin())
            found, expected = (
                "unwritten" if _poisoned(side[index : index + 1])[0] else side[index] for side in (ours, theirs)
            )
            told = "was never written" if isinstance(found, str) else f"is {found!s}"
            raise WrongResult(f"{name}[{start + index}]{path} {told}, expected {expected!s}")
        errors.append(error)
    return max(errors)


def first_difference(recording: Recording, got: NDArray[Any], want: NDArray[Any]) -> str:
    """Between two recordings of one array, in words, or nothing."""
    try:
        for start in range(0, len(got), PIECE):
            piece = slice(start, start + PIECE)
            compare(recording.name, got[piece], want[piece], recording.rtol, recording.atol, start)
    except WrongResult as wrong:
        return str(wrong)
    return ""
