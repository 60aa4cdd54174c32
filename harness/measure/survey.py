"""What a worker finds out about the machine's drivers."""

from typing import NamedTuple

from harness.backends import driver, sensors
from harness.errors import Unsupported
from harness.runs.records import Api, Side


class Nvidia(NamedTuple):
    driver: str
    chips: list[int]


def list_sides(api: Api) -> tuple[list[Side], dict[str, str]]:
    try:
        module = driver(api)
    except ImportError as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name in ("cupy", "pyopencl")
        name = "CuPy" if api == "cuda" else "PyOpenCL"
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise Unsupported(f"{name} is not installed" if absent else f"{name} does not load: {cause}") from None
    return module.list_sides()


def nvidia() -> Nvidia:
    return Nvidia(sensors.nvidia_driver(), sensors.nvidia_chips())


def state(pci: str) -> dict[str, float]:
    """The card's `Probe.facts`, and how busy it is."""
    probe = sensors.find_probe(pci)
    return probe.facts() | {"busy_percent": probe.read().busy_percent or 0} if probe else {}
