"""Finding the mistakes in a user's declaration before any device is opened. Each raises InputError with its cause."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np

from harness.declare import intermediate
from harness.declare.arguments import (
    Argument,
    Array,
    Carried,
    Image,
    Local,
    Output,
    Partials,
    type_code,
    vector_width,
)
from harness.declare.benchmark import Benchmark, Library
from harness.declare.launch import Grid, Stage
from harness.declare.signature import signature_problem
from harness.errors import InputError
from harness.model.apis import APIS, Api, api_name
from harness.model.launch import CHANNEL_ORDERS, Config, LocalBytes, Sampler
from harness.model.metrics import About
from harness.model.units import PEAK_UNITS, TIME_UNITS, UNIT
from harness.sizes import format_size
from harness.words import listing

MOST_STAGES = 256
MOST_CONFIGS = 10_000
MOST_WORK = 1e30
CHANNEL_TYPES = {"u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4"}
ARGUMENT_KINDS = "Input, Output, Updated, Carried, Scratch, Partials, Scalar, Local, Sampler or None"
API_KEYS = " or ".join(repr(api) for api in APIS)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _are_integers(values: Any, least: float) -> bool:
    """Return whether this is a list of integers, none of them below `least`."""
    if not isinstance(values, list | tuple | range):
        return False
    return all(isinstance(value, int) and value >= least for value in values)


def _outputs(benchmark: Benchmark) -> list[str]:
    """Return the names of the arguments that are verified."""
    return [name for name, argument in benchmark.arguments.items() if isinstance(argument, Output | Partials)]


# The checks that hold at any size.


def check_fields(benchmark: Benchmark) -> None:
    """Check the type and value of each field, without calling any of the declaration's functions."""
    _require(
        re.fullmatch(r"\w[\w-]{0,63}", benchmark.name),
        f"the name {benchmark.name!r} may have only letters, digits, _ and -, and at most 64 of them",
    )
    _check_sources(benchmark)
    _check_unit(benchmark)
    _check_optional_fields(benchmark)
    _require(
        bool(benchmark.grid) != bool(benchmark.stages),
        "give `grid` for one kernel or `stages` for several, and not both",
    )
    _require(_are_integers(benchmark.sizes, least=1) and benchmark.sizes, "`sizes` must be a list of positive integers")
    _check_space(benchmark.space)
    _check_lean(benchmark)
    for name, argument in benchmark.arguments.items():
        _check_argument(name, argument)
    _require(
        _outputs(benchmark),
        "no argument is an output, so nothing could be verified; declare what the kernel writes as Output or Updated",
    )


def _check_sources(benchmark: Benchmark) -> None:
    for field, value in (("entry", benchmark.entry), ("options", benchmark.options)):
        if isinstance(value, Mapping):
            _require(set(value) <= set(APIS), f"the keys of `{field}` must be {API_KEYS}")
    _require(isinstance(benchmark.include, list | tuple), "`include` must be a list of folders")
    for folder in benchmark.include:
        path = benchmark.path(folder)
        _require(path.is_dir(), f"`include` has {path}, which is not a folder")
    _require(benchmark.sources, "there is no kernel source; give `opencl` or `cuda`, or both")
    _check_settings_reach_a_compiler(benchmark)


def _check_settings_reach_a_compiler(benchmark: Benchmark) -> None:
    """Refuse macros and options that PTX or SPIR-V would ignore, unless they can be meant for the other API."""
    if all(benchmark.language(api) for api in benchmark.sources):
        _require(not benchmark.defines, "`defines` cannot change PTX or SPIR-V; give the macros when you compile it")
    if benchmark.language("cuda") and (isinstance(benchmark.options, Mapping) or "opencl" not in benchmark.sources):
        _require(
            not benchmark.compiler_options("cuda").flags,
            "PTX takes no `options`, because NVRTC does not see it; give them when you compile it",
        )


def _check_unit(benchmark: Benchmark) -> None:
    unit = benchmark.unit
    _require(re.search(UNIT, unit), f"`unit` must be us, ns or a rate such as GB/s, GFLOP/s or Mpixel/s, not {unit!r}")
    if unit not in TIME_UNITS:
        _require(
            benchmark.work is not None,
            f"a result in {unit} needs `work`: the bytes, operations or items of one launch",
        )


