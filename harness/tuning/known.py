"""Configurations that are known to be good: the last run's on this model of card, or else its architecture's.

The search only starts from one. It is confirmed against its neighbours, and every result is measured afresh.
"""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.declare.benchmark import Benchmark
from harness.errors import InputError
from harness.model.device import Card, DeviceInfo
from harness.model.launch import Config, KnownConfig, parse_config
from harness.model.records import Case, Header
from harness.model.store import Run, read_header, read_run
from harness.worker.parent.handle import Worker

TABLE = Path(__file__).with_name("known.csv")  # tests/bench/known_configs.py makes it from real runs
MOST_RUNS_SEEN, MOST_RUNS_READ = 50, 3  # of the newest in a folder


def family(card: Card, info: DeviceInfo) -> str:
    """Return what the table goes by. On a CPU, the driver's compiler matters more than the processor."""
    return f"CPU, {info.maker}" if card.kind == "cpu" else card.architecture


@cache
def _table() -> list[dict[str, str]]:
    with TABLE.open(newline="") as file:
        return list(csv.DictReader(file))


def _of_family(card: Card, info: DeviceInfo) -> Iterator[KnownConfig]:
    for row in _table():
        if row["family"] == family(card, info):
            yield KnownConfig(row["benchmark"], row["variant"], int(row["size"]), parse_config(row["config"]))


def _same_device(header: Header, card: Card, info: DeviceInfo) -> Card | None:
    """Return the run's card of this model, if it had this maker's driver too."""
    for earlier in header.cards:
        its_info = earlier.apis.get(info.backend)
        if its_info and (earlier.name, its_info.maker) == (card.name, info.maker):
            return earlier
    return None


def _was_tuned_freely(header: Header, math_mode: str) -> bool:
    options = header.options
    return not (header.checks or header.program or options.quick or options.config) and options.math == math_mode


def _of_last_runs(run: Run, card: Card, info: DeviceInfo) -> Iterator[KnownConfig]:
    """Yield the configurations of the newest runs in this run's folder. A file that does not open is passed over."""
    paths = sorted(run.path.parent.glob("[0-9]*.jsonl"), reverse=True)[:MOST_RUNS_SEEN]  # their names are their times
    runs_read = 0
    for path in paths:
        if path == run.path or runs_read == MOST_RUNS_READ:
            continue
        with suppress(InputError):
            header = read_header(path)
            earlier = _same_device(header, card, info)
            if earlier and _was_tuned_freely(header, run.header.options.math):
                runs_read += 1
                cases = read_run(path, lean=True, protected=False).of_card(earlier).all(Case)
                yield from _of_cases(cases, info, earlier.busy)


def _of_cases(cases: Iterable[Case], info: DeviceInfo, was_busy: bool) -> Iterator[KnownConfig]:
    for case in cases:
        setting, source = case.settings.get(info.backend), case.hashes.get(info.backend)
        if setting and source:
            wanted_size = 0 if was_busy or case.exact else case.wanted_size
            yield KnownConfig(case.benchmark, case.variant, case.size, setting.config, source, wanted_size)


def known_configs(run: Run, card: Card, info: DeviceInfo) -> list[KnownConfig]:
    """Return what is known for one API of a card, the most trusted first.

    When a check tunes a kernel again, it is because the known configuration has become slow, so it gets none.
    """
    if run.header.checks:
        return []
    return [*_of_last_runs(run, card, info), *_of_family(card, info)]


def known_starts(worker: Worker, benchmark: Benchmark, size: int, configs: Sequence[Config]) -> list[Config]:
    """Return the last runs' and the architecture's configuration for the nearest size, among those to be tried."""
    own_source = benchmark.hashes.get(worker.device.backend)
    starts: list[Config] = []
    for source in [own_source] if benchmark.folder else [own_source, ""]:
        usable = [
            known
            for known in worker.known
            if (known.benchmark, known.variant, known.source) == (benchmark.name, benchmark.variant, source)
            and known.config in configs
        ]
        nearest = min(usable, key=lambda known: abs(math.log(max(known.size, 1) / size)), default=None)
        if nearest and nearest.config not in starts:
            starts.append(configs[configs.index(nearest.config)])  # with its parameters in the declared order
    return starts


def known_start(worker: Worker, benchmark: Benchmark, size: int, configs: Sequence[Config]) -> Config | None:
    """Return the most trusted of the known configurations, if there is one."""
    return next(iter(known_starts(worker, benchmark, size, configs)), None)


def last_size(worker: Worker, benchmark: Benchmark, wanted_size: int) -> int | None:
    """Return what the last run made of this size for the very same kernel. Runs compare only at equal sizes."""
    wanted = benchmark.name, benchmark.variant, benchmark.hashes.get(worker.device.backend), wanted_size
    sizes = (
        known.size
        for known in worker.known
        if (known.benchmark, known.variant, known.source, known.wanted_size) == wanted
    )
    return next(sizes, None)


def known_size(worker: Worker, benchmark: Benchmark) -> int:
    """Return the size of the kernel's most trusted known configuration, or 0 if it has none.

    A size that a user chose, or that a busy machine had, is passed over.
    """
    for known in worker.known:
        is_usual = known.wanted_size or not known.source
        if is_usual and (known.benchmark, known.variant) == (benchmark.name, benchmark.variant):
            return known.size
    return 0
