"""Options as users give them, on the command line or in Python, checked and typed."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

import msgspec

from harness.errors import InputError
from harness.runs.records import Options
from harness.sizes import parse_size

RANGES = {"rounds": (1, 1000), "transforms": (1, 10_000), "timeout": (1, 86_400), "seed": (0, 2**32)}


def _config(text: str) -> dict[str, int]:
    parts = [re.fullmatch(r"(\w+)=(-?[0-9]{1,18})", part) for part in text.replace(",", " ").split()]
    if not all(parts):
        raise InputError(f"--config {text!r} is not of the form WG=256,VEC=4")
    return {part[1]: int(part[2]) for part in parts if part}


def make_options(given: Mapping[str, Any]) -> Options:
    values = {name: v.value if isinstance(v, Enum) else v for name, v in given.items() if v is not None}
    if unknown := values.keys() - set(Options.__struct_fields__):
        raise InputError(f"unknown option {min(unknown)!r}")
    if "size" in values:
        values["size"] = parse_size(str(values["size"]))
    if isinstance(values.get("config"), str):
        values["config"] = _config(values["config"])
    if "device" in values:
        values["device"] = str(values["device"])
    values["names"] = [str(name) for name in values.get("names", ())]
    values["label"] = str(values.get("label", "")).encode(errors="replace").decode()
    try:
        options = msgspec.convert(values, Options)
    except msgspec.ValidationError as error:
        raise InputError(f"bad option: {error}") from None
    for name, (least, most) in RANGES.items():
        if not least <= values.get(name, least) <= most:
            raise InputError(f"--{name} must be from {least} to {most}")
    return options
