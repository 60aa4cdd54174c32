"""CUDA's own launch stamps, from CUPTI. Tracing slows every launch, so it gets a process to itself."""

from typing import Any

from harness.backends.protocol import Stamps
from harness.errors import Unsupported

_stamps: list[Stamps] = []


def start() -> None:
    """Must come before the first CUDA call."""
    try:
        from cupti import cupti
    except ImportError:
        extras = "cupti13, or cupti12 up to Python 3.12"
        raise Unsupported(f"needs CUPTI (Linux, Turing or later): install the extra {extras}") from None

    def keep(activities: list[Any]) -> None:
        _stamps.extend((a.queued, a.submitted, a.start, a.end) for a in activities)

    try:
        cupti.activity_register_callbacks(lambda: (2**22, 0), keep)
        cupti.activity_enable_latency_timestamps(1)
        cupti.activity_enable(cupti.ActivityKind.CONCURRENT_KERNEL)
    except Exception as error:
        raise Unsupported(f"CUPTI does not work with this card and driver: {error}") from None


def collect() -> list[Stamps]:
    """The stamps of the kernels since the last call."""
    from cupti import cupti

    cupti.activity_flush_all(1)
    collected = sorted(_stamps, key=lambda stamps: stamps[2])
    _stamps.clear()
    return collected