def _check_optional_fields(benchmark: Benchmark) -> None:
    _require(benchmark.needs in (None, "", "fp64", "fp16"), "`needs` must be 'fp64' or 'fp16'")
    _require(
        benchmark.peak in (None, "", *PEAK_UNITS),
        f"`peak` is {benchmark.peak!r}, but must be one of {', '.join(PEAK_UNITS)}",
    )
    libraries = [library for library in get_args(Library) if library]
    _require(benchmark.library in ("", *libraries), f"`library` must be one of {', '.join(libraries)}")
    _require(benchmark.shape is None or callable(benchmark.shape), "`shape` must be a function of the size")
    _require(_are_integers([benchmark.least_group], least=0), "`least_group` must be a number of work-items")
    _require(benchmark.repeat in (True, False), "`repeat` must be True or False")
    _require(benchmark.fixed in (True, False), "`fixed` must be True or False")
    _require(benchmark.brief in (True, False), "`brief` must be True or False")
    _require(benchmark.x is None or type(benchmark.x) in (int, float), "`x` must be a number")
    _require(isinstance(benchmark.variant, str), "`variant` must be a string")
    _require(isinstance(benchmark.note, str), "`note` must be a string")
    # A Struct checks the types of its fields only when it is decoded.
    msgspec.convert(msgspec.to_builtins(benchmark.about), About)


def _check_space(space: Mapping[str, Sequence[int]]) -> None:
    for name, values in space.items():
        _require(name.isidentifier(), f"`space` has {name!r}, which cannot be the name of a macro")
        _require(_are_integers(values, least=-math.inf) and values, f"`space[{name!r}]` must be a list of integers")
    count = math.prod(len(values) for values in space.values())
    _require(count <= MOST_CONFIGS, f"`space` has {count:,} configurations, and the limit is {MOST_CONFIGS:,}")


def _check_lean(benchmark: Benchmark) -> None:
    if benchmark.lean is None:
        return
    _require(isinstance(benchmark.lean, Mapping), "`lean` must be a dict with a list of values for a macro of `space`")
    for name, values in benchmark.lean.items():
        _require(name in benchmark.space, f"`lean` has {name!r}, which is not in `space`")
        are_in_space = _are_integers(values, least=-math.inf) and set(values) <= set(benchmark.space[name])
        _require(are_in_space, f"`lean[{name!r}]` must be a list of values that `space[{name!r}]` has")


def _check_argument(name: str, argument: Argument) -> None:
    _require(isinstance(argument, Argument), f"argument {name!r} must be an {ARGUMENT_KINDS}")
    if argument is None:
        return
    if isinstance(argument, Sampler):
        _check_sampler(name, argument)
        return

    dtype = np.dtype(argument.dtype)
    _require(
        _is_numeric(dtype) and dtype.base.isnative,
        f"argument {name!r} needs a numeric dtype in the machine's byte order, or a struct of them",
    )
    if isinstance(argument, Partials):
        _require(dtype.kind != "V", f"{name!r}: Partials must be plain numbers, not vectors or structs")
    if isinstance(argument, Output | Partials):
        for tolerance in (argument.rtol, argument.atol):
            _require(
                isinstance(tolerance, Real) and float(tolerance) >= 0,
                f"{name!r}: `rtol` and `atol` must be numbers, and not negative",
            )
    if isinstance(argument, Output):
        for setting in (argument.partial, argument.recorded):
            _require(setting in (True, False), f"{name!r}: `partial` and `recorded` must be True or False")
    if isinstance(argument, Carried):
        _require(not argument.recorded, f"{name!r}: a Carried array cannot be recorded; declare it as Updated")
    if isinstance(argument, Array) and argument.image:
        _check_image(name, argument.image, dtype)


def _is_numeric(dtype: np.dtype[Any]) -> bool:
    """Return whether this is a number, or a vector or struct of nothing but numbers."""
    element = dtype.base
    if element.names:
        return all(_is_numeric(element[name]) for name in element.names)
    return element.kind in "biufc"


