"""OpenCL C's types as NumPy's, as far as a kernel's source tells them."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from pcpp import Preprocessor

from harness.declare.sources import C_TYPES

Layout = tuple[np.dtype[Any], int]  # a type, and its alignment

_QUALIFIERS = re.compile(r"\b(?:__)?(?:const|volatile|restrict|global|constant|local|private|struct|signed)(?:__)?\b")
_STRUCT = re.compile(r"\bstruct\s+(\w*)\s*\{([^{}]*)\}\s*(\w*)\s*;")
_FIELD = re.compile(r"(\w+)((?:\s*\[\s*\d+\s*\])*)")
_DEEPEST = 16
_USUAL = ("__OPENCL_VERSION__ 120", "__OPENCL_C_VERSION__ 120", "__IMAGE_SUPPORT__ 1", "cl_khr_fp64 1")


class _Quiet(Preprocessor):  # type: ignore[misc]
    def on_error(self, *_: object) -> None:
        """Whether the source compiles is for the driver to say."""


def preprocessed(source: str, options: Sequence[str]) -> str:
    """For reading only. A driver's own macros are guessed, so this is never compiled."""
    preprocessor, text = _Quiet(), io.StringIO()
    preprocessor.line_directive = None
    defines = (
        option[2:].replace("=", " ", 1) if "=" in option else f"{option[2:]} 1"
        for option in options
        if option[:2] == "-D"
    )
    lines = [
        line for line in source.splitlines() if not re.match(r"\s*#\s*(line|include|error|warning|pragma)\b", line)
    ]
    preprocessor.parse("\n".join([*(f"#define {define}" for define in (*_USUAL, *defines)), *lines, ""]))
    preprocessor.write(text)
    return text.getvalue()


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
    for tag, body, alias in _STRUCT.findall(code):
        if name in (tag, alias):
            return _struct(body, code, depth)
    alias = re.search(rf"\btypedef\s+([\w\s]+?)\s+{name}\s*;", code)
    return layout(alias[1], code, depth + 1) if alias else None
