"""The main commands under Windows's Python, on Wine. Its speeds say nothing of Windows, so none is judged."""

import json
import re
import shutil
import subprocess

import pytest
from command import ROOT, Command
from wine import windows_path, windows_python

EXAMPLE = windows_path(ROOT / "results/example-h200.jsonl")
PATIENT = ("--timeout", "120")  # Wine starts slowly, and on Windows a busy host's delays count towards a hang
SMALL = ("--size", "4K", "--quick", *PATIENT)
# Windows delivers Ctrl-C by calling the C runtime's handler in a thread of its own, and so does this.
CTRL_C = """
import glob, signal, threading, time

def press_ctrl_c_once_there_is(pattern):
    def wait():
        while not glob.glob(pattern):
            time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=wait, daemon=True).start()
"""


@pytest.fixture(scope="module")
def python():
    words = windows_python()
    # The first start sets Wine up and compiles every module, which would outlast a worker's time limit.
    subprocess.run([*words, "-c", "import pyopencl, harness.runner.session"], stdin=subprocess.DEVNULL, check=True)
    return words


@pytest.fixture
def cli(tmp_path, python):
    return Command(tmp_path, python)


@pytest.fixture(scope="module")
def measured(tmp_path_factory, python):
    cli = Command(tmp_path_factory.mktemp("wine"), python)
    cli("run", "vector_add", "reduction", "--size", "4K", "--rounds", "3", "--label", "Łódź 日本", *PATIENT)
    return cli.newest()


@pytest.fixture
def run(cli, measured):
    """A run's path within the test's folder. It has a space, and letters that Windows-1252 lacks."""
    (cli.folder / "my runs").mkdir()
    shutil.copy(measured, cli.folder / "my runs/Łódź.jsonl")
    return r"my runs\Łódź.jsonl"


def run_python(cli, program):
    (cli.folder / "program.py").write_text(program)
    return cli.script("program.py")


def test_devices_list_and_doctor(cli):
    assert "Portable Computing Language" in cli("devices")
    assert "vector_add" in cli("list")
    text = cli("doctor")
    assert "opencl.dll" in text.lower() and "OpenCL self-test passed" in text


def test_a_run_is_shown_compared_and_reported(cli, run):
    assert "was verified" in cli("show", run)
    assert "NVIDIA H200" in cli("compare", run, EXAMPLE, "--reference", "--csv", "cards.csv")
    assert b"\r\r\n" not in (cli.folder / "cards.csv").read_bytes()
    cli("report", run, "--images", "charts")
    page = (cli.folder / "report.html").read_text()
    assert "vector_add" in page and "Z:\\" not in page
    assert list((cli.folder / "charts").glob("*.png"))


def test_a_run_from_windows_opens_on_linux(tmp_path, measured):
    assert "Łódź 日本" in Command(tmp_path)("show", measured)


def test_check_measures_again_and_writes_its_files(cli, run):
    cli("check", run, "--budget", "0", "--threshold", "90", "--json", "check.json", "--junit", "check.xml", code=(0, 3))
    assert len(json.loads((cli.folder / "check.json").read_text())["figures"]) >= 2
    assert "vector_add" in (cli.folder / "check.xml").read_text()


def test_explain(cli):
    assert "OpenCL takes 1.60x as long" in cli("explain", ROOT / "results/example-h100.jsonl", "black_scholes")


def test_cmd_takes_a_suggested_command(cli):
    (cli.folder / "Tom's & my runs").mkdir()
    shutil.copy(ROOT / "results/example-h200.jsonl", cli.folder / "Tom's & my runs/a.jsonl")
    cli("show", r"Tom's & my runs\a.jsonl")
    [arguments] = re.findall(r"gpu-harness (show .* --all)", cli.output)
    program = f"import subprocess, sys\nsubprocess.run(sys.executable + ' -m harness ' + {arguments!r}, shell=True)"
    assert "NVIDIA H200" in run_python(cli, program)


def test_a_repro_runs_by_itself(cli, run):
    cli("repro", run, "vector_add")
    assert "verified" in cli.script(r"repro-vector_add\repro.py")


def test_every_kind_of_benchmark_runs(cli):
    names = [
        "latency",
        "transfer",
        "fft",
        "offload",
        "overheads",
        "copies",
        "leaks",
        "queues",
        "atomics",
        "sqrt",
        "program 1",
    ]
    cli("run", *names, *SMALL)
    assert {row["status"] for row in cli.rows()} <= {"ok", "skipped"}
    assert {"latency", "transfer", "fft", "overheads", "builtins"} <= {row["benchmark"] for row in cli.rows()}


def test_soak(cli):
    assert "No wrong result" in cli("soak", "--minutes", "0.02", "--size", "1M")


def test_a_new_kernel_runs_and_its_crash_is_not_put_down_to_the_host(cli):
    cli("new", "mine")
    assert "was verified" in cli("run", "mine.py", *SMALL)
    kernel = cli.folder / "mine.cl"
    kernel.write_text(kernel.read_text().replace("out[i] =", "*(volatile __global float *)(i % 2 * 4) ="))
    text = cli("run", "mine.py", *SMALL, "--config", "WG=64", "--config", "GRAIN=1", code=1)
    assert "the worker died" in text and "binutils" not in text


def test_a_crash_is_named(cli):
    program = """
import faulthandler
from harness.errors import Crashed
from harness.worker.parent.process import Process
with Process({}) as worker:
    try:
        worker.call(60, faulthandler._read_null)
    except Crashed as crash:
        print(crash)
"""
    assert "exit code 0xC0000005, access violation" in run_python(cli, program)


def test_ctrl_c_keeps_the_run(cli):
    program = f"""{CTRL_C}
import sys
from harness.__main__ import main
press_ctrl_c_once_there_is("results/*.jsonl")
sys.argv[1:] = ["run"]
try:
    main()
except SystemExit as end:
    print("exit code", end.code)
"""
    assert "exit code 130" in run_python(cli, program)
    assert "This run was interrupted" in cli("show", cli.newest())


def test_ctrl_c_ends_a_users_program_and_its_child_at_once(cli):
    (cli.folder / "user.py").write_text(
        "import pathlib, subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)'])\n"
        "pathlib.Path('draft').write_text(str(child.pid))\n"
        "pathlib.Path('draft').rename('started')\n"
        "child.wait()\n"
    )
    program = f"""{CTRL_C}
import os, psutil, sys
from harness.programs import run_to_end
press_ctrl_c_once_there_is("started")
ending = run_to_end([sys.executable, "user.py"], os.environ, timeout=60)
print(ending.interrupted, ending.seconds < 60, psutil.pid_exists(int(open("started").read())))
"""
    assert run_python(cli, program).split() == ["True", "True", "False"]


def test_what_cannot_work_on_windows_says_so(cli):
    assert "does not work on Windows" in cli("run", "--driver", ".", code=2)
    assert "cliloader" in cli("capture", "--out", "kernels", "python", code=2)
    assert "cliloader" in cli("trace", "--", "cmd", "/c", "exit", code=2)
