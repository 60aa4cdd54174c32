"""Choosing the runs of a folder that make up a baseline. Only those that it needs stay in memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.analysis.environment import software
from harness.analysis.gate.baseline import LONGEST_BLIP, MOST_POOLED, Baseline, card_baselines
from harness.analysis.gate.check import judge_against
from harness.analysis.gate.verdict import Check, Rules
from harness.analysis.identity import match_cards, same_host, same_program
from harness.errors import InputError
from harness.grouping import grouped
from harness.model.device import Card
from harness.model.options import Math
from harness.model.records import ConformanceRecord, Header, Measurement
from harness.model.store import Run, read_header, read_run
from harness.model.traces import Program
from harness.words import listing

Warn = Callable[[str], None]


class Listed(NamedTuple):
    """A run file of which only the first line has been read."""

    path: Path
    header: Header


@dataclass
class BaselineSource:
    """What the user gave as the baseline: one run, or a folder of them in order of time."""

    path: Path
    warn: Warn
    run: Run | None = None
    listed: Sequence[Listed] = ()

    @property
    def headers(self) -> list[Header]:
        return [self.run.header] if self.run else [one.header for one in self.listed]

    def refuse_only_traces(self) -> None:
        """Raise InputError if there is no benchmark to measure again. A trace's program is never run from its file."""
        if all(header.program for header in self.headers):
            raise InputError(
                f"{self.path} has a trace of a program, which `check` never runs by itself. Give its command at the "
                "end: gpu-harness check BASELINE -- COMMAND ..."
            )

    def latest_trace(self, name: str) -> Header:
        """Return the header of the latest trace of the program with this name. A single run may have any name."""
        traces = [header for header in self.headers if header.program and (self.run or header.program.name == name)]
        if not traces:
            raise InputError(f"{self.path} has no trace of {name}; take one with `gpu-harness trace -- COMMAND ...`")
        return traces[-1]

    def baseline(
        self, cards: Sequence[Card], host: str, rules: Rules, math: Math | None = None, program: Program | None = None
    ) -> Baseline:
        """Return the baseline for these cards on this host. Without `math` it takes the latest run's mode.

        It is made of traces of the `program`, or without one of benchmarks.
        """
        if self.run:
            return Baseline([self.run])
        remaining = [one for one in self.listed if _program_name(one.header) == (program and program.name)]
        while remaining:
            chosen = _for_this_machine(_of_one_workload(remaining, program), cards, host, math)
            baseline = _admit(_read_usable(chosen, self.warn), cards, rules)
            if baseline.runs:
                return baseline
            remaining = [one for one in remaining if one not in chosen]
        if program:
            raise InputError(f"{self.path} holds no trace of {program.name} that went to its end")
        raise _nothing_in(self.path)


def _nothing_in(folder: Path) -> InputError:
    return InputError(f"{folder} holds no earlier, complete run of `gpu-harness run` to check against")


def open_source(path: Path, warn: Warn, candidate: Run | None = None) -> BaselineSource:
    """Read a run, or list a folder. Of the candidate's own folder, only the runs before it count.

    What `check` itself measured is left out, or one night's regression would be the next night's baseline.
    """
    if not path.is_dir():
        return BaselineSource(path, warn, run=read_run(path))
    listed = []
    files = [*path.glob("[!.]*.jsonl"), *path.glob("[!.]*.jsonl.gz")]  # a compressed run gets a warning
    for file in sorted(filter(Path.is_file, files), key=lambda file: file.stat().st_mtime):
        try:
            header = read_header(file)
        except InputError as error:
            warn(f"left out of the baseline: {error}")
            continue
        if not header.checks and not (candidate and header.id == candidate.header.id):
            listed.append(Listed(file, header))
    listed.sort(key=lambda one: one.header.started)
    if candidate and candidate.path.resolve().parent == path.resolve():
        listed = [one for one in listed if one.header.started <= candidate.header.started]
    if not listed:
        raise _nothing_in(path)
    return BaselineSource(path, warn, listed=listed)


def _program_name(header: Header) -> str | None:
    return header.program.name if header.program else None


def _of_one_workload(listed: Sequence[Listed], program: Program | None) -> Sequence[Listed]:
    """Keep the traces that launched what this program does, or else what the latest that is most like it did.

    A run does not have its program's arguments, and the traces of two sets of them must not be pooled.
    """
    if not program:
        return listed

    def likeness(other: Program) -> tuple[bool, ...]:
        return other.workload == program.workload, same_program(other, program)

    programs = [one.header.program for one in listed if one.header.program]
    closest = max(reversed(programs), key=likeness)
    return [one for one, other in zip(listed, programs, strict=True) if other.workload == closest.workload]


