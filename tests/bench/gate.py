"""How often `check` raises a false alarm, and how often it finds a planted slowdown.

python tests/bench/gate.py BASELINE.jsonl FOLDER [COUNT]

Replays the baseline COUNT times into FOLDER, and then judges every pair of the runs there, in both orders. With no
count it only judges. A slowdown is planted in the second run's samples, so its noise is the real run's.
"""

import itertools
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from msgspec.structs import replace

from harness.analysis.gate.baseline_folder import open_source
from harness.analysis.gate.check import judge
from harness.analysis.gate.verdict import Rules
from harness.model.records import Case, Measurement
from harness.model.store import Run, read_run
from harness.runner.replay import check_now
from harness.worker.parent.run_context import Progress

# The benchmark, its metric, the factor on its times, and the rules that should find it.
PLANTED = [
    ("vector_add", "bandwidth", 1.01, Rules(0.5)),
    ("fp32", "throughput", 1.01, Rules(0.5)),
    ("fft", "device", 1.05, Rules()),
    ("latency", "round_trip", 1.3, Rules()),
]
PLANTED_IN_EVERY_KERNEL = [(1.01, Rules(0.5)), (1.03, Rules())]


def slowed(run, benchmarks, factor, metric=None):
    def stretch(r):
        chosen = isinstance(r, Measurement) and r.benchmark in benchmarks and metric in (None, r.metric)
        return replace(r, samples=[factor * seconds for seconds in r.samples]) if chosen else r

    return Run(run.path, run.header, list(map(stretch, run.records)))


def tell(rows):
    for (name, verdict), count in sorted(Counter((f"{j.checked.api} {j.checked.title}", j.code) for j in rows).items()):
        print(f"  {count:4} {verdict}: {name}")


def main(baseline, folder, count=0):
    baseline, folder, never_retune = read_run(Path(baseline)), Path(folder), Rules(1000, 1000)
    for _ in range(int(count)):
        check_now(open_source(baseline.path, print), never_retune, 0, folder, Progress())
    runs = {run.header.id: run for run in [baseline, *map(read_run, sorted(folder.glob("*.jsonl")))]}
    pairs = list(itertools.permutations(runs.values(), 2))

    checks = [judge(a, b, Rules()) for a, b in pairs]
    print(f"{len(pairs)} unchanged pairs of {len(runs)} runs; exit codes {dict(Counter(c.exit_code for c in checks))}")
    tell(j for c in checks for j in c.verdicts if j.outcome != "passed")
    for benchmark, metric, factor, rules in PLANTED:
        checks = [judge(a, slowed(b, [benchmark], factor, metric), rules) for a, b in pairs]
        rows = [
            [j for j in c.verdicts if (j.checked.key.benchmark, j.checked.key.metric) == (benchmark, metric)]
            for c in checks
        ]
        found = sum(any(j.outcome == "regressed" for j in own) for own in rows)
        print(f"{factor - 1:.0%} planted in {benchmark} {metric}: found in {found} of {len(pairs)} pairs")
        tell(itertools.chain(*rows))

    kernels = {case.benchmark for case in baseline.all(Case) if case.suite == "kernels"}
    for factor, rules in PLANTED_IN_EVERY_KERNEL:
        verdicts = [j for a, b in pairs for j in judge(a, slowed(b, kernels, factor), rules).verdicts]
        outcomes = Counter(j.outcome for j in verdicts if j.checked.key.benchmark in kernels)
        print(f"{factor - 1:.0%} planted in every kernel: {dict(outcomes.most_common())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
