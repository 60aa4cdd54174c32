"""Architectures and theoretical peaks. Rates are from the vendors' programming guides."""

import re

from harness.runs.records import Side

# From this compute capability on: the name, and multiply-adds for each clock and multiprocessor
# in FP32, FP64, FP16 and INT32. Zero where the capability does not settle it.
NVIDIA = {
    10: ("Tesla", 8, 0, 0, 0),
    20: ("Fermi", 32, 0, 0, 16),
    21: ("Fermi", 48, 4, 0, 16),
    30: ("Kepler", 192, 8, 0, 32),
    35: ("Kepler", 192, 0, 0, 32),
    50: ("Maxwell", 128, 4, 0, 0),
    60: ("Pascal", 64, 32, 128, 0),
    61: ("Pascal", 128, 4, 0, 0),
    70: ("Volta", 64, 32, 128, 64),
    72: ("Volta", 64, 0, 128, 64),
    75: ("Turing", 64, 2, 128, 64),
    80: ("Ampere", 64, 32, 256, 64),
    86: ("Ampere", 128, 2, 0, 64),
    89: ("Ada", 128, 2, 0, 64),
    90: ("Hopper", 128, 64, 256, 64),
    100: ("Blackwell", 128, 0, 0, 0),
    130: ("", 0, 0, 0, 0),
}
# Patterns for the chip's code name: the architecture, and FP32 multiply-adds for each clock and compute unit.
AMD = {
    "cedar|redwood|juniper|cypress|caicos|turks|barts": ("TeraScale 2", 0),
    "cayman|devastator|scrapper": ("TeraScale 3", 0),
    "tahiti|pitcairn|verde|oland|hainan|gfx60": ("GCN 1", 64),
    "bonaire|hawaii|spectre|spooky|kalindi|mullins|kaveri|kabini|gfx70": ("GCN 2", 64),
    "ellesmere|baffin|polaris|gfx804": ("GCN 4", 64),
    "tonga|fiji|iceland|carrizo|stoney|gfx8": ("GCN 3", 64),
    "gfx908|gfx90a|gfx94|gfx95": ("CDNA", 0),
    "vega|gfx90": ("GCN 5", 64),
    "gfx101": ("RDNA", 0),
    "gfx103": ("RDNA 2", 0),
    "gfx11": ("RDNA 3", 0),
    "gfx12": ("RDNA 4", 0),
}


def capability(side: Side) -> int:
    return int(side.chip[3:]) if side.chip.startswith("sm_") else 0


def describe(side: Side, clock_mhz: float, memory_gbps: float) -> tuple[str, dict[str, float]]:
    """The architecture, and the peaks that can be derived."""
    name, each = "", {}
    if level := capability(side):
        name, *rates = NVIDIA[max(first for first in NVIDIA if first <= level)]
        each = {kind: 2 * rate for kind, rate in zip(("fp32", "fp64", "fp16", "int32"), rates, strict=True)}
        each["local"] = 128 if name and level >= 50 and level != 75 else 0
    elif side.kind == "gpu":
        name, rate = next((found for key, found in AMD.items() if re.search(key, side.chip.lower())), ("", 0))
        each = {"fp32": 2 * rate, "local": 2 * rate}
    peaks = {kind: rate * side.compute_units * clock_mhz / 1e3 for kind, rate in each.items()}
    return name, {kind: round(peak, 1) for kind, peak in (peaks | {"memory": memory_gbps}).items() if peak}


def last_cache(side: Side, architecture: str) -> int:
    """In bytes. OpenCL drivers report a first-level cache on cards whose last level has tens of megabytes."""
    large = side.backend == "opencl" and (capability(side) >= 80 or re.match(r"RDNA \d|CDNA", architecture))
    return max(side.cache, 64 * 2**20) if large else side.cache
