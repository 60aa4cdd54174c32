"""Reading and writing numbers as people do: element counts such as 1000, 16M and 2^24, and sizes in bytes."""

import math
import re

from harness.errors import InputError

LARGEST = 2**48
SUFFIXES = {"T": 2**40, "G": 2**30, "M": 2**20, "K": 2**10}  # the largest first

_POWER = re.compile(r"(?P<base>[0-9]{1,3})(?:\^|\*\*)(?P<exponent>[0-9]{1,3})")
_COUNT = re.compile(r"(?P<digits>[0-9]{1,30}) ?(?P<suffix>[KMGT]?)")


def parse_size(text: str) -> int:
    """Return the number that a text such as 1000, 16M or 2^24 stands for. K, M, G and T are powers of 1024."""
    cleaned = text.strip().upper().replace("_", "")
    power = _POWER.fullmatch(cleaned)
    count = _COUNT.fullmatch(cleaned)
    size: int
    if power:
        size = int(power["base"]) ** int(power["exponent"])
    elif count:
        size = int(count["digits"]) * SUFFIXES.get(count["suffix"], 1)
    else:
        raise InputError(f"size {text!r} is not an element count such as 1000, 16M or 2^24")
    if not 1 <= size <= LARGEST:
        raise InputError(f"size {text!r} is outside 1 to 2^48")
    return size


def format_size(size: int) -> str:
    """Return the shortest exact form of an element count, which `parse_size` reads back."""
    for suffix, unit in SUFFIXES.items():
        if size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def number(value: float) -> str:
    """Return the value with at least three significant digits, or "" for NaN."""
    if math.isnan(value):
        return ""
    if abs(value) >= 99.95:  # it rounds to 100 or more
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def format_bytes(count: float) -> str:
    """Return a size in bytes such as "512 B" or "1.5 MiB"."""
    for suffix, unit in SUFFIXES.items():
        if count >= unit:
            return f"{count / unit:.4g} {suffix}iB"
    return f"{count:.4g} B"


def ceil_div(count: int, divisor: int) -> int:
    """Return the quotient, rounded up."""
    return -(-count // divisor)
