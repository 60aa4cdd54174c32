"""`repro`: a folder that reproduces a run's figures without gpu-harness."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.changes import environment
from harness.analysis.findings import title
from harness.analysis.gate import Figure, figures, match_cards
from harness.backends.protocol import build_options
from harness.declare.benchmark import Benchmark, Input, Output
from harness.declare.sources import SUFFIXES, builtin, read_source
from harness.declare.userfile import blaming
from harness.declare.values import prepare
from harness.errors import FAILED, InputError
from harness.files import save
from harness.report.console import number
from harness.runner.replay import find_refs
from harness.runs.records import NAMES, Api, Card, Config, Trial, format_config
from harness.runs.store import Run
from harness.suites.latency import measure as latency


def _expected(figure: Figure, earlier: Sequence[Figure]) -> str:
    for old in (f.row for f in earlier if f.slot == figure.slot and f.row.status == "ok"):
        return f"{number(old.value)} {old.unit}, as with driver {old.driver}"
    row = figure.row
    return "the reference's result" + ("" if math.isnan(row.peak) else f", at up to {number(row.peak)} {row.unit}")


def _launches(run: Run, card: Card, figure: Figure) -> Iterator[tuple[Config, str]]:
    """The configuration that was measured and the first that failed, each with what was observed."""
    row, m = figure.row, figure.rounds[0]
    place = card.index, m.backend, m.benchmark, m.variant, m.size
    failing = [t for t in run.all(Trial) if (t.card, t.backend, t.benchmark, t.variant, t.size) == place]
    failing = [trial for trial in failing if trial.status in FAILED][:1]
    if row.status == "ok":
        spread = "" if math.isnan(row.low) else f" ({number(row.low)} to {number(row.high)})"
        yield m.config, f"{number(row.value)} {row.unit}{spread}"
    elif m.config or not failing:
        yield m.config, f"{row.status}: {row.reason}"
    yield from ((trial.config, f"{trial.status}: {trial.reason}") for trial in failing)


def _kernel_case(
    run: Run, b: Benchmark, api: Api, size: int, config: Config, files: dict[str, bytes]
) -> dict[str, Any]:
    config = {name: values[0] for name, values in b.space.items()} | config
    if not (grid := b.grid(size, config)):
        raise InputError(f"{b.name} no longer accepts {format_config(config)} at size {size}")
    groups, group_size = grid.shape
    given, expected = prepare(b, size, run.header.options.seed)
    arrays: dict[str, Any] = {f"given {k}": v for k, v in given.items()}
    arrays |= {f"expected {k}": v for k, v in expected.items()}
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    data = f"data-{size}{'' if b.x is None else f'-{b.x:g}'}.npz"
    files |= {data: packed.getvalue(), f"kernel.{SUFFIXES[api]}": b.sources[api].encode()}
    return {
        "source": "kernel",
        "entry": b.entry or b.name,
        "options": build_options(api, run.header.options.math, b.defines_for(api, config)),
        "groups": groups,
        "group_size": group_size,
        "data": data,
        "arguments": [
            {
                "name": name,
                "kind": type(a).__name__,
                "dtype": np.dtype(a.dtype).name,
                "length": a.length(size) if isinstance(a, Input | Output) else math.prod(groups),
                "rtol": getattr(a, "rtol", 0),
                "atol": getattr(a, "atol", 0),
            }
            for name, a in b.arguments.items()
        ],
    }


def write_repro(run: Run, name: str, baseline: Run | None, out: Path | None, kernels: Sequence[Path]) -> Path:
    found = figures(run)
    names = dict.fromkeys(f.row.benchmark for own in found.values() for f in own if f.row.status != "skipped")
    if name not in names:
        raise InputError(f"{run.path} has no figure of {name!r}; it has: {', '.join(names) or 'none'}")
    if name in ("fft", "transfer", "offload"):
        raise InputError(f"repro takes a kernel pair or `latency`, and {name} is neither; send the run file instead")
    folder = out or Path(f"repro-{name}")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already; choose another --out")
    refs = find_refs(run, kernels)
    mates = match_cards(run.header.cards, baseline.header.cards) if baseline else {}
    known = {index: figures(baseline)[mate.index] for index, mate in mates.items()} if baseline else {}
    if baseline and not any(f.row.benchmark == name and f.row.status == "ok" for own in known.values() for f in own):
        raise InputError(f"{baseline.path} has no figure of {name} on the same card model")

    files = {"repro.py": (Path(__file__).parent / "templates/repro.py").read_bytes()}
    cases, text = [], [f"Reproduces `{name}`. Run: python repro.py", "cases.json has the build options and launches."]
    for card in run.header.cards:
        text += ["", *(f"{fact}: {value}" for fact, value in environment(run, card).items())]
        for figure in found[card.index]:
            row, m = figure.row, figure.rounds[0]
            if row.benchmark != name or row.status == "skipped":
                continue
            if name == "latency" and (row.metric != "round_trip" or row.variant == latency.FRESH):
                continue
            stem = "clock" if name == "latency" else "gate"
            files[f"{stem}.{SUFFIXES[row.backend]}"] = read_source(builtin(stem, row.backend)).encode()
            for config, observed in _launches(run, card, figure):
                case = {
                    "title": " ".join(filter(None, [NAMES[row.backend], title(row), format_config(config)])),
                    "backend": row.backend,
                    "device": card.name,
                    "unit": row.unit,
                    "work": m.work,
                    "expected": _expected(figure, known.get(card.index, [])),
                    "observed": observed,
                }
                text += ["", case["title"], f"  expected: {case['expected']}", f"  observed: {observed}"]
                text += [f"  {resource}: {value}" for resource, value in m.resources.items() if config == m.config]
                if name == "latency":
                    cases.append(case | {"idle": latency.IDLE_SECONDS if row.variant else 0})
                    continue
                ref = refs.get((name, row.variant))
                if not ref or ref.benchmark.hashes.get(row.backend) != row.source:
                    raise InputError(f"the source of {name} has changed since this run; measure again first")
                with blaming(Path(ref.path or name)):
                    case |= _kernel_case(run, ref.benchmark, row.backend, m.size, config, files)
                cases.append(case | {"copies": max(1, m.footprint // (sum(ref.benchmark.buffers(m.size)) or 1))})
    files |= {"cases.json": json.dumps(cases, indent=1).encode(), "README.txt": "\n".join([*text, ""]).encode()}
    for file, content in files.items():
        save(folder / file, content)
    return folder
