"""Runs our tuner against an old card's real compiler, up to the first configuration that builds.

Nothing can be launched, so a trial only compiles. `starts` does this in a process of its own, since Mesa's drivers
need their own environment. Run as a script, it prints what each kernel starts with:

    python tests/drivers/old_cards_tuning.py nvidia sm_20 [BENCHMARK...]
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent
PATHS = [str(folder) for folder in (HERE, HERE.parent / "support", HERE.parents[1])]
sys.path[:0] = PATHS

import old_cards_mesa
import old_cards_nvidia

from harness import catalog
from harness.benchmarks.fft import stockham, transforms
from harness.benchmarks.fft.rows_kernel import takes_rows_kernel
from harness.benchmarks.kernels.builtin import KERNELS, built_in
from harness.benchmarks.offload import kernel as offload
from harness.declare.ref import Ref
from harness.declare.sources import builtin, read_source, signatures
from harness.errors import Failure
from harness.machine import limits
from harness.model.launch import Call, format_config
from harness.model.options import Options
from harness.tuning import search, trials
from harness.tuning.tuner import Tuner
from harness.worker import device_context
from harness.worker.parent.handle import START_SECONDS, Worker
from harness.worker.parent.process import fresh_caches

# The sources of a default run that no declaration has, with their macros.
UNDECLARED = {
    "gate": {},
    "clock": {},
    "fingerprint": {},
    "constant": {"VALUE": 1},
    "exchange": {},
    "queues": {},
    "soak": {"STEPS": 64},
}


class CompilingWorker(Worker):
    """A worker that skips the self-test, and whose trials compile and take one second."""

    def _open_device(self, process):
        is_nvidias = self.device.chip in old_cards_nvidia.DRIVER_BY_CHIP
        opener = old_cards_nvidia.open_context if is_nvidias else device_context.open_context
        process.call(START_SECONDS, opener, self.device, self.options)

    def call(self, extra, function, *args):
        if function is not trials.trial:
            return super().call(extra, function, *args)
        super().call(extra, trials.spilled_bytes, *args[:3])
        return 1.0


def _failures(records):
    return [{"config": trial.config, "status": trial.status} for trial in records if trial.status != "ok"]


def _declared_start(worker, ref):
    """Return what the kernel starts with, what that spills, and what the declaration's first values would spill."""
    benchmark = ref.benchmark
    size = benchmark.sizes[-1]
    while not benchmark.configs(size, worker.device):  # as a run does where Fermi allows too few work-groups
        size //= 2
    records = []
    tuner = Tuner(worker, ref, size, records.append)
    tuner._find_one_that_works()
    if not tuner.timings:
        return {"failures": _failures(records), "error": records[0].reason}
    config = tuner.best.config
    start = {"failures": _failures(records), "config": config}
    start["spilled"] = worker.call(0, trials.spilled_bytes, ref, size, config)
    if not start["failures"]:
        first_values = search.starting_point(benchmark.space, search.usual(benchmark, size, tuner.configs))
        start["spilled_by_first_values"] = worker.call(0, trials.spilled_bytes, ref, size, first_values)
    return start


def _fft_start(worker, transform):
    """Return which kernels the transform takes, and what they spill."""
    records = []
    context = SimpleNamespace(card=SimpleNamespace(kind="gpu"), workers=[worker], run=records)
    ref = Ref(stockham.declare, (transform, takes_rows_kernel(context, transform)))
    config = ref.benchmark.configs(transform.points, worker.device)[0]
    return {
        "failures": _failures(records),
        "config": config,
        "kernel": ref.benchmark.pipeline(transform.points, config)[0].entry,
        "spilled": worker.call(0, trials.spilled_bytes, ref, transform.points, config),
    }


def _undeclared_start(worker, stem):
    source = read_source(builtin(stem, "opencl"))
    spills = []
    for entry in signatures(source).keys() - {"answer"}:  # that kernel is only for NVIDIA's later cards
        call = Call(entry=entry, defines=UNDECLARED[stem], groups=(), group_size=(), arguments=[])
        try:
            resources = worker.call(0, device_context.DeviceContext.compiled, source, call).resources
        except Failure as failure:
            return {"failures": [], "error": str(failure)}
        spills.append(resources.get("spill_bytes", resources.get("private_bytes")))
    return {"failures": [], "config": {}, "spilled": max(spills)}


def _all_starts(worker, names):
    """Yield the title and the start of each default kernel, and of its twin in double precision."""
    default = set(catalog.default(Options()))
    in_default_run = [each for each in KERNELS if each.name in default or each.about.single in default]
    refs = [built_in(each.name, each.variant) for each in in_default_run] + [Ref(offload.declare)]
    for ref in refs:
        benchmark = ref.benchmark
        if (not names or benchmark.name in names) and not limits.lacks(worker.device, benchmark.needs):
            yield benchmark.title, _declared_start(worker, ref)
    if not names or "fft" in names:
        for shape in (transforms.USUAL_IN_DOUBLE, "1024:4096"):
            yield f"fft {shape}", _fft_start(worker, transforms.parse_shape(shape, False))
            if "fp64" in worker.device.features:
                yield f"fft {shape} double", _fft_start(worker, transforms.parse_shape(shape, True))
    for stem in UNDECLARED:
        if not names or stem in names:
            yield stem, _undeclared_start(worker, stem)


def _report(driver, chip, names):
    """Print the starts as JSON. For Mesa, this process must have the driver's environment."""
    if driver == "nvidia":
        info = old_cards_nvidia.device(chip)
    else:
        from harness.backends.opencl import list_devices

        [info] = list_devices().devices
    with fresh_caches() as environment:
        worker = CompilingWorker(0, "opencl", info, Options(), environment)
        found = dict(_all_starts(worker, names))
        worker.stop()
    print(json.dumps(found))


@cache
def starts(driver, chip, *names):
    """Return the start of each kernel by its title. `driver` is nvidia, clover or rusticl."""
    prefix = []
    if driver == "nvidia":
        old_cards_nvidia.fetch(old_cards_nvidia.DRIVER_BY_CHIP[chip])
    else:
        prefix = old_cards_mesa.DRIVERS[driver](chip)
    code = f"import old_cards_tuning; old_cards_tuning._report({driver!r}, {chip!r}, {names!r})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(PATHS), "RUSTICL_FEATURES": "fp64"}
    done = subprocess.run([*prefix, sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    for title, start in starts(*sys.argv[1:]).items():
        print(f"{title}: {format_config(start.pop('config', {}))} {start}")
