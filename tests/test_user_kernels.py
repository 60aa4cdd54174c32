"""Users' own kernel pairs, through the real command. They run on the default device: a GPU where there is one."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

import harness
from harness.runs.records import Trial
from harness.runs.store import read_run

SMALL = ("--size", "1000", "--quick")
BODY = "if (i < n) out[i] = a * x[i] + y[i];"


@pytest.fixture
def edit(cli):
    """Replaces text in a new pair: in both kernels, or in the files with the given suffixes."""
    cli("new", "mine")

    def replace(old, new, suffixes=("cl", "cu")):
        for path in (cli.folder / f"mine.{suffix}" for suffix in suffixes):
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))

    return replace


def statuses(cli, name="mine"):
    return {row["status"] for row in cli.rows() if row["benchmark"] == name}


def test_a_new_pair_runs_compares_checks_and_reproduces(cli, edit):
    cli("run", "mine.py", "--size", "100003", "--rounds", "2")
    assert statuses(cli) == {"ok"}
    run = cli.newest()
    assert "mine" in cli("compare", run)
    assert "Nothing changed" in cli("check", run, run, "--threshold", "1e30")
    cli("repro", run, "mine")
    alone = subprocess.run([sys.executable, "-I", cli.folder / "repro-mine/repro.py"], capture_output=True, text=True)
    assert alone.returncode == 0 and "GB/s, result verified" in alone.stdout
    assert "import harness" not in (cli.folder / "repro-mine/repro.py").read_text()
    assert "exists already" in cli.refuses("new", "mine") and "exists already" in cli.refuses("repro", run, "mine")


def test_the_documented_matrix_product_runs(cli):
    cli("run", ROOT / "docs/examples/matmul.py", "--size", "100", "--quick")
    assert statuses(cli, "matmul") == {"ok"}


def test_a_compile_error_names_file_and_line(cli, edit):
    edit("a * x[i]", "a * z[i]")
    text = cli("run", "mine.py", *SMALL, code=1)
    assert "mine.cl:6" in text and "'z'" in text
    assert statuses(cli) == {"error"}


def test_a_wrong_result_shows_its_first_element_and_reproduces(cli, edit):
    edit("+ y[i]", "+ y[i] + (i >= 617)")
    assert "out[617] is" in cli("run", "mine.py", *SMALL, code=1)
    assert {row["value"] for row in cli.rows()} == {""}
    cli("repro", cli.newest(), "mine", "--out", "vendor")
    alone = subprocess.run([sys.executable, cli.folder / "vendor/repro.py"], capture_output=True, text=True)
    assert alone.returncode == 1 and "WRONG: out[617]" in alone.stdout


def test_a_write_past_the_end_is_caught(cli, edit):
    edit("i < n", "i <= n")
    assert "wrote past the end: out[1000]" in cli("run", "mine.py", *SMALL, code=1)


def test_a_fast_wrong_configuration_cannot_win_and_is_reported(cli, edit):
    edit("if (i < n)", "if (i < n && GRAIN != 4)")
    text = cli("run", "mine.py", "--size", "1000", "--rounds", "1", "--exhaustive", "--config", "WG=64", code=1)
    assert "GRAIN=4, which could not win" in text
    assert statuses(cli) == {"ok"} and not any("GRAIN=4" in row["config"] for row in cli.rows())
    tried = {(t.config["GRAIN"], t.status) for t in read_run(cli.newest()).all(Trial)}
    assert tried == {(1, "ok"), (2, "ok"), (4, "wrong"), (8, "ok")}


@pytest.mark.parametrize(
    ("body", "status"),
    [("out[i + (n << 36)] = a;", "crashed"), ("while (a > 0) ((volatile GLOBAL float *)out)[0] = a;", "hung")],
)
def test_a_crash_or_an_endless_loop_costs_one_row(cli, edit, body, status):
    edit(BODY, body.replace("GLOBAL", "__global"), ["cl"])
    edit(BODY, body.replace("GLOBAL", ""), ["cu"])
    cli("run", "mine.py", "memset", *SMALL, "--timeout", "8", code=1)
    assert (statuses(cli), statuses(cli, "memset")) == ({status}, {"ok"})


def test_one_side_alone_printing_and_saved_on_windows(cli, edit):
    edit('    cuda=Path("mine.cu"),\n', "", ["py"])
    edit("    x, y =", '    print("chatter")\n    x, y =', ["py"])
    edit("    size_t i", '    if (get_global_id(0) == 0) printf("caf\u00e9\\n");\n    size_t i', ["cl"])
    for path in (cli.folder / "mine.py", cli.folder / "mine.cl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    cli("run", "mine.py", *SMALL)
    assert {row["backend"] for row in cli.rows() if row["status"] == "ok"} == {"opencl"}


def test_an_array_updated_in_place(cli, edit):
    edit(BODY, "if (i < n) out[i] += a * x[i];")
    edit("Output", "Updated", ["py"])
    (cli.folder / "beside.py").write_text("A = 2.5")
    edit('"a": 2.5', '"a": __import__("beside").A', ["py"])
    edit("2.5 * x.astype(np.float64) + y", "(y, 2.5 * x.astype(np.float64) + y)", ["py"])
    cli("run", "mine.py", *SMALL)
    assert statuses(cli) == {"ok"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def grid(n, config):", "def grid(n, config)", "mine.py, line 16"),
        ('config["GRAIN"]', 'config["GRIN"]', "mine.py, line 18: KeyError: 'GRIN'"),
        ('    unit="GB/s",\n', "", "unit"),
        ('unit="GB/s"', 'unit="MB/s"', "`unit` must be one of"),
        ('"mine.cl"', '"other.cl"', "other.cl: No such file"),
        ('entry="axpy"', 'entry="saxpy"', "has no kernel 'saxpy'"),
        ('        "a": Scalar(np.float32),\n', "", "takes 5 arguments, not 4"),
        ("Scalar(np.uint64)", "Scalar(np.int32)", "long n`, but 'n' is Scalar(int32)"),
        ('"y": Input', '"y": Scalar', "*y`, but 'y' is Scalar(float32)"),
        ('"a": 2.5, ', "", "gives nothing for the argument 'a'"),
        ('"x": x,', '"x": x[1:],', "gives 999 elements for 'x' at size 1000"),
        ("Output(np.float32, rtol=1e-6)", "Input(np.float32)", "nothing could be verified"),
        ('name="mine"', 'name="copy"', "is taken"),
        ("-(-n // (", "-(-n / (", "counts must be positive integers"),
        ("return Grid(", "return (", "must return a Grid"),
        ("benchmark = Benchmark(", "Benchmark(", "declares no Benchmark"),
    ],
)
def test_a_mistake_in_the_declaration_is_named(tmp_path, old, new, message):
    from harness.declare.scaffold import write_pair

    path, *_ = write_pair(tmp_path / "mine")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(harness.InputError) as refusal:
        harness.run(path, size=1000, out=tmp_path / "results")
    assert message in str(refusal.value)
    assert not (tmp_path / "results").exists()


def test_the_python_api_sees_edits_and_gives_tables(cli, edit):
    out, path = cli.folder / "results", cli.folder / "mine.py"
    table = harness.run(path, size="1K", quick=True, out=out)
    assert set(table.status) == {"ok"} and set(table["size"]) == {1024}
    assert harness.load(table.attrs["path"]).value.tolist() == table.value.tolist()
    edit('name="mine"', 'name="edited"', ["py"])
    assert set(harness.run(path, size=5, quick=True, out=out).benchmark) == {"edited"}


def test_a_live_check_finds_a_moved_declaration_and_a_changed_source(cli, edit):
    cli("run", "mine.py", "--size", "1000", "--rounds", "2")
    baseline = cli.newest()
    edit("a * x[i] + y[i]", "y[i] + a * x[i]")
    shutil.move(cli.folder / "mine.py", cli.folder / "moved.py")
    assert "--kernel" in cli.refuses("check", baseline)
    assert "the kernel's source changed" in cli("check", baseline, "--kernel", "moved.py", code=2)
