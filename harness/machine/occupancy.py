"""The share of an NVIDIA multiprocessor's work-items that a kernel can keep resident."""

# By compute capability, from NVIDIA's programming guide and cuda_occupancy.h: the most warps, work-groups and KiB of
# local memory on a multiprocessor. Each of these has four schedulers with 16K registers.
LIMITS = {
    30: (64, 16, 48),
    35: (64, 16, 48),
    50: (64, 32, 64),
    52: (64, 32, 96),
    60: (64, 32, 64),
    61: (64, 32, 96),
    70: (64, 32, 96),
    75: (32, 16, 64),
    80: (64, 32, 164),
    86: (48, 16, 100),
    89: (48, 24, 100),
    90: (64, 32, 228),
    100: (64, 32, 228),
    120: (48, 24, 100),
}


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def occupancy(capability: int, items: int, registers: int, local_bytes: int) -> float | None:
    """For work-groups of this many items. None where the card or the kernel is not known well enough."""
    if capability not in LIMITS or not items or not registers:
        return None
    most_warps, most_groups, kib = LIMITS[capability]
    warps = -(-items // 32)
    # From Ampere on, the driver takes 1 KiB of each work-group.
    local = _rounded_up(local_bytes + 1024, 128) if capability >= 80 else _rounded_up(local_bytes or 1, 256)
    by_registers = 4 * (16384 // _rounded_up(32 * registers, 256)) // warps
    return min(most_groups, most_warps // warps, by_registers, kib * 1024 // local) * warps / most_warps
