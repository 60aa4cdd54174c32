"""The `devices` listing."""

import textwrap
from collections.abc import Sequence

from harness.report.console import out, say
from harness.runs.records import NAMES, PEAKS, Card
from harness.sizes import format_bytes, number


def describe(card: Card) -> list[str]:
    ecc = "" if card.ecc is None else f"ECC {'on' if card.ecc else 'off'}"
    facts = [card.kind.upper(), card.architecture, card.pci and f"PCI {card.pci}", ecc]
    lines = [f"{card.index}: {card.name} ({', '.join(filter(None, facts))})"]
    for api, side in card.sides.items():
        precisions = [feature for feature in side.features if feature.startswith("fp")]
        lines += [
            f"  {NAMES[api] + ':':8}driver {side.driver}; {side.compiler}",
            f"{'':10}{textwrap.shorten(side.platform, 70, placeholder='')}",
            f"{'':10}{side.compute_units} units at {side.clock_mhz:.0f} MHz; {', '.join(['fp32', *precisions])}; "
            f"groups up to {side.max_group_size}",
            f"{'':10}memory {format_bytes(side.memory)}, one array {format_bytes(side.max_allocation)}, "
            f"local {format_bytes(side.local_memory)}",
        ]
    lines += [f"  No {NAMES[api]}: {reason}" for api, reason in card.missing.items()]
    for unit in dict.fromkeys(PEAKS.values()):
        if peaks := [f"{name} {number(peak)}" for name, peak in card.peaks.items() if PEAKS[name] == unit]:
            lines.append(f"  Peak {unit}: {'; '.join(peaks)}")
    return lines + [f"  Warning: {warning}" for warning in card.warnings]


def show_devices(cards: Sequence[Card]) -> None:
    for card in cards:
        first, *rest = describe(card)
        say(first, "bold")
        for line in rest:
            say(textwrap.fill(line, out.width, subsequent_indent=" " * 10))
