"""`run`, `show` and `devices`, through the real command."""

import json
from importlib.util import find_spec

import pytest
from command import ROOT, STEADY_TIMER
from short_runs import UNTUNED, with_site
from stored import invoke

from harness.model.records import Measurement, Trial
from harness.model.store import read_run

COLUMNS = ["device", "backend", "driver", "benchmark", "size", "metric", "method", "value", "unit", "status"]
TINY = ("run", "memset", "--size", "1K", *UNTUNED, "--quick")


def test_a_run_tunes_measures_in_rounds_and_is_shown_again(cli):
    printed = cli(
        "run",
        "vector_add",
        "--size",
        "2^12",
        "--config",
        "VEC=4,GRAIN=1",
        "--rounds",
        "4",
        "--label",
        "=1+1 [red]\x1b[2J",
    )
    assert max(map(len, cli.lines)) <= 80 and "\x1b" not in printed and "[red]" in printed
    rows, run, table = cli.rows(), read_run(cli.newest()), cli.lines
    assert list(rows[0])[:10] == COLUMNS
    for row in rows:
        assert (row["status"], row["size"], row["unit"], row["rounds"]) == ("ok", "4096", "GB/s", "4")
        assert float(row["low"]) <= float(row["value"]) <= float(row["high"])
        assert row["label"].startswith("'=1+1") and row["math"] == "relaxed"
    backends = [row["backend"] for row in rows]
    assert [(m.round, m.backend) for m in run.all(Measurement)] == [(n, b) for n in range(4) for b in backends]
    assert len(run.all(Trial)) > 1
    assert "cuda" in backends or "CUDA was not measured" in printed
    cli("show", cli.newest())
    assert table == [*cli.lines, "", f"Wrote results/{run.path.name} and .csv"]
    end = run.records[-1]
    assert {"finding devices", "tuning", "starting workers", "measuring kernels"} <= end.phases.keys()
    assert sum(end.phases.values()) == pytest.approx(end.seconds, abs=0.1)


@pytest.mark.parametrize(("asked", "taken"), [((), 3), (("--rounds", 4), 4)])
def test_rounds_that_agree_end_early_unless_their_number_was_given(cpu, asked, taken):
    steady = with_site(cpu, STEADY_TIMER)
    cpu("run", "memset", "--size", "1K", *UNTUNED, *asked, **steady)
    assert [m.round for m in read_run(cpu.newest()).all(Measurement)] == list(range(taken))


def test_latency_fft_and_offload_give_their_answers(cli):
    fft = "--shape", "12x10", "--transforms", "3"
    text = cli("run", "latency", "fft", "offload", "--size", "64", *fft, *UNTUNED, "--quick")
    text += " ".join(invoke("show", cli.newest(), "--all").split())
    rows = cli.rows()
    sampled = [row for row in rows if row["metric"] in ("round_trip", "submit_to_start") and row["status"] == "ok"]
    counts = {(row["variant"], int(row["samples"]) + int(row["rejected"])) for row in sampled}
    assert sampled and all(count >= (300 if variant else 1000) for variant, count in counts)
    assert all(float(row["value"]) <= float(row["p99"]) <= float(row["max"]) for row in sampled)
    assert "powers of two only" in text and "3 share each copy" in text
    assert {row["metric"] for row in rows if row["benchmark"] == "offload"} == {"call", "end_to_end"}
    assert cpu_libraries() <= {
        row["library"] for row in rows if row["benchmark"] == "offload" and row["status"] == "ok"
    }
    assert "us, result verified" in cli("repro", cli.newest(), "latency")


def cpu_libraries():
    return {"NumPy, 1 core", *(["numexpr, all cores"] if find_spec("numexpr") else [])}


def test_offload_has_its_cpu_lines_where_the_cpu_has_no_opencl_device(cpu, fake_driver):
    text = cpu("run", "offload", "--size", "1K", *UNTUNED, "--quick", LD_PRELOAD=fake_driver(), FAULT="old")
    assert read_run(cpu.newest()).header.cards[0].kind == "gpu"
    assert {(row["library"], row["status"]) for row in cpu.rows() if row["backend"] == "cpu"} == {
        (library, "ok") for library in cpu_libraries()
    }
    assert "NumPy" in text


def test_the_planted_slowdowns_of_the_bench_leave_results_right(cpu):
    slowed = with_site(cpu, f"import runpy\nrunpy.run_path({str(ROOT / 'tests/bench/slowed/sitecustomize.py')!r})")
    what = "reduction", "fft", "latency", "--size", "64K", "--shape", "2", "--config", "WG=64,VEC=4,GRAIN=4", "--quick"
    cpu("run", *what, SLOWED="kernels=50,timer=1e12,fft=1e12,latency=30", **slowed)
    rows = [row for row in cpu.rows() if row["backend"] == "opencl" and row["status"] == "ok"]
    values = {(row["metric"], row["variant"]): float(row["value"]) for row in rows}
    assert values["bandwidth", ""] < 1e-6 and values["device", "complex 2 single"] > 1e8 and values["round_trip", ""]


def test_devices_are_listed_in_words_and_as_json(cli):
    cli("devices", "--json")
    cards = json.loads("".join(cli.lines))
    assert [card["index"] for card in cards] == list(range(len(cards)))
    assert cards[0]["name"] in cli("devices")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("run memset --out run.jsonl", "where a folder is needed"),
        ("run memset --size 2^44", "cannot fit"),
        ("run memset --device nonesuch", "there are: 0"),
        ("run memset --device cpu --backend cuda", "has no CUDA"),
        ("run memset --out /dev/null/results", "cannot write"),
    ],
)
def test_bad_input_gets_one_line(cpu, args, cause):
    assert cause in cpu.refuses(*args.split())
    assert not list(cpu.folder.iterdir())


def test_two_runs_at_once_share_no_file(cpu):
    own_caches = cpu.site("")
    processes = [cpu.start(*TINY, **own_caches) for _ in range(2)]
    for process in processes:
        output, _ = process.communicate()
        assert process.returncode == 0, output
    assert [read_run(path).complete for path in cpu.folder.glob("results/*.jsonl")] == [True, True]


def test_a_run_needs_no_posix_only_call(cli):
    names = ["fork", "setsid", "killpg", "sched_getaffinity", "sched_setaffinity", "getuid", "geteuid"]
    site = with_site(
        cli,
        "import os, signal, platformdirs, psutil, subprocess\n"
        f"for name in {names}: delattr(os, name)\n"
        "del signal.SIGALRM, signal.alarm, signal.setitimer\n",
    )
    cli("run", "memset", "latency", "--size", "1K", "--config", "VEC=4,GRAIN=1", "--quick", **site)
    assert cli.rows()[0]["status"] == "ok"


def test_a_log_gets_first_readings_and_a_spent_budget_ends_the_run_after_three_rounds(cpu):
    log, _ = cpu.start("run", "memset", "atomics", "--size", "1K", "--budget", 0).communicate()
    order = ["progress: tuning kernels (", "progress: memset 1K: ", "progress: more rounds", "Wrote"]
    assert [log.index(text) for text in order] == sorted(log.index(text) for text in order)
    assert "of a budget of 0:00" in log and "over its budget" in log and "further rounds" not in log
    run = read_run(cpu.newest())
    assert {row["rounds"] for row in cpu.rows()} == {"3"}
    assert [trial.benchmark for trial in run.all(Trial)].count("memset") == 1
    if run.header.cards[0].kind == "cpu":
        assert {m.about.noise for m in run.all(Measurement) if m.benchmark == "atomics"} == {"unsteady"}
