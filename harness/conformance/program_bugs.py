"""Real bugs of widespread compilers that generated programs run into. docs/compiler.md lists them.

A wrong program's values say nothing about the cause. So each bug has a rewrite, which keeps a program's meaning and
takes out only what sets the bug off. A failure counts as that bug if the rewritten program is right.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from harness.conformance.generator import syntax as s
from harness.conformance.generator.rewriting import every, names_in, rewritten, walk
from harness.conformance.generator.scalars import is_float
from harness.conformance.generator.shrinking import without_spellings
from harness.conformance.known_bugs import INTEL, POCL, Releases
from harness.errors import Status
from harness.model.device import DeviceInfo


@dataclass(frozen=True)
class ProgramBug:
    name: str
    seen_on: Releases
    statuses: tuple[Status, ...]  # that it gives
    description: str  # a clause about the compiler, which is "it"
    avoid: Callable[[s.Program], s.Program]  # it changes nothing in a program that it has rewritten already


def _constant_size_in_barrier_loops(program: s.Program) -> s.Program:
    def as_constant(node: s.Node) -> s.Node:
        if isinstance(node, s.Where) and node.position == "size":
            return s.constant(node.type, program.items_in_group)
        return node

    def change(node: s.Node) -> s.Node:
        if isinstance(node, s.For) and s.Barrier() in node.body and every(s.If, node):
            return rewritten(node, as_constant)
        return node

    return rewritten(program, change)


# It is zero in every launch of ours, which the compiler cannot know.
HIDDEN_ZERO = s.binary(s.Where("u32", "group"), ">>", 16)


def _hidden(index: s.Expression) -> s.Expression:
    if isinstance(index, s.Binary) and index.right == HIDDEN_ZERO:
        return index
    return s.binary(s.converted("u32", index), "+", HIDDEN_ZERO)


def _hidden_struct_indices(program: s.Program) -> s.Program:
    arrays = {variable.name for variable in program.variables if variable.type == s.STRUCT}

    def change(node: s.Node) -> s.Node:
        if isinstance(node, s.Place) and node.name in arrays:
            return replace(node, indices=tuple(map(_hidden, node.indices)))
        if isinstance(node, s.Variable) and node.name in arrays:  # in an array of one, any index must be 0
            return replace(node, lengths=tuple(max(length, 2) for length in node.lengths))
        return node

    return rewritten(program, change) if any(field.lengths for field in program.fields) else program


def _with_volatile(program: s.Program, names: Container[str]) -> s.Program:
    variables = [replace(v, volatile=True) if v.name in names else v for v in program.variables]
    return replace(program, variables=tuple(variables))


def _volatile_local_memory(program: s.Program) -> s.Program:
    names = {variable.name for variable in program.variables if variable.space == "local"}
    return _with_volatile(program, names) if every(s.Barrier, program) else program


def _volatile_alternatives(program: s.Program) -> s.Program:
    """Make the private arrays volatile that are read on both sides of a choice."""
    arrays = {variable.name for variable in program.variables if variable.lengths and variable.space == "private"}
    names: set[str] = set()
    for choice in every(s.Conditional, program):
        sides = arrays & names_in(choice.if_true), arrays & names_in(choice.if_false)
        if all(sides):
            names.update(*sides)
    return _with_volatile(program, names)


def _volatile_floats(program: s.Program) -> s.Program:
    return _with_volatile(program, {variable.name for variable in program.variables if is_float(variable.type)})


def _inner_loops_start_apart(program: s.Program) -> s.Program:
    """Make a loop's start seem to depend on the work-item, if that of a loop around it is no constant."""

    def start_apart(node: s.Node) -> s.Node:
        if not isinstance(node, s.For) or not isinstance(node.start, s.Constant):
            return node
        own_zero = s.converted(node.start.type, s.binary(s.Where("u32", "local"), ">>", 16))
        return replace(node, start=s.binary(node.start, "+", own_zero))

    def change(node: s.Node) -> s.Node:
        if isinstance(node, s.For) and any(isinstance(part, s.Place | s.Where) for _, part in walk(node.start)):
            return rewritten(node, start_apart)
        return node

    return rewritten(program, change)


