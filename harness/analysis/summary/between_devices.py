"""The largest real differences between devices."""

from collections import defaultdict
from collections.abc import Sequence

from harness.analysis.difference import Pair, compare_pair
from harness.analysis.summary.device import DeviceSummary, Topic, topic_of
from harness.grouping import grouped
from harness.model.metrics import TO_DEVICE, TO_HOST, Role
from harness.model.result import Key, Result

MOST_TRIED = 8  # of the slowest devices, since the very slowest may be too noisy to count

ByApi = dict[str, Result]


def largest_differences(devices: Sequence[DeviceSummary], baseline: DeviceSummary | None) -> list[Pair]:
    """Return the largest real difference in each benchmark, and in each peak that several measure, the largest first.

    The fastest device is compared with the slowest, or the baseline with both.
    """
    by_key: dict[Key, dict[DeviceSummary, ByApi]] = defaultdict(lambda: defaultdict(dict))
    for device in devices:
        for result in device.timings:
            if result.ok and _is_main(result):
                by_key[result.key][device][result.backend] = result

    pairs = []
    for measured in by_key.values():
        ranking = sorted(measured, key=lambda device: min(map(_slowness, measured[device].values())))
        base = baseline if baseline and baseline in measured else ranking[0]
        for other in dict.fromkeys([ranking[0], *ranking[-MOST_TRIED:]]):
            if other is not base:
                pairs += _pairs(measured[base], measured[other])

    real = sorted((pair for pair in pairs if pair.difference.real), key=lambda pair: -pair.factor)
    by_subject = grouped(real, lambda pair: pair.faster.peak_measured or pair.faster.benchmark)
    return [largest for largest, *_ in by_subject.values()]


def may_be_the_hosts(pair: Pair) -> bool:
    """Return whether the hosts could have made this difference: it is in GPUs' copies or launches, from two runs."""
    result, base = pair.result, pair.base
    if result.provenance.run == base.provenance.run or "cpu" in (result.provenance.kind, base.provenance.kind):
        return False
    is_copy = result.metric.name in (TO_DEVICE, TO_HOST) or result.metric.role is Role.OVERLAP
    return is_copy or topic_of(result) is Topic.LATENCY


def _is_main(result: Result) -> bool:
    """Return whether devices are compared on this result. Drivers' own timestamps cannot be compared."""
    if result.about.yardstick or result.about.view == "stamps":
        return False
    return result.about.headline or topic_of(result) is Topic.LATENCY


def _slowness(result: Result) -> float:
    return result.value if result.less_is_better else -result.value


def _pairs(first: ByApi, second: ByApi) -> list[Pair]:
    """Compare two devices on each API that both have. If they share none, compare across the APIs."""
    shared = [api for api in first if api in second]
    if shared:
        return [compare_pair(first[api], second[api]) for api in shared]
    return [compare_pair(next(iter(first.values())), next(iter(second.values())))]
