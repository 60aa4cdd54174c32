"""A log as people hand it on: from a terminal, a CI job, a mail or a forum."""

import re

_TERMINAL = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-B])|[\0\ufeff\u200b]")
_TIME = r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?"
# Quotation marks and time stamps. GitHub's logs have the job and the step before the stamp.
_PREFIX = re.compile(
    rf"( {{0,3}}> ?|([^\t]{{1,200}}\t[^\t]{{1,200}}\t)?{_TIME}( |$)|\[({_TIME}| *\d+\.\d+)\] ?){{1,9}}"
)
_MARKUP = re.compile(
    r"\[/?(code|quote|b|color)(=[^\]]{0,200})?\]|</?(pre|code|br|b|strong) ?/?>|```\w*|\*\*", re.IGNORECASE
)
SEAM = "\f"  # begins a line that is quoted more or less deeply than the one before, and so is another writer's


def without_codes(text: str) -> str:
    """With one kind of line end and of space, and none of a terminal's colours."""
    return _TERMINAL.sub("", text).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def unwrapped(text: str) -> str:
    """Without what was put around each line. The lines keep their numbers and their indentation."""
    lines: list[str] = []
    depth = 0
    for line in text.replace("&nbsp;", " ").split("\n"):
        if prefix := _PREFIX.match(line):
            line = line[prefix.end() :]
        # A fence on a line of its own stays, as it shows where a log ends.
        bare = _MARKUP.sub("", line)
        line = bare if bare.strip() or "<br" in line else line
        if line.strip():
            before, depth = depth, prefix[0].count(">") if prefix else 0
            line = SEAM + line if lines and depth != before else line
        lines.append(line)
    return "\n".join(lines)