BUGS = [
    ProgramBug(
        "barrier loop",
        replace(POCL, versions=("3.0", "3.1", "5.0", "6.0")),
        ("wrong",),
        "it miscompiles a loop up to get_local_size that has a barrier after a branch, as in a reduction",
        _constant_size_in_barrier_loops,
    ),
    ProgramBug(
        "repeated load",
        replace(POCL, versions=("7.1",)),
        ("wrong",),
        "after a barrier it loads a value from local memory again, although that may have been overwritten",
        _volatile_local_memory,
    ),
    ProgramBug(
        "inner loop",
        replace(POCL, versions=("7.1",)),
        ("wrong",),
        "it miscompiles a loop inside another loop whose start differs between work-items",
        _inner_loops_start_apart,
    ),
    ProgramBug(
        "private array",
        replace(INTEL, versions=("2024.17", "2024.18", "2025.19", "2025.20", "2026.20", "2026.22")),
        ("wrong",),
        "it miscompiles a choice between the elements of two private arrays",
        _volatile_alternatives,
    ),
    ProgramBug(
        "negative float",
        replace(INTEL, versions=("2024.17", "2024.18")),
        ("wrong",),
        "it miscompiles the conversion to an integer of a float that a branch may have made negative",
        _volatile_floats,
    ),
    ProgramBug(
        "array in struct",
        replace(INTEL, versions=("2024.18",)),
        ("crashed",),
        "it crashes on an array of structs that hold arrays, where it knows which struct is meant",
        _hidden_struct_indices,
    ),
]


INTERMITTENT_BUG = ProgramBug(
    "intermittent",
    replace(POCL, versions=("6.0",)),
    ("wrong",),
    "it miscompiles this program in some builds and not in others",
    lambda program: program,
)

# Bugs that no rewrite is known to avoid, by the programs for which they are excused.
BY_PROGRAM = {
    4: INTERMITTENT_BUG,
    5: INTERMITTENT_BUG,
    1024: ProgramBug(
        "program 1024",
        replace(POCL, versions=("5.0", "6.0")),
        ("crashed",),
        "it crashes on this program, which has a barrier inside a branch",
        lambda program: program,
    ),
}


def known_for_program(number: int, status: Status, info: DeviceInfo) -> ProgramBug | None:
    bug = BY_PROGRAM.get(number)
    return bug if bug and status in bug.statuses and bug.seen_on.platform == info.platform_name else None


def _bugs_of(info: DeviceInfo) -> list[ProgramBug]:
    """Return the bugs that any version of this driver is known to have."""
    return [bug for bug in BUGS if bug.seen_on.platform == info.platform_name]


def names_for(info: DeviceInfo) -> tuple[str, ...]:
    """Return the names of the bugs that this very version is known to have."""
    return tuple(bug.name for bug in _bugs_of(info) if bug.seen_on.include(info))


def rewritten_to_avoid(program: s.Program, names: Sequence[str]) -> s.Program:
    program = without_spellings(program)
    for bug in BUGS:
        if bug.name in names:
            program = bug.avoid(program)
    return program


def possible_causes(program: s.Program, status: Status, info: DeviceInfo) -> list[tuple[ProgramBug, ...]]:
    """Return the known bugs that could have made the program fail so, alone or together.

    Those that were seen only on other versions of the driver come last.
    """
    program = without_spellings(program)
    present = [bug for bug in _bugs_of(info) if bug.avoid(program) != program]
    listed = [bug for bug in present if bug.seen_on.include(info)]
    causes = [bugs for count in range(1, len(listed) + 1) for bugs in combinations(listed, count)]
    causes += [(bug,) for bug in present if bug not in listed]
    return [bugs for bugs in causes if any(status in bug.statuses for bug in bugs)]
