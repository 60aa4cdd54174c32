"""The drivers. Only worker processes may call what is here; `cuda` and `opencl` load a driver on import."""

from importlib import import_module
from typing import cast

from harness.backends.protocol import Driver
from harness.runs.records import Api


def driver(api: Api) -> Driver:
    return cast(Driver, import_module(f"harness.backends.{api}"))
