"""What a driver offers, and what of that another version has gained or lost."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.analysis.gate.accept_file import LOST, SMALLER, Harm
from harness.analysis.gate.verdict import CAPABILITY, Checked, Verdict
from harness.backends.language import has_sub_groups
from harness.model.apis import api_name
from harness.model.device import Card, DeviceInfo
from harness.model.records import Case
from harness.model.result import Key
from harness.sizes import format_bytes
from harness.words import listing

IN_BYTES = ("local memory", "largest allocation")
FEATURES = {"fp64": "double precision", "fp16": "half precision", "strict": "correctly rounded division"}
# Drivers derive the largest allocation from the card's memory, of which each version keeps back a little more or less.
ALLOWED_DROP = {"largest allocation": 0.1}

# Programs may rely on Khronos's own extensions, apart from those that it has deprecated or not yet made final.
KHRONOS = "cl_khr_"
DEPRECATED = ("cl_khr_spir", "cl_khr_select_fprounding_mode")
PREVIEW = re.compile(r"cl_khr_command_buffer\w*|\w*_(preview|provisional|experimental|beta)(_\w*)?")
RELIED_ON = ("cl_ext_float_atomics",)  # although they are not Khronos's own


class Change(NamedTuple):
    api: str
    name: str
    before: str
    now: str
    lost: bool
    gone: bool  # lost altogether, and not only smaller
    share_left: float

    @property
    def is_new_extension(self) -> bool:
        return _is_extension(self.name) and not self.lost

    @property
    def title(self) -> str:
        return f"{api_name(self.api)} {self.name}"


def _is_extension(name: str) -> bool:
    return name.startswith("cl_")


def _offered(info: DeviceInfo) -> dict[str, float]:
    """Return each capability as a number. More is better, and 0 is absent."""
    offered: dict[str, float] = {
        "local memory": info.local_memory,
        "largest allocation": info.max_allocation,
        "work-group size": info.max_group_size,
        "work-groups": info.max_groups,
        "address bits": info.address_bits,
    }
    for feature, name in FEATURES.items():
        offered[name] = feature in info.features
    return offered | info.capabilities


def _text(name: str, value: float, other: float) -> str:
    """Return the value for people, in a form that differs from the other's."""
    if {value, other} == {0, 1}:
        return "yes" if value else "no"
    if name in IN_BYTES and format_bytes(value) != format_bytes(other):
        return format_bytes(value)
    if name.endswith("version"):
        return f"{value:.1f}"
    return f"{value:,.0f}"


def changes(old: DeviceInfo, new: DeviceInfo) -> Iterator[Change]:
    """Yield the changes in the capabilities that both runs recorded."""
    before, now = _offered(old), _offered(new)
    if old.capabilities and new.capabilities:  # older runs recorded no extensions
        for extension in sorted({*old.extensions, *new.extensions}):
            before[extension] = extension in old.extensions
            now[extension] = extension in new.extensions
        if "cl_khr_subgroups" not in old.extensions:  # whose loss speaks for itself
            before["sub-groups"] = has_sub_groups(old.extensions, old.capabilities.get("API version", 0))
            now["sub-groups"] = has_sub_groups(new.extensions, new.capabilities.get("API version", 0))
    for name, had in before.items():
        has = now.get(name, had)
        if has != had:
            lost = has < had * (1 - ALLOWED_DROP.get(name, 0))
            gone = (had, has) == (1, 0)
            yield Change(
                old.backend, name, _text(name, had, has), _text(name, has, had), lost, gone, has / had if had else 1
            )


def card_changes(before: Card, now: Card) -> list[Change]:
    """Return the changes on every API that the card has in both runs."""
    found: list[Change] = []
    for api, info in before.apis.items():
        if api in now.apis:
            found += changes(info, now.apis[api])
    return found


def _commonly_relied_on(name: str) -> bool:
    """Return whether the loss of this capability would break programs that keep to the standard."""
    if not _is_extension(name):  # a limit, a version or a precision
        return True
    if name in DEPRECATED or PREVIEW.fullmatch(name):
        return False
    return name.startswith(KHRONOS) or name in RELIED_ON


def _users_of(change: Change, cases: Iterable[Case]) -> list[str]:
    """Return the measured kernels whose source names the lost extension."""
    if not _is_extension(change.name):
        return []
    word = re.compile(rf"\b{re.escape(change.name)}\b")
    return [case.benchmark for case in cases if word.search(case.sources.get("opencl", ""))]


def judge_loss(card: Card, change: Change, cases: Iterable[Case]) -> Verdict | None:
    """Return a verdict on a capability that was lost or reduced, if these cases or common programs need it."""
    users = _users_of(change, cases)
    if not users and not _commonly_relied_on(change.name):
        return None
    title = f"{CAPABILITY} {change.name}"
    reason = "the driver no longer has it" if change.gone else f"down from {change.before} to {change.now}"
    if users:
        reason += f", and it is used by {listing(users, 3)}"
    verdict = Verdict(card, Checked(change.api, Key(CAPABILITY, change.name), title, title), "broken", reason)
    verdict.harm = Harm(LOST) if change.gone else Harm(SMALLER, 100 * (1 - change.share_left))
    return verdict
