"""Markdown in which names and logs stay text."""

import re
from collections.abc import Container, Sequence

from harness.report.console import plain


def flat(text: str) -> str:
    return text if text.isprintable() else plain(" ".join(text.split())).plain


def escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", flat(text))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: Container[str]) -> str:
    rule = ["---" if heading in left else "--:" for heading in headings]
    return "\n".join(f"| {' | '.join(map(escape, row))} |" for row in [headings, rule, *rows])
