"""Generated programs stay the same, are found by their names, and have one right result."""

import pytest
from conformance_cases import blank_record, device_info
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.conformance import program_bugs, programs, source
from harness.conformance.examine import cases_of
from harness.conformance.generator.interpreter import results_of
from harness.conformance.records import as_known
from harness.declare.sources import digest
from harness.model.records import Mistakes

NUMBERS = st.integers(programs.FIRST_LIKE_KERNELS, programs.LAST_NUMBER)
BARRIER_BUG = program_bugs.BUGS[0]


def pocl(version):
    return device_info(platform="Portable Computing Language", driver=version)


def text_of(numbers):
    return "".join(source.alone(programs.numbered(number), "opencl") for number in numbers)


def test_the_integer_programs_stay_the_same():
    """Two runs must test the same programs, so a change here makes baselines' build times incomparable."""
    text = text_of(range(1, 9))
    assert digest(text) == "15427211ad4c3898"
    for control_flow in ("for (", "if (", "switch (", "break;", "continue;", "barrier("):
        assert control_flow in text
    for data in ("Record held", "(i8)", "(i64)", "w139"):
        assert data in text


def test_the_default_runs_programs_stay_the_same_and_have_every_feature():
    text = text_of(range(1001, 1037))
    assert digest(text) == "661642bac16997e6"
    for feature in ("get_local_size(1)", "__local Record *", "helper0(", "convert_", "floor(", "atomic_cmpxchg"):
        assert feature in text
    assert "sub_group_" in text


def test_a_program_is_found_by_its_stored_name():
    assert cases_of("program 3")[0].code == programs.numbered(3).code
    for name in ("program three", "program 0", "program 03", "3", f"program {'9' * 5000}"):
        assert cases_of(name) == []


@settings(max_examples=25)
@given(NUMBERS)
def test_a_program_has_one_right_result_which_the_rewrites_around_known_bugs_keep(number):
    program = programs.tree_of(number)
    inputs = programs.inputs_of(program)
    names = [bug.name for bug in program_bugs.BUGS]
    rewritten = program_bugs.rewritten_to_avoid(program, names)
    assert (results_of(program, inputs) == results_of(rewritten, inputs)).all()
    assert program_bugs.rewritten_to_avoid(rewritten, names) == rewritten


@pytest.mark.parametrize(
    ("status", "number", "suspected"), [("wrong", 1026, True), ("crashed", 1026, False), ("wrong", 3, False)]
)
def test_a_known_bug_is_suspected_only_with_its_symptom_and_its_trigger(status, number, suspected):
    causes = program_bugs.possible_causes(programs.tree_of(number), status, pocl("3.1+debian"))
    assert ((BARRIER_BUG,) in causes) == suspected


@pytest.mark.parametrize(
    ("number", "status", "version", "excused"),
    [
        (4, "wrong", "6.0", True),
        (5, "wrong", "6.0", True),
        (3, "wrong", "6.0", False),
        (4, "crashed", "6.0", False),
        (4, "wrong", "7.1", False),
    ],
)
def test_the_intermittent_bug_is_excused_only_where_it_was_seen(number, status, version, excused):
    bug = program_bugs.known_for_program(number, status, pocl(version))
    failed = replace(blank_record(f"program {number}"), status=status, reason="off")
    assert as_known(failed, pocl(version), [bug] if bug else []).known == excused


def test_on_another_version_the_bug_is_named_and_still_fails():
    wrong = replace(
        blank_record("program 1026"), status="wrong", reason="off", forms={"": 57}, mistakes={"": Mistakes()}
    )
    assert as_known(wrong, pocl("3.1"), [BARRIER_BUG]).known
    unlisted = as_known(wrong, pocl("3.10"), [BARRIER_BUG])
    assert not unlisted.known and "looks like a known bug of PoCL 3.0, 3.1" in unlisted.reason
    assert unlisted.mistakes[""].explained == 57  # so `check` takes it for the same failure as on a listed version