def _has_gpu(cards: Sequence[Card]) -> bool:
    return any(card.kind == "gpu" for card in cards)


def _for_this_machine(listed: Sequence[Listed], cards: Sequence[Card], host: str, math: Math | None) -> list[Listed]:
    """Keep the runs of this host, these cards and this math mode. A filter that would leave none is not applied."""
    chosen = [one for one in listed if same_host(one.header.host_name, host)] or list(listed)
    # A GPU that is gone must be missed, although the folder has runs of the CPU too.
    lost_gpu = [] if _has_gpu(cards) else [one for one in chosen if _has_gpu(one.header.cards)][-1:]
    on_these_cards = [one for one in chosen if match_cards(one.header.cards, cards) and one not in lost_gpu]
    chosen = on_these_cards + lost_gpu or chosen
    math = math or chosen[-1].header.options.math
    return [one for one in chosen if one.header.options.math == math] or chosen


def _set_up(header: Header) -> str:
    """Return a key that two runs share if they were asked for the same, of the same cards and software."""
    cards = [(card.name, card.pci, [software(header, card, api) for api in card.apis]) for card in header.cards]
    return repr((header.version, replace(header.options, label=""), cards))


def _read_usable(listed: Sequence[Listed], warn: Warn) -> Iterator[Run]:
    """Read the complete runs one at a time. Of many default runs that are alike, the first and last few will do."""
    alike = grouped(listed, lambda one: _set_up(one.header))
    recent = {one.path for own in alike.values() for one in own[-1 - LONGEST_BLIP :]}
    counts, ids = Counter[str](), set()
    for path, header in listed:
        set_up = _set_up(header)
        if header.id in ids:  # a copy
            continue
        if not header.options.names and counts[set_up] >= MOST_POOLED and path not in recent:
            continue
        try:
            run = read_run(path)
        except InputError as error:
            warn(f"left out of the baseline: {error}")
            continue
        if run.complete and any(isinstance(record, Measurement | ConformanceRecord) for record in run.records):
            counts[set_up] += 1
            ids.add(header.id)
            yield run


def _is_update(run: Run, baseline: Baseline) -> bool:
    """Return whether a card of this run has other software than in some run of the baseline."""
    for earlier in baseline.runs:
        before = match_cards(run.header.cards, earlier.header.cards)
        for card in (card for card in run.header.cards if card.index in before):
            old = before[card.index]
            for api in card.apis.keys() & old.apis.keys():
                if software(run.header, card, api) != software(earlier.header, old, api):
                    return True
    return False


def _passes(run: Run, baseline: Baseline, rules: Rules) -> bool:
    """Judge the run on all that it measured. What it lacks stays in the baseline from the earlier runs."""
    if not baseline.has_verified_result:
        return True
    check = judge_against(baseline, run, replace(rules, benchmarks=()))
    return all(verdict.outcome == "passed" for verdict in check.verdicts if verdict.after or not verdict.before)


def _admit(runs: Iterator[Run], cards: Sequence[Card], rules: Rules) -> Baseline:
    """Add the runs in turn. One on another driver, compiler or OS kernel joins only if it passes."""
    baseline, refused = Baseline([]), []
    for run in runs:
        if _is_update(run, baseline) and not _passes(run, baseline, rules):
            refused.append(run.path.name)
            continue
        baseline.runs.append(run)
        if len(baseline.runs) > MOST_POOLED and baseline.has_verified_result:
            recent = baseline.runs[-1 - LONGEST_BLIP :]  # which may turn out to be a lasting gain
            used = [run for of_card in card_baselines(baseline, cards, Rules()) for run in of_card.runs_used]
            baseline.keep_only([*recent, *used])
    if refused:
        which = listing(refused, 1)
        baseline.notes.append(
            f"Left out of the baseline, for not passing after an update: {which}. To accept that update, move the "
            "runs from before it out of the folder."
        )
    return baseline


def check_stored(baseline: Path, candidate: Run, rules: Rules, warn: Warn) -> Check:
    """Judge a stored run against a run, or a folder of them."""
    header, source = candidate.header, open_source(baseline, warn, candidate)
    before = source.baseline(header.cards, header.host_name, rules, header.options.math, header.program)
    return judge_against(before, candidate, rules)