def _check_sampler(name: str, sampler: Sampler) -> None:
    for field in msgspec.structs.fields(Sampler):
        allowed = (False, True) if field.type is bool else get_args(field.type)
        _require(
            getattr(sampler, field.name) in allowed,
            f"{name!r}: a sampler's `{field.name}` must be one of {', '.join(map(repr, allowed))}",
        )


def _check_image(name: str, image: Image, pixel: np.dtype[Any]) -> None:
    _require(isinstance(image, Image), f"{name!r}: `image` must be an Image, such as Image((height, width))")
    channel = pixel.base
    channels = vector_width(pixel)
    _require(
        type_code(channel) in CHANNEL_TYPES and channels in CHANNEL_ORDERS,
        f"{name!r}: a pixel must be 1, 2 or 4 integers or floats of up to 32 bits, such as (np.float32, 4)",
    )
    if image.normalized:
        is_small_integer = channel.kind in "iu" and channel.itemsize <= 2
        _require(is_small_integer, f"{name!r}: only integers of 8 or 16 bits can be `normalized`")
    orders = CHANNEL_ORDERS[channels]
    _require(image.order in ("", *orders), f"{name!r}: `order` must be one of {', '.join(orders)}")
    if image.sampler:
        _check_sampler(name, image.sampler)


# The checks at one size.


class _Example(NamedTuple):
    """A stage, and a configuration in which it is launched."""

    stage: Stage
    config: Config


def check_size(benchmark: Benchmark, size: int) -> None:
    """Call the declaration's functions at this size and in every configuration, and check what they return."""
    if benchmark.fixed and size not in benchmark.sizes:
        sizes = " or ".join(map(format_size, benchmark.sizes))
        raise InputError(f"{benchmark.title} has the fixed size {sizes}, and cannot run at {format_size(size)}")
    _require(0 < benchmark.work_at(size) < MOST_WORK, "`work` must give a positive number")
    _check_arrays(benchmark, size)

    configs = benchmark.configs(size)
    _require(configs, f"{_launch_field(benchmark)} accepts no configuration at size {size}: it gave None for each")
    # Reading a signature is slow, so of the stages that pass the same arguments only one is checked against it.
    examples: dict[tuple[object, ...], _Example] = {}
    for config in configs:
        stages = benchmark.pipeline(size, config)
        _check_pipeline(benchmark, stages, size)
        for stage in stages:
            examples[_signature_key(stage)] = _Example(stage, config)
    for example in examples.values():
        _check_against_sources(benchmark, example.stage)
    for example in examples.values():
        _check_local_memory(benchmark, size, example.config)


def _launch_field(benchmark: Benchmark) -> str:
    """Return the field that declares the launches, for a message."""
    return "`stages`" if benchmark.stages else "`grid`"


def _signature_key(stage: Stage) -> tuple[object, ...]:
    """Return a value that two stages share if they give the same names and types to the same kernel."""
    names_and_types = [given if isinstance(given, str) else type(given) for given in stage.arguments]
    return stage.entry, stage.api, *names_and_types


def _check_arrays(benchmark: Benchmark, size: int) -> None:
    for name, array in benchmark.arrays.items():
        if array.image:
            shape = benchmark.ask(array.image.shape, size)
            _require(
                _are_integers(shape, least=1) and len(shape) == 2,
                f"{name!r}: an image's `shape` must be (height, width), not {shape}",
            )
    for name in benchmark.arrays:
        nbytes = benchmark.nbytes(name, size)
        _require(isinstance(nbytes, Integral) and nbytes > 0, f"{name!r}: `length` must give a positive integer")


