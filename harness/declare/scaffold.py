"""`new`: a working declaration and kernel pair to edit."""

import re
from collections.abc import Container
from pathlib import Path
from string import Template

from harness.errors import InputError
from harness.files import save

TEMPLATES = {".py": "kernel.py.txt", ".cl": "kernel.cl", ".cu": "kernel.cu"}


def write_pair(stem: Path, built_in: Container[str]) -> list[Path]:
    name = stem.name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        raise InputError(f"the name {name!r} must begin with a letter, and have only letters, digits, _ and -")
    if name in built_in:
        raise InputError(f"{name!r} is a built-in benchmark; choose another name")
    paths = {stem.with_name(name + suffix): template for suffix, template in TEMPLATES.items()}
    if taken := next((path for path in paths if path.exists()), None):
        raise InputError(f"{taken} exists already; nothing was written")
    for path, template in paths.items():
        text = (Path(__file__).parent / "templates" / template).read_text()
        save(path, Template(text).substitute(name=name).encode())
    return list(paths)
