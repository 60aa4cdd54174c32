"""Turning results into cases for `repro.py`, with the sources, data and listings that go with them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.analysis.gate.outputs import recordings_of
from harness.analysis.results import find_case
from harness.benchmarks.suite import Recorded
from harness.catalog import SUITES
from harness.errors import FAILED, InputError
from harness.explain.code_files import listings
from harness.explain.evidence import Evidence, disassemble
from harness.model.apis import Api
from harness.model.device import Card
from harness.model.launch import Config, format_config
from harness.model.own_runs import named_for
from harness.model.recordings import content
from harness.model.records import Case, Measurement, Trial
from harness.model.result import Result
from harness.model.store import Run
from harness.model.units import scale_of
from harness.privacy import printable
from harness.repro.choose import Baseline
from harness.repro.lab import ScriptRun
from harness.runner.trust import allowed_declarations, foreign_macros, refuse_foreign_code
from harness.sizes import number
from harness.words import joined, slug

RIGHT_RESULTS = "the right results"


@dataclass(kw_only=True)
class ReproCase:
    """One thing for the script to run: a kernel in one configuration, or one test case of a conformance test."""

    title: str
    card: Card
    api: Api
    expected: str
    observed: str
    launch: Mapping[str, Any]  # the suite's description of how to run and check it
    unit: str = ""  # empty if its speed is of no interest
    work: float = 1
    resources: Mapping[str, int | str] = field(default_factory=dict)  # of the compiled kernel
    status: str = "ok"
    known_bug: bool = False
    stem: str = ""  # of its files, if it has its own
    remark: str = ""  # a sentence on how it was made
    # These are known only once the folder is written.
    c_file: str = ""
    no_c_file: str = ""  # why it has none, although it failed
    trial: ScriptRun | None = None  # None if the device is not at hand
    loader: Mapping[str, str] = field(default_factory=dict)  # the variables that load its driver here
    fails_unoptimised: bool | None = None
    message_file: str = ""  # with all that the driver printed

    @property
    def failed(self) -> bool:
        """Whether it was wrong, did not compile, crashed or hung in the run."""
        return self.status in FAILED

    def as_json(self) -> dict[str, Any]:
        """Return its entry in cases.json. The script prints the texts, so terminal escapes are taken out of them."""
        info = self.card.apis[self.api]
        entry = {
            "title": self.title,
            "backend": self.api,
            "unit": self.unit,
            "work": self.work,
            "scale": scale_of(self.unit) if self.unit else 1,
            "device": self.card.name,
            "platform": info.platform_name,
            "driver": info.driver,
            "expected": self.expected,
            "observed": self.observed,
            **self.launch,
        }
        for key, value in entry.items():
            if isinstance(value, str):
                entry[key] = printable(value)
        return entry


def unused_stem(name: str, files: Mapping[str, bytes]) -> str:
    """Return a stem for a case's files that no file has yet. Two APIs or cards may have the same test."""
    taken = {Path(file_name).stem for file_name in files}
    stems = chain([slug(name)], (f"{slug(name)}_{number}" for number in count(2)))
    return next(stem for stem in stems if stem not in taken)


def timing_cases(
    run: Run,
    card: Card,
    result: Result,
    measurement: Measurement,
    baseline: Baseline | None,
    kernels: Sequence[Path],
    files: dict[str, bytes],
) -> Iterator[ReproCase]:
    """Yield the cases for a timed result, and add their sources and data to `files`.

    `kernels` are the declarations that the user has named with --kernel.
    """
    stored_case = find_case(run.all(Case), result)
    if not stored_case:
        return
    assert measurement.backend != "cpu"
    case = _trusted_case(run, stored_case, kernels)
    recorded = _recorded_outputs(run, result, case, baseline)
    for config, observed, status in _observations(run, result, measurement):
        _check_config(run, case, config)
        row = replace(measurement, config=config)
        launch = SUITES[case.suite].reproduce(case, row, run.header, files, recorded)
        if launch is None:
            continue
        yield ReproCase(
            title=joined([result.api, result.title, format_config(config)], " "),
            card=card,
            api=measurement.backend,
            expected=_expectation(result, baseline),
            observed=observed,
            launch=launch,
            status=status,
            unit=result.unit,
            work=measurement.work,
            resources=measurement.resources if config == measurement.config else {},
        )


def listing_files(run: Run, result: Result, siblings: Sequence[Result], baseline: Baseline | None) -> dict[str, bytes]:
    """Return the build logs and compiled code of a result and of the baseline's, by their paths in the folder.

    `siblings` are all results that are being reproduced, from which the file names must tell this one.
    """
    builds = [Evidence("observed", run, result, siblings)]
    if baseline:
        builds += [Evidence("expected", baseline.run, earlier, siblings) for earlier in baseline.counterparts(result)]
    disassemble([(build, build.result.setup.config_text) for build in builds])

    device = result.api
    if len(run.header.cards) > 1:
        device += f" card {result.provenance.card}"
    files = {}
    for build in builds:
        for name, text in listings(build, build.result.setup.config_text, f"{device} {build.name}").items():
            files[f"listings/{name}"] = text
    return files


