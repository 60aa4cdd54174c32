"""`explain --measure`: a run's kernel pairs again, with OpenCL's PTX under CUDA beside them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.analysis.card import match_cards
from harness.analysis.table import find_case
from harness.declare.userfile import moved_with
from harness.errors import InputError
from harness.lanes.bench import Progress
from harness.runner.session import open_session
from harness.runs.figure import Figure
from harness.runs.records import NAMES, Card, Case, Options
from harness.runs.store import Run
from harness.suites.catalog import SUITES

SUITE = SUITES["crossover"]


def cross_now(
    stored: Run, card: Card, figures: Sequence[Figure], out: Path, progress: Progress, files: Sequence[Path] = ()
) -> Run:
    """In the stored configurations, on the card of that model here. `files` are where users' declarations are now."""
    cases = []
    for case in (case for case in stored.all(Case) if any(find_case([case], f) for f in figures)):
        now = SUITE.today(case, [*files, *moved_with(stored.path, case.path)])
        if now.hashes != case.hashes:
            raise InputError(f"the source of {case.benchmark} has changed since this run; measure again first")
        cases.append(replace(now, suite=SUITE.name))
    with open_session(progress) as session:
        if not (mate := match_cards([card], session.machine.cards).get(card.index)):
            raise InputError(f"--measure needs the run's card, {card.name}, and this machine has none")
        for api, reason in mate.missing.items():
            raise InputError(f"--measure needs {NAMES[api]} on {mate.name}: {reason}")
        was = stored.header.options
        options = Options(
            names=tuple(dict.fromkeys(case.benchmark for case in cases)),
            device=str(mate.index),
            label=f"crossover of {stored.header.id}",
            **{name: getattr(was, name) for name in ("math", "timeout", "seed", "code")},
        )
        with session.measuring(options, [mate], {mate.index: {SUITE: cases}}, out, stored.header.id) as rounds:
            return rounds.run
