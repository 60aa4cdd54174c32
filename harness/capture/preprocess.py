"""A kernel's source as its compiler sees it, to read types and signatures from."""

import io
import re
from collections.abc import Sequence

from pcpp import Preprocessor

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