def _expectation(result: Result, baseline: Baseline | None) -> str:
    """Say what the vendor should see on a driver that works."""
    counterparts = baseline.counterparts(result) if baseline else []
    if counterparts:
        earlier = counterparts[0]
        return f"{number(earlier.value)} {earlier.unit}, as with driver {earlier.provenance.driver}"
    if result.about.recorded:
        return "the same output as was recorded earlier"
    if math.isnan(result.peak):
        return RIGHT_RESULTS
    return f"{RIGHT_RESULTS}, at up to the card's peak of {number(result.peak)} {result.unit}"


class _Observation(NamedTuple):
    config: Config
    text: str
    status: str


def _observations(run: Run, result: Result, measurement: Measurement) -> Iterator[_Observation]:
    """Yield what happened in the configuration that was measured, and in the first that failed during tuning."""
    failed_trial = _first_failed_trial(run, measurement)
    if result.ok:
        text = f"{number(result.value)} {result.unit}"
        if not math.isnan(result.stats.low):
            text += f" (95% interval: {number(result.stats.low)} to {number(result.stats.high)})"
        yield _Observation(measurement.config, text, result.status)
    elif measurement.config or not failed_trial:  # a result has no configuration if all of them failed
        yield _Observation(measurement.config, f"{result.status}: {result.reason}", result.status)
    if failed_trial:
        yield _Observation(failed_trial.config, f"{failed_trial.status}: {failed_trial.reason}", failed_trial.status)


def _first_failed_trial(run: Run, measurement: Measurement) -> Trial | None:
    def identity(record: Measurement | Trial) -> tuple[object, ...]:
        return record.card, record.backend, record.benchmark, record.variant, record.size

    for trial in run.all(Trial):
        if trial.status in FAILED and identity(trial) == identity(measurement):
            return trial
    return None


def _recorded_outputs(run: Run, result: Result, case: Case, baseline: Baseline | None) -> Recorded:
    """Return the outputs to expect of a kernel that has no reference: the baseline's, or else the run's own."""
    recordings = recordings_of(run, result)
    if baseline:
        for earlier in baseline.counterparts(result):
            if earlier.about.recorded:
                return _baseline_outputs(run, result, baseline.run, earlier)
    elif recordings and run.header.checks:
        raise InputError(
            f"{result.benchmark} has no reference, and its right output is the one that the baseline recorded. "
            f"So give --baseline, with the run {run.header.checks}"
        )
    # If two APIs disagree, both are compared with the first. So that one comes last here, and replaces the other.
    chosen = recordings.values() if result.ok else reversed(case.recordings)
    return {recording.name: content(run, recording) for recording in chosen}


def _baseline_outputs(run: Run, result: Result, baseline: Run, earlier: Result) -> Recorded:
    """Return the outputs that the baseline recorded. Raises InputError if it had other inputs than the run."""
    earlier_recordings = recordings_of(baseline, earlier)
    for recording in recordings_of(run, result).values():
        before = earlier_recordings.get(recording.name)
        if before and (before.inputs != recording.inputs or before.nbytes != recording.nbytes):
            raise InputError(
                f"the two runs gave {result.benchmark} different inputs, so their outputs cannot be compared; "
                "leave out --baseline"
            )
    return {name: content(baseline, recording) for name, recording in earlier_recordings.items()}


def _trusted_case(run: Run, stored: Case, kernels: Sequence[Path]) -> Case:
    """Return the case as it was measured, with the path that its declaration has now.

    The user is about to run the folder. So if the run is someone else's, a declared kernel's source and options come
    from the user's own declaration, and never from the run.
    """
    allowed = allowed_declarations(run, stored, kernels)
    current = SUITES[stored.suite].for_replay(stored, allowed)
    source_changed = current.hashes != stored.hashes
    if stored.path and named_for(run) is None:
        if source_changed:
            raise InputError(
                f"the source of {stored.benchmark} in {current.path} is not the one that the run measured; "
                "measure again first"
            )
        return replace(stored, path=current.path, sources=current.sources, settings=current.settings)
    if source_changed and not stored.sources:
        raise InputError(f"the source of {stored.benchmark} has changed since this run; measure again first")
    return replace(stored, path=current.path)


def _check_config(run: Run, case: Case, config: Config) -> None:
    """Refuse a configuration whose names could smuggle code or options to the compiler, which gets them as macros."""
    if not case.path:
        refuse_foreign_code(run, case.benchmark, foreign_macros(config))
    elif not all(name.isidentifier() for name in config):
        raise InputError(f"{run.path} is damaged: a tuning parameter of {case.benchmark} has no valid name")
