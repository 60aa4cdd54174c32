"""Kernel sources as self-contained text."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.files import read_bytes
from harness.runs.records import Api

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the kernel folders inside the package; a checkout has them beside it.
ROOT = _PACKAGE if (_PACKAGE / "kernels_cl").is_dir() else _PACKAGE.parent
SUFFIXES: dict[Api, str] = {"cuda": "cu", "opencl": "cl"}
INCLUDE = re.compile(r'^\s*#\s*include\s+"(.+?)"', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A kernel's text, in place of its file."""

    text: str


def builtin(stem: str, api: Api) -> Path:
    return ROOT / f"kernels_{SUFFIXES[api]}" / f"{stem}.{SUFFIXES[api]}"


def read_source(path: Path, including: tuple[Path, ...] = ()) -> str:
    """The text with its local includes in place, and #line marks so that errors name file and line."""
    name = re.sub(r"[^\w. -]", "_", path.name)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate(read_bytes(path, 2**20).decode("utf-8-sig", "replace").splitlines(), 1):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text")
        wanted = INCLUDE.match(line)
        if wanted and (header := path.parent / wanted[1]).is_file():
            if header.resolve() not in including:
                lines.append(read_source(header, (*including, path.resolve(), header.resolve())))
            line = f'#line {number + 1} "{name}"'
        lines.append(line)
    return "\n".join(lines) + "\n"


def with_file_names(log: str, source: str) -> str:
    """NVIDIA's OpenCL compiler ignores #line, and counts the lines of the whole text as <kernel>."""

    def place(found: re.Match[str]) -> str:
        before = source.splitlines()[: int(found[1]) - 1]
        for since, line in enumerate(reversed(before)):
            if mark := re.fullmatch(r'#line (\d+) "(.*)"', line):
                return f"{mark[2]}:{int(mark[1]) + since}"
        return found[0]

    return re.sub(r"<kernel>:(\d+)", place, log)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def signatures(source: str) -> dict[str, list[str]]:
    """Each kernel's parameters, as written. One that the preprocessor has a say in is left out."""
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", source)
    found = re.findall(r"\b(?:__kernel|kernel|__global__)\s+void\s+(\w+)\s*\(([^()]*)\)\s*\{", code)
    names, macros = [name for name, _ in found], set(re.findall(r"#\s*define\s+(\w+)", code))
    return {
        name: [" ".join(one.split()) for one in parameters.split(",")]
        for name, parameters in found
        if names.count(name) == 1 and "#" not in parameters and not macros & set(re.findall(r"\w+", parameters))
    }
