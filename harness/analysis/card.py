"""Which card is the same card, from one run to another."""

import re
from collections.abc import Sequence
from functools import cache

from harness.runs.records import BUNDLED_POCL, Card

# What drivers add to a card's name: Mesa its versions, and NVIDIA its own name since 2021.
_VERSIONS = re.compile(r"\s*\([^()]*\b(?:drm|llvm) \d[^()]*\)", re.IGNORECASE)
_ADDED = re.compile(r"\((?:r|tm)\)|^nvidia ")
# What drivers call a card that is newer than they are.
_UNNAMED = re.compile(r"\[0x\w{4}\]|graphics device|radeon graphics|unknown|^gfx\w+$")


def bare(name: str) -> str:
    """Without its driver's versions."""
    return _VERSIONS.sub("", name)


@cache
def model(name: str) -> str:
    return " ".join(_ADDED.sub("", bare(name).lower()).split())


def platform(card: Card) -> str:
    """The OpenCL driver, whatever its version."""
    return card.sides["opencl"].platform_name if "opencl" in card.sides else ""


def vendor(card: Card) -> str:
    """Of its drivers."""
    return card.sides["opencl"].maker if "opencl" in card.sides else "NVIDIA" if card.sides else ""


def picks(card: Card, device: str) -> bool:
    """Whether `--device` names the card by its number or by its driver, rather than by its model."""
    return device.strip() == str(card.index) or (
        card.goes_by(device) and device.strip().lower() not in card.name.lower()
    )


def _same_model(a: Card, b: Card) -> bool:
    def build(card: Card) -> tuple[object, ...]:
        return card.kind, card.pci, platform(card), {side.compute_units for side in card.sides.values()}

    if model(a.name) == model(b.name):
        return True
    renamed = bool(_UNNAMED.search(model(a.name))) != bool(_UNNAMED.search(model(b.name)))
    return renamed and bool(a.sides) and build(a) == build(b)


def other_driver(before: Card, now: Card) -> bool:
    """Whether the card is now reached through another OpenCL driver, rather than another version of the same."""
    old, new = before.sides.get("opencl"), now.sides.get("opencl")
    return bool(old and new and (platform(before) != platform(now) or old.driver != new.driver == BUNDLED_POCL))


def same_host(a: str, b: str) -> bool:
    """An id says nothing against a host that is known only by its hardware, or not at all."""
    return not a or not b or a == b or a.startswith("~") != b.startswith("~")


def pair_cards(before: Sequence[Card], now: Sequence[Card]) -> dict[int, int]:
    """For a place in `before`, the place of the same card in `now`: the same model, by preference in the same slot."""

    def likeness(pair: tuple[int, int]) -> tuple[bool, ...]:
        old, new = before[pair[0]], now[pair[1]]
        return old.pci == new.pci, platform(old) == platform(new), old.sides == new.sides, old.index == new.index

    paired: dict[int, int] = {}
    candidates = [(i, j) for i, old in enumerate(before) for j, new in enumerate(now) if _same_model(old, new)]
    for i, j in sorted(candidates, key=likeness, reverse=True):
        if i not in paired and j not in paired.values():
            paired[i] = j
    return paired


def match_cards(before: Sequence[Card], now: Sequence[Card]) -> dict[int, Card]:
    """By the index that the card had."""
    return {before[i].index: now[j] for i, j in pair_cards(before, now).items()}
