"""How often `check` raises a false alarm, and how often it finds a planted slowdown.

python tests/bench/gate.py BASELINE.jsonl FOLDER [UNCHANGED] [SLOWED]

Replays the baseline UNCHANGED times, and SLOWED times with 3% more work-groups that repeat the first ones'
work. Then judges every pair of runs in FOLDER. With no counts it only judges.
"""

import itertools
import os
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from harness.analysis.gate import Thresholds, judge
from harness.runner.replay import check_now
from harness.runner.session import Progress
from harness.runs.records import DEVICE_TIMER, Measurement
from harness.runs.store import Run, read_run

SLOWED = {("vector_add", 2**28), ("reduction", 2**28), ("fp32", 2**25)}


def replay(baseline, folder, count):
    never_retune = Thresholds(1000, 1000)
    for _ in range(count):
        check_now(baseline, never_retune, 0, folder, Progress())


def part(run):
    kept = [r for r in run.records if not isinstance(r, Measurement) or (r.benchmark, r.size) in SLOWED]
    return Run(run.path, run.header, kept)


def main(baseline, folder, unchanged=0, slowed=0):
    baseline, folder = read_run(Path(baseline)), Path(folder)
    replay(baseline, folder / "unchanged", int(unchanged))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent / "slowed"), str(ROOT), *sys.path[1:]])
    replay(part(baseline), folder / "slowed", int(slowed))

    same = [baseline, *map(read_run, sorted(folder.glob("unchanged/*.jsonl")))]
    checks = [judge(a, b, Thresholds()) for a, b in itertools.combinations(same, 2)]
    print(f"{len(checks)} unchanged pairs of {len(same)} runs; exit codes {dict(Counter(c.exit_code for c in checks))}")
    for name, throughput in (("throughput", True), ("latency, FFT and transfer", False)):
        rows = [j for c in checks for j in c.rows]
        rows = [j for j in rows if (j.before.row.method == DEVICE_TIMER and j.before.row.unit != "us") == throughput]
        print(f"  {name} rows: {dict(Counter(j.verdict for j in rows))}")
        print("   ", Counter(f"{j.verdict} {j.name}" for j in rows if j.verdict != "same").most_common(12))

    found = Counter()
    for before, path in itertools.product(same, sorted(folder.glob("slowed/*.jsonl"))):
        # The whole baseline is judged, so the allowance for the number of rows is that of a real check.
        for j in judge(before, read_run(path), Thresholds()).rows:
            if j.speed:
                found[j.before.row.backend, j.name, j.verdict, f"{j.speed.value - 1:.0%}"] += 1
    for key, count in sorted(found.items()):
        print("planted:", *key, f"in {count} pairs")


if __name__ == "__main__":
    main(*sys.argv[1:])
