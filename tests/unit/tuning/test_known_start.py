"""Starting the search from a configuration that is known, and confirming it."""

import csv
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from synthetic import make_card, write_run

from harness.benchmarks.kernels.builtin import built_in, find
from harness.model.launch import KnownConfig, Setting, parse_config
from harness.model.options import Options
from harness.model.records import Case
from harness.model.store import create_run
from harness.tuning.known import TABLE, known_configs, known_start, last_size
from harness.tuning.tuner import Tuner

CARD = replace(make_card(), architecture="Hopper")
INFO, COPY, SIZE = CARD.apis["opencl"], find("copy", ""), 2**28
KNOWN = {"WG": 128, "VEC": 2, "GRAIN": 4}


def tuned(best, known=KNOWN, hurried=False, last=None, first_takes=1, **options):
    """Return the winner and the trials, on a card where each step away from `best` costs a tenth."""

    def call(extra, function, ref, size, config, final):
        steps = [
            abs(sorted(values).index(config[name]) - sorted(values).index(best[name]))
            for name, values in COPY.space.items()
        ]
        return 1e-3 * (1 + 0.1 * sum(steps)) * (1 if trials else first_takes)

    worker = SimpleNamespace(
        card=0, backend="opencl", device=INFO, options=Options(**options), given_up=None, call=call
    )
    worker.known, trials = [KnownConfig("copy", "", SIZE, known)], []
    if last:
        worker.known.append(KnownConfig("copy", "", SIZE, last, COPY.hashes["opencl"]))
    tuner = Tuner(worker, built_in("copy"), SIZE, trials.append, hurried=hurried)
    tuner.explore()
    return tuner.decide([]), trials


def test_a_known_configuration_that_holds_costs_only_its_neighbours():
    winner, trials = tuned(KNOWN)
    assert winner == trials[0].config == KNOWN and len(trials) == 7


def test_a_first_trial_that_is_slow_by_chance_is_taken_again():
    winner, trials = tuned(KNOWN, first_takes=2)
    assert winner == trials[-1].config == KNOWN and len(trials) == 8


def test_one_that_does_not_hold_leads_to_a_full_search():
    best = {"WG": 1024, "VEC": 8, "GRAIN": 1}
    assert tuned(best)[0] == best
    assert tuned(best, hurried=True)[0] == KNOWN


def test_the_last_runs_configuration_is_tried_against_the_architectures():
    last = {"WG": 1024, "VEC": 8, "GRAIN": 1}
    winner, trials = tuned(KNOWN, last=last)
    assert [trial.config for trial in trials[:2]] == [last, KNOWN] and winner == KNOWN


def test_the_users_options_go_before_what_is_known():
    assert tuned(KNOWN, config={"WG": 512})[1][0].config["WG"] == 512
    assert len(tuned(KNOWN, exhaustive=True)[1]) >= 100
    assert tuned(KNOWN, known={"WG": 7, "OTHER": 1})[0] == KNOWN


@pytest.mark.parametrize(
    ("how", "is_used"),
    [
        ({}, True),
        ({"source": "edited"}, False),
        ({"options": Options(quick=True)}, False),
        ({"options": Options(config={"WG": 128})}, False),
        ({"options": Options(math="strict")}, False),
        ({"cards": [make_card("Another card")]}, False),
    ],
)
def test_the_last_run_in_the_folder_goes_before_the_architectures(tmp_path, how, is_used):
    how, header = dict(how), replace(write_run(tmp_path / "other", []).header, cards=[CARD])
    hashes = {"opencl": how.pop("source", COPY.hashes["opencl"])}
    earlier = create_run(tmp_path, replace(header, id="1", **how))
    earlier.append(
        Case(suite="kernels", benchmark="copy", size=SIZE, hashes=hashes, settings={"opencl": Setting(KNOWN)})
    )
    (tmp_path / "2.jsonl").write_text("damaged")
    known = known_configs(create_run(tmp_path, replace(header, id="3")), CARD, INFO)
    start = known_start(SimpleNamespace(device=INFO, known=known), COPY, SIZE, COPY.configs(SIZE, INFO))
    assert start is not None and (start == KNOWN) == is_used


@pytest.mark.parametrize(
    ("card", "fields", "kept"),
    [
        (CARD, {}, 2**20),
        (replace(CARD, busy=True), {}, None),
        (CARD, {"wanted_size": 2**24}, None),
        (CARD, {"exact": True}, None),
        (CARD, {"hashes": {"opencl": "edited"}}, None),
    ],
)
def test_the_size_of_the_last_run_on_an_idle_card_is_kept(tmp_path, card, fields, kept):
    header = replace(write_run(tmp_path / "other", []).header, cards=[card])
    case = Case(suite="kernels", benchmark="copy", size=2**20, wanted_size=SIZE, settings={"opencl": Setting(KNOWN)})
    create_run(tmp_path, replace(header, id="1")).append(replace(case, **{"hashes": COPY.hashes} | fields))
    known = known_configs(create_run(tmp_path, replace(header, id="2")), CARD, INFO)
    assert last_size(SimpleNamespace(device=INFO, known=known), COPY, SIZE) == kept


def test_every_row_of_the_table_is_a_configuration_of_its_kernel():
    for row in csv.DictReader(TABLE.read_text().splitlines()):
        assert parse_config(row["config"]) in find(row["benchmark"], row["variant"]).configs(int(row["size"])), row