def _check_pipeline(benchmark: Benchmark, stages: Sequence[Stage], size: int) -> None:
    _require(
        isinstance(stages, list | tuple) and all(isinstance(stage, Stage) for stage in stages),
        "`stages` must return a list of Stage, or None for a configuration that is not valid",
    )
    _require(len(stages) <= MOST_STAGES, f"`stages` gave {len(stages):,} stages, more than the limit of {MOST_STAGES}")
    for stage in stages:
        _check_grid(benchmark, stage.grid, size)
        _require(isinstance(stage.arguments, list | tuple), "a Stage's `arguments` must be a list")
        _require(isinstance(stage.defines, Mapping), "a Stage's `defines` must be a dict")
        _require(stage.api in (None, *APIS), f"a Stage's `api` must be {API_KEYS}")
        _require(
            stage.needs in ("", "fp64", "fp16", "warps", "sub_groups"),
            "a Stage's `needs` must be 'fp64', 'fp16', 'warps' or 'sub_groups'",
        )

    for api in benchmark.sources:
        passed_names: set[str] = set()
        for stage in stages:
            if stage.runs_on(api):
                passed_names.update(given for given in stage.arguments if isinstance(given, str))
        for name in _outputs(benchmark):
            _require(name in passed_names, f"no stage is given the output {name!r} on {api_name(api)}")


def _check_grid(benchmark: Benchmark, grid: Grid, size: int) -> None:
    field = _launch_field(benchmark)
    _require(isinstance(grid, Grid), f"{field} must give a Grid, or None for a configuration that is not valid")
    groups, group_size = grid.shape
    _require(
        _are_integers(groups + group_size, least=1),
        f"{field} gave {grid} at size {size}: its counts must be positive integers",
    )
    _require(
        _are_integers(grid.offsets, least=0), f"{field} gave {grid}: an offset must be an integer, and not negative"
    )
    dimensions = len(groups)
    _require(
        1 <= dimensions <= 3 and len(group_size) in (0, dimensions) and len(grid.offsets) in (0, dimensions),
        f"{field} gave {grid}: `groups`, `group_size` and `offset` must have the same 1 to 3 dimensions",
    )
    if not group_size:
        has_partials = any(isinstance(argument, Partials) for argument in benchmark.arguments.values())
        _require(not has_partials, "Partials need a `group_size`, because there is one value for each work-group")


def _check_against_sources(benchmark: Benchmark, stage: Stage) -> None:
    """Check that each source has the stage's kernel, and that the kernel takes the stage's arguments."""
    for given in stage.arguments:
        if isinstance(given, str):
            is_known = given in benchmark.arguments
        else:
            is_known = isinstance(given, np.number | np.void | Local)
        _require(
            is_known, f"{stage.entry} is given {given!r}, which is neither a name in `arguments` nor a NumPy scalar"
        )

    for api, source in benchmark.sources.items():
        if not stage.runs_on(api):
            continue
        if benchmark.language(api):
            _check_against_intermediate(benchmark, api, stage)
        else:
            # With ##, a macro may paste the kernel's name together.
            may_have_kernel = re.search(rf"\b{re.escape(stage.function)}\b|##", f"{source} {benchmark.options}")
            _require(
                may_have_kernel,
                f"the {api_name(api)} source has no kernel {stage.entry!r}; set `entry` to the kernel's name",
            )
        problem = signature_problem(benchmark, api, stage)
        _require(not problem, f"the {api_name(api)} kernel {stage.entry} {problem}")


def _check_against_intermediate(benchmark: Benchmark, api: Api, stage: Stage) -> None:
    """Check that the API's PTX or SPIR-V has the stage's kernel, and that the stage needs no macro."""
    language = benchmark.language(api)
    kernels = intermediate.kernel_names(benchmark.sources[api])
    _require(
        stage.entry in kernels,
        f"the {language} has no kernel {stage.entry!r}; set `entry` to one that it has: {listing(kernels)}",
    )
    if api == "cuda":
        _require(not any(stage.grid.offsets), "PTX cannot have an `offset`, because CUDA gets that as macros")
    reaches_source = any(stage.runs_on(other) and not benchmark.language(other) for other in benchmark.sources)
    _require(reaches_source or not stage.defines, f"a Stage's `defines` cannot change {language}")


def _check_local_memory(benchmark: Benchmark, size: int, config: Config) -> None:
    for api in benchmark.sources:
        for call in benchmark.calls(api, size, config):
            for given in call.arguments:
                if isinstance(given, LocalBytes):
                    _require(given.count > 0, "a Local's `length` must be positive")
