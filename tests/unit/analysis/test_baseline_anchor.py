"""A folder as a baseline stays where it began, whatever is added to it."""

import gzip
import shutil
from datetime import date, timedelta

import pytest
from gating import said
from synthetic import FakeResult, make_card, write_run

from harness.analysis.gate.baseline import MOST_POOLED
from harness.analysis.gate.baseline_folder import check_stored, open_source
from harness.analysis.gate.verdict import Rules
from harness.model.options import Options


def night(folder, day, factor=1, driver="1.0", results=None, **how):
    """A run whose kernel takes `factor` times as long."""
    results = results or [FakeResult(value=1000 / factor)]
    started = (date(2026, 1, 1) + timedelta(day)).isoformat()
    return write_run(folder, results, cards=[make_card(driver=driver)], seed=day, started=started, **how)


@pytest.mark.parametrize("update", [{"driver": "2.0"}, {"environment": {"os kernel": "7.0"}}], ids=["driver", "OS"])
@pytest.mark.parametrize("good", [1, 10])
def test_a_slow_run_after_an_update_does_not_join(tmp_path, update, good):
    for day in range(good):
        night(tmp_path, day)
    slow = night(tmp_path, 20, 1.3, **update)
    text = said(tmp_path, night(tmp_path, 21, 1.3, **update).path, code=1)
    assert f"for not passing after an update: {slow.path.name}" in text and "are the same in both runs" not in text


def test_a_compressed_run_is_not_left_out_in_silence(tmp_path):
    oldest = night(tmp_path, 0).path
    oldest.with_suffix(".jsonl.gz").write_bytes(gzip.compress(oldest.read_bytes()))
    oldest.unlink()
    night(tmp_path, 1)
    warnings = []
    assert len(open_source(tmp_path, warnings.append).listed) == 1
    assert len(warnings) == 1 and f"{oldest.name}.gz: it is compressed" in warnings[0]


def test_a_wrong_run_after_an_update_does_not_make_its_failure_known(tmp_path):
    night(tmp_path, 0)
    wrong = [FakeResult(), FakeResult("new", fields={"status": "wrong", "reason": "off by one"})]
    night(tmp_path, 1, driver="2.0", results=wrong)
    assert "off by one" in said(tmp_path, night(tmp_path, 2, driver="2.0", results=wrong).path, code=1)


@pytest.mark.parametrize("updating", [True, False])
def test_the_nightly_recipe_stops_a_slow_drift_early(tmp_path, updating):
    folder = tmp_path / "baselines"
    for day in range(MOST_POOLED):
        night(folder, day)
    codes = []
    for step in range(1, 7):
        run = night(tmp_path / "tonight", 20 + step, 1.01**step, f"1.{step * updating}")
        codes.append(check_stored(folder, run, Rules(), print).exit_code)
        if codes[-1] == 0:
            shutil.copy(run.path, folder)
    assert codes == [0, 1, 1, 1, 1, 1]


def test_the_changes_are_those_since_the_runs_that_the_speeds_are_from(tmp_path):
    night(tmp_path, 0, driver="1.0")
    night(tmp_path, 1, 1.01, driver="1.1")
    assert "CUDA driver 1.0 1.2" in said(tmp_path, night(tmp_path, 2, 1.02, driver="1.2").path, code=1)


def test_a_gain_from_an_update_may_not_be_lost_again(tmp_path):
    night(tmp_path, 0)
    night(tmp_path, 1, 0.8, driver="2.0")
    assert "1,250 GB/s before, and 1,000 now" in said(tmp_path, night(tmp_path, 2, driver="3.0").path, code=1)


@pytest.mark.parametrize("before", [1, 3, 12])
@pytest.mark.parametrize("factor", [0.95, 0.8])
def test_a_lasting_gain_on_one_driver_keeps_passing_and_becomes_the_anchor(tmp_path, before, factor):
    folder = tmp_path / "baselines"
    for day in range(before):
        night(folder, day)
    for day in range(20, 26):
        run = night(tmp_path / "tonight", day, factor)
        assert check_stored(folder, run, Rules(), print).exit_code == 0
        shutil.copy(run.path, folder)
    assert check_stored(folder, night(tmp_path, 30, driver="2.0"), Rules(), print).exit_code == 1


def test_slow_runs_on_one_driver_never_outvote_the_first(tmp_path):
    for day, factor in enumerate([1, *[1.1] * 12]):
        night(tmp_path, day, factor)
    assert "1,000 GB/s before, and 909 now" in said(tmp_path, night(tmp_path, 20, 1.1).path, code=1)


def test_a_run_that_passed_brings_its_new_benchmarks(tmp_path):
    night(tmp_path, 0)
    night(tmp_path, 1, driver="2.0", results=[FakeResult(), FakeResult("added")])
    now = night(tmp_path, 2, driver="2.0", results=[FakeResult(), FakeResult("added", 500)])
    assert "added 16M on CUDA takes 2.00x as long" in said(tmp_path, now.path, code=1)


@pytest.mark.parametrize("names", [(), ("reduction",)])
def test_a_large_folder_keeps_few_runs_in_memory_and_its_first_ones_among_them(tmp_path, names):
    runs = [night(tmp_path, day, driver=f"1.{day // 30}", options=Options(names=names)) for day in range(210)]
    baseline = open_source(tmp_path, print).baseline([make_card()], "", Rules())
    assert [run.path for run in baseline.runs] == [run.path for run in [*runs[:MOST_POOLED], *runs[-3:]]]


def test_an_interrupted_run_of_this_host_does_not_hide_the_others(tmp_path):
    night(tmp_path / "base", 0, host_id="there")
    night(tmp_path / "base", 1, host_id="here", complete=False)
    assert "different hosts" in said(tmp_path / "base", night(tmp_path, 2, host_id="here").path, code=0)


def test_a_copy_counts_once_and_a_damaged_one_hides_nothing(tmp_path):
    good = night(tmp_path / "base", 0).path
    good.with_name("copy.jsonl").write_text(good.read_text())
    good.with_name("damaged.jsonl").write_text(good.read_text().replace('"samples":[', '"samples":[{', 1))
    baseline = open_source(good.parent, print).baseline([make_card()], "", Rules())
    assert [run.header.id for run in baseline.runs] == [good.stem]
