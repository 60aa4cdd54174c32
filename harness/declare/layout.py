"""OpenCL C's types as NumPy's, as far as a kernel's source tells them."""

import re
from typing import Any

import numpy as np

Layout = tuple[np.dtype[Any], int]  # a type, and its alignment

C_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "half": "f2", "float": "f4", "double": "f8"}
C_TYPES |= {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8", "size_t": "u8"}
_QUALIFIERS = re.compile(r"\b(?:__)?(?:const|volatile|restrict|global|constant|local|private|struct|signed)(?:__)?\b")
_STRUCT = re.compile(r"\bstruct\b\s*(\w*)\s*\{([^{}]*)\}\s*(\w*)\s*;")
_FIELD = re.compile(r"(\w+)((?:\s*\[\s*\d+\s*\])*)")
_DEEPEST = 16


def _struct(body: str, code: str, depth: int) -> Layout | None:
    fields: dict[str, tuple[np.dtype[Any], int]] = {}
    end, widest = 0, 1
    for member in filter(str.strip, body.split(";")):
        parts = re.fullmatch(rf"\s*(.+?)\s+({_FIELD.pattern}(?:\s*,\s*{_FIELD.pattern})*)\s*", member, re.DOTALL)
        if not parts or not (found := layout(parts[1], code, depth + 1)):
            return None
        for name, counts in _FIELD.findall(parts[2]):
            dtype = np.dtype((found[0], tuple(map(int, re.findall(r"\d+", counts)))))
            offset = -(-end // found[1]) * found[1]
            fields[name] = dtype, offset
            end, widest = offset + dtype.itemsize, max(widest, found[1])
    if not fields:
        return None
    formats, offsets = zip(*fields.values(), strict=True)
    size = -(-end // widest) * widest
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size}), widest


def layout(name: str, code: str, depth: int = 0) -> Layout | None:
    """None for a union, a packed struct, or anything else that is not plain."""
    name = " ".join(_QUALIFIERS.sub("", name).split())
    name = re.sub(r"(long|short) int", r"\1", "uint" if name == "unsigned" else name).replace("unsigned ", "u")
    if (plain := re.fullmatch(r"([a-z]+)(2|3|4|8|16|)", name)) and plain[1] in C_TYPES:
        base, width = np.dtype(C_TYPES[plain[1]]), int(plain[2] or 1)
        if width == 3:  # it takes the room of four, and the last holds anything
            return np.dtype(
                {"names": ["xyz"], "formats": [(base, 3)], "itemsize": 4 * base.itemsize}
            ), 4 * base.itemsize
        return np.dtype((base, width)) if width > 1 else base, width * base.itemsize
    if depth > _DEEPEST or not name.isidentifier():
        return None
    bodies = {body for tag, body, alias in _STRUCT.findall(code) if name in (tag, alias)}
    aliases = set(re.findall(rf"\btypedef\s+([\w\s]+?)\s+{name}\s*;", code))
    if len(bodies or aliases) != 1:  # with several, the preprocessor decides
        return None
    return _struct(bodies.pop(), code, depth) if bodies else layout(aliases.pop(), code, depth + 1)


def type_of(parameter: str, code: str) -> np.dtype[Any] | None:
    """Of a kernel's parameter or, for a pointer, of what it points to."""
    found = layout(re.sub(r"\w+\s*(\[.*\])?$", "", parameter).replace("*", " "), code)
    return found[0] if found else None
