"""How a kernel is configured and launched, as a run stores it.

A result's `launch` column is a hash of these classes' repr, so neither their names nor their fields may change.
"""

import re
from typing import Literal, NamedTuple

from msgspec import Struct

Config = dict[str, int]  # a value for each tuning parameter
THREADS = "THREADS"  # the tuning parameter of a library on the CPU
# What the tuning parameters that most built-in kernels share mean.
PARAMETERS = {"WG": "the work-group size", "VEC": "the vector width", "GRAIN": "the vectors for each work-item"}
USES_SUB_GROUPS = "GPU_HARNESS_SUB_GROUPS"  # the macro of a stage that needs them
# What a compiled kernel uses, by the keys of `Measurement.resources`. The key "binary" has a hash of the code.
RESOURCES = {
    "registers": "registers",
    "spill_bytes": "spilled bytes",
    "private_bytes": "bytes of private memory",
    "local_bytes": "bytes of local memory",
}
# The channel orders of an image, by its number of channels. The first is the usual one.
CHANNEL_ORDERS = {1: ("R", "A", "INTENSITY", "LUMINANCE"), 2: ("RG", "RA"), 4: ("RGBA", "BGRA", "ARGB")}


def format_config(config: Config) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items())


def parse_config(text: str) -> Config:
    """Read "WG=256 VEC=4". Any other text is another tool's, and gives no parameters."""
    config = {}
    for part in text.split():
        match = re.fullmatch(r"(\w+)=(-?[0-9]{1,20})", part)
        if not match:
            return {}
        config[match[1]] = int(match[2])
    return config


class KnownConfig(NamedTuple):
    """A configuration that was the best for a benchmark once."""

    benchmark: str
    variant: str
    size: int
    config: Config
    source: str = ""  # the hash of the kernel that it is for. Without one, it is for the built-in kernel of that name
    wanted_size: int = 0  # the size that was reduced to `size`, if an idle card of this model chose it


class Sampler(Struct, frozen=True, tag=True):
    """How a kernel reads an image: a `sampler_t` argument on OpenCL, and the settings of its textures on CUDA."""

    address: Literal["clamp_to_edge", "clamp", "repeat", "mirrored_repeat", "none"] = "clamp_to_edge"
    filter: Literal["nearest", "linear"] = "nearest"
    normalized: bool = False  # the coordinates


class LocalBytes(Struct, frozen=True, tag=True):
    count: int


class ImageFormat(Struct, frozen=True):
    height: int
    width: int
    dtype: str  # of one channel, as NumPy has it: "f4", "u1"
    channels: int
    normalized: bool
    order: str
    writable: bool


class Texture(Struct, frozen=True, tag=True):
    """An image as CUDA passes it. With no sampler it is a surface."""

    name: str
    sampler: Sampler | None


# A declared name, a scalar as its NumPy type and its bytes in hex, or None for a null pointer.
Given = str | tuple[str, str] | LocalBytes | Sampler | Texture | None


class Call(Struct, kw_only=True, omit_defaults=True):
    """One kernel's launch."""

    entry: str
    defines: dict[str, int | str]
    groups: tuple[int, ...]
    group_size: tuple[int, ...]  # if it is empty the driver chooses, and `groups` counts work-items
    arguments: list[Given]
    offset: tuple[int, ...] = ()
    options: list[str] | None = None  # the compiler's, in place of the math mode


class Setting(Struct, omit_defaults=True):
    """What tuning settled on for one API. Without `calls`, they follow from today's declaration."""

    config: Config
    calls: list[Call] = []
