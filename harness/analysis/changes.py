"""What a run was measured under, and what differs between runs."""

from collections.abc import Sequence
from statistics import median

from harness.runs.records import NAMES, Card, Measurement
from harness.runs.store import Run


def environment(run: Run, card: Card) -> dict[str, str]:
    facts = {"device": card.name}
    for backend, side in card.sides.items():
        api = NAMES[backend]
        facts |= {
            f"{api} driver": side.driver,
            f"{api} platform": side.platform,
            f"{api} compiler": side.compiler,
        }
        facts["compute units"] = str(side.compute_units)
    if card.ecc is not None:
        facts["ECC"] = "on" if card.ecc else "off"
    readings = [m.sensors for m in run.all(Measurement) if m.card == card.index and m.sensors]
    for name, field in (("core clock", "clock_mhz"), ("memory clock", "memory_mhz")):
        if clocks := [value for r in readings if (value := getattr(r, field))]:
            facts[name] = f"{median(clocks):.0f} MHz"
    if readings:
        facts["throttling"] = ", ".join(sorted({reason for r in readings for reason in r.throttle})) or "none"
    return facts | {"math mode": run.header.options.math, "gpu-harness": run.header.version} | run.header.environment


def differences(environments: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    """Each fact that is not the same everywhere, with its value in each environment."""
    names = dict.fromkeys(name for facts in environments for name in facts)
    values = {name: [facts.get(name, "") for facts in environments] for name in names}
    return {name: found for name, found in values.items() if len(set(found)) > 1}
