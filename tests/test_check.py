"""The regression gate: on synthetic runs with known changes, and live on a real driver."""

from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import pytest
from synthetic import Figure, make_card, typical, write_run

from harness.analysis.gate import Thresholds, judge, match_cards
from harness.runs.records import Trial


@pytest.fixture
def check(tmp_path):
    def between(after, before=None, **how):
        return judge(write_run(tmp_path, before), write_run(tmp_path, after, seed=1, **how), Thresholds())

    return between


def verdicts(result):
    return {(j.before.row.benchmark, j.verdict) for j in result.rows if j.verdict != "same"}, result.exit_code


def with_first(**changes):
    first, *rest = typical()
    return [replace(first, **changes), *rest]


@pytest.mark.parametrize(
    ("changes", "verdict", "code"),
    [
        ({"value": 970}, "slower", 1),
        ({"value": 1030}, "faster", 0),
        ({"value": 985}, "inconclusive", 3),
        ({"fields": {"status": "wrong"}}, "broken", 1),
        ({"fields": {"status": "crashed"}}, "broken", 1),
        ({"fields": {"status": "hung"}}, "broken", 1),
        ({"fields": {"status": "skipped"}}, "broken", 1),
        ({"backends": ["cuda"]}, "broken", 1),
        ({"source": "edited", "value": 500}, "incomparable", 3),
        ({"size": 2**20, "value": 500}, "incomparable", 3),
        ({"method": "host clock", "value": 500}, "incomparable", 3),
        ({"fields": {"math": "strict"}}, "incomparable", 3),
        ({"fields": {"work": 5e8}}, "incomparable", 3),
    ],
)
def test_verdicts(check, changes, verdict, code):
    assert verdicts(check(with_first(**changes))) == ({("reduction", verdict)}, code)


def test_latency_has_its_own_threshold_and_direction(check):
    def at(us):
        return [Figure("latency", us, "us", "round_trip", 0, method="host clock")]

    assert [check(at(us), at(10)).rows[0].verdict for us in (5, 12, 20)] == ["faster", "same", "slower"]


def test_what_cannot_pass(check):
    assert check(typical()).exit_code == 0
    assert check(typical(), complete=False).exit_code == 3
    assert check(typical()[:2], complete=False).exit_code == 3
    assert check(typical(), rounds=1).exit_code == 3
    other = check(typical(), cards=[make_card("Card B")])
    assert other.exit_code == 2 and "another card model" in other.rows[0].reason


def test_a_lost_card_and_a_configuration_gone_wrong_are_regressions(tmp_path):
    two = write_run(tmp_path, cards=[make_card(), make_card(index=1)], trials=2)
    one = write_run(tmp_path)
    assert {(j.card.index, j.reason) for j in judge(two, one, Thresholds()).having("broken")} == {
        (1, "the card is missing: Card A before, Card A now")
    }
    one.records.insert(0, msgspec.structs.replace(two.all(Trial)[1], status="wrong"))
    assert any("wrong with GROUP=2" in j.reason for j in judge(two, one, Thresholds()).having("broken"))


def test_identical_cards_are_matched_by_address():
    old, new = ([make_card(index=i) for i in range(2)] for _ in range(2))
    old[0].pci = new[1].pci = "0000:01:00"
    old[1].pci = new[0].pci = "0000:02:00"
    assert {index: card.index for index, card in match_cards(old, new).items()} == {0: 1, 1: 0}


def test_noise_over_many_rows_raises_no_false_alarm(tmp_path):
    """With no threshold at all, only the allowance for 100 rows keeps about five in each check from being called."""
    rows = [Figure(f"k{number}") for number in range(50)]
    runs = [write_run(tmp_path, rows, noise=0.05, seed=seed, samples=1) for seed in range(40)]
    checks = [judge(a, b, Thresholds(0, 0)) for a, b in zip(runs[::2], runs[1::2], strict=True)]
    assert Counter(c.exit_code for c in checks) == {3: 20}


def test_the_command_shows_what_changed_and_writes_junit(cli):
    def run(value, registers, driver, kernel):
        figure = Figure("a<b>&", value, fields={"resources": {"registers": registers, "binary": "abc"}})
        cards = [make_card(driver=driver)]
        return write_run(cli.folder, [figure, Figure("memset")], cards=cards, environment={"os kernel": kernel}).path

    text = cli("check", run(1000, 32, "1.0", "6.1"), run(900, 48, "2.0", "6.8"), "--junit", "out/gate.xml", code=1)
    for fact in ("CUDA driver 1.0 2.0", "os kernel 6.1 6.8", "registers 32 -> 48", "binary abc", "2 slower"):
        assert fact in text
    suite = ElementTree.parse(cli.folder / "out/gate.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert suite.find("testcase/failure/..").get("name") == "a<b>& 16M"


@pytest.mark.parametrize(
    ("option", "outcome"),
    [
        ("-DSLOW=1", "the driver is slower"),
        ("-DSLOW=(GRAIN==4)", "the optimum moved"),
        ("-DWRONG=1", "broken: OpenCL mine 4K: wrong: out[0]"),
    ],
)
def test_a_live_check_replays_then_retunes(cli, fake_driver, option, outcome):
    """The driver's compiler is made worse behind the tool's back, so no source hash or cache key changes."""
    cli("new", "mine")
    source, declaration = cli.folder / "mine.cl", cli.folder / "mine.py"
    planted = """
#if SLOW
    for (volatile int waste = 0; waste < 50000; waste++);
#endif
#if WRONG
    a += 1;
#endif
    size_t i"""
    source.write_text(source.read_text().replace("    size_t i", planted))
    declaration.write_text(
        declaration.read_text().replace("(128, 64, 256, 512)", "(64,)").replace(", 1, 2, 8)", ", 8)")
    )
    cli("run", "mine.py", "--size", "4K", "--config", "GRAIN=4", "--rounds", "7", "--device", "cpu")
    worse = {"LD_PRELOAD": fake_driver(), "FAULT_OPTIONS": option}
    assert outcome in cli("check", cli.newest(), "--out", "now", "--threshold", "400", code=1, **worse)
    assert {row["config"] for row in cli.rows("now")} <= {"WG=64 GRAIN=4", "WG=64 GRAIN=8"}


def test_no_output_replaces_a_stored_run(cli):
    old, new = (write_run(cli.folder).path for _ in range(2))
    before = old.read_bytes()
    assert "overwrite an input" in cli.refuses("check", old, new, "--junit", old)
    assert "stored run" in cli.refuses("compare", new, "--csv", old)
    assert "stored run" in cli.refuses("compare", new, "--csv", new.with_suffix(".csv"))
    assert old.read_bytes() == before
    assert "No regression" in cli("check", old, new, "--threshold", "5%")
