"""Numbers as people write them. Element counts are such as 1000, 16M and 2^24."""

import math
import re

from harness.errors import InputError

LARGEST = 2**48
SUFFIXES = {"T": 2**40, "G": 2**30, "M": 2**20, "K": 2**10, "": 1}


def parse_size(text: str) -> int:
    """K, M, G and T are powers of 1024, so 16M is 2^24."""
    cleaned = text.strip().upper().replace("_", "")
    if power := re.fullmatch(r"([0-9]{1,3})(?:\^|\*\*)([0-9]{1,3})", cleaned):
        size = int(int(power[1]) ** int(power[2]))
    elif plain := re.fullmatch(r"([0-9]{1,30}) ?([KMGT]?)", cleaned):
        size = int(plain[1]) * SUFFIXES[plain[2]]
    else:
        raise InputError(f"size {text!r} is not an element count such as 1000, 16M or 2^24")
    if not 1 <= size <= LARGEST:
        raise InputError(f"size {text!r} is outside 1 to 2^48")
    return size


def format_size(size: int) -> str:
    """The shortest exact form, which `parse_size` reads back."""
    return next(f"{size // unit}{suffix}" for suffix, unit in SUFFIXES.items() if size % unit == 0)


def number(value: float) -> str:
    """Three significant digits or more, and nothing for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def format_bytes(count: float) -> str:
    suffix = next((suffix for suffix, unit in SUFFIXES.items() if count >= unit), "")
    return f"{count / SUFFIXES[suffix]:.4g} {suffix + 'iB' if suffix else 'B'}"
