"""Describing a kernel pair's result for the standalone script `repro.py`."""

import hashlib
import io
import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from harness.backends import language
from harness.backends.protocol import build_options
from harness.benchmarks.suite import Recorded
from harness.declare import intermediate, spirv
from harness.declare.arguments import Carried, Partials, Scalar
from harness.declare.benchmark import Benchmark
from harness.declare.headers import SourceFiles
from harness.declare.sources import SUFFIXES, builtin, compilable, read_source
from harness.declare.values import Values
from harness.errors import InputError
from harness.model.apis import Api
from harness.model.launch import Call, Setting, format_config
from harness.model.recordings import describe
from harness.model.records import Case, Header, Measurement
from harness.tuning.choose import calls_of

CARRIED_LAUNCHES = 16  # for how many launches `repro.py` knows what to expect in a Carried array


class _Code(NamedTuple):
    """The file in the folder that holds a kernel, and the compiler's options that find its headers."""

    stem: str
    suffix: str
    options: list[str]


def _calls(benchmark: Benchmark, api: Api, case: Case, row: Measurement) -> list[Call]:
    """Return the launches of the row's configuration: the stored ones if the case has them."""
    first_values = {name: values[0] for name, values in benchmark.space.items()}
    config = first_values | row.config
    setting = case.settings.get(api)
    if setting is None or setting.config != config:
        setting = Setting(config)
    calls = calls_of(benchmark, api, row.size, setting)
    if not calls:
        raise InputError(
            f"the declaration of {benchmark.name} no longer accepts {format_config(config)} at size {row.size}; "
            "measure again first"
        )
    return calls


def _recordings_to_expect(case: Case, recorded: Recorded) -> Recorded:
    """Return the recorded outputs, without those that differed from what the declaration's own data expects.

    The script holds such an output to the declaration. Held to the run's own recording, it would show no fault.
    """
    differing = {recording.digest for recording in case.recordings if recording.from_declaration}
    return {name: array for name, array in recorded.items() if hashlib.sha256(array.data).hexdigest() not in differing}


def _packed_data(values: Values, recorded: Recorded) -> bytes:
    """Return the content of an .npz file with the inputs and the expected outputs."""
    expected = {name: values.expected(name) for name in values.references} | dict(recorded)
    arrays: dict[str, Any] = {f"given {name}": values.given(name) for name in values.starts}
    for name, reference in expected.items():
        arrays[f"expected {name}"] = np.asarray(reference)
        if hasattr(reference, "recordmask"):  # a masked array
            arrays[f"unchecked {name}"] = reference.recordmask
        if isinstance(values.benchmark.arguments[name], Carried):
            for launches in range(1, CARRIED_LAUNCHES + 1):
                arrays[f"expected {name} after {launches}"] = values.expected(name, launches)
    packed = io.BytesIO()
    np.savez_compressed(packed, **arrays)
    return packed.getvalue()


def _name_for_data(content: bytes, files: dict[str, bytes]) -> str:
    """Return the name of the file that has this data already, or else a new name."""
    for name, other in files.items():
        if other == content:
            return name
    return f"data-{len(files)}.npz"


def _stem_for_source(source: bytes, suffix: str, files: dict[str, bytes]) -> str:
    """Return "kernel", or a numbered name if another source has taken that."""
    existing = files.get(f"kernel.{suffix}")
    if existing is None or existing == source:
        return "kernel"
    return f"kernel-{len(files)}"


def _add_code(benchmark: Benchmark, api: Api, files: dict[str, bytes]) -> _Code:
    """Add the kernel's source and headers to `files`, or its PTX or SPIR-V."""
    code = benchmark.code(api)
    suffix = SUFFIXES[api]
    options = []
    if isinstance(code, SourceFiles):
        content = code.main.encode()
        options.append(code.include_option)
        for header in code.headers:
            files[f"{code.folder_name}/{header.file_name}"] = header.text.encode()
    elif benchmark.language(api) == intermediate.SPIRV:
        content, suffix = spirv.decode(code), "spv"
    elif benchmark.language(api) == intermediate.PTX:
        content, suffix = code.encode(), "ptx"
    else:
        content = compilable(api, code).encode()
    stem = _stem_for_source(content, suffix, files)
    files[f"{stem}.{suffix}"] = content
    return _Code(stem, suffix, options)


def _describe_argument(values: Values, api: Api, calls: list[Call], name: str) -> dict[str, Any]:
    """Return what the script needs to allocate, pass and verify one argument."""
    benchmark = values.benchmark
    argument = benchmark.arguments[name]
    description: dict[str, Any] = {"name": name, "kind": type(argument).__name__}
    if isinstance(argument, Partials):
        writer = next(call for call in calls if name in call.arguments)
        description["length"] = math.prod(writer.groups)
    elif name in benchmark.arrays:
        description["length"] = benchmark.length(name, values.size)
        description["guarded"] = benchmark.guarded(api, name, values.size)
        if image_format := benchmark.image_format(name, values.size):
            description["image"] = msgspec.to_builtins(image_format)
    elif not isinstance(argument, Scalar):  # local memory or a sampler, which has no values
        return description
    description["partial"] = values.is_partial(name)
    description["recorded"] = name in benchmark.recorded
    description["dtype"] = describe(values.dtype(name).base)
    description["tolerances"] = [float(tolerance) for tolerance in values.tolerances(name)]
    return description


def reproduce(
    benchmark: Benchmark, case: Case, row: Measurement, header: Header, files: dict[str, bytes], recorded: Recorded
) -> dict[str, Any]:
    """Return the launches and arguments of one result, and add its data and its sources to `files`."""
    api = row.backend
    assert api != "cpu"
    options = header.options
    [info] = [card.apis[api] for card in header.cards if card.index == row.card]
    calls = _calls(benchmark, api, case, row)
    values = Values(benchmark, row.size, options.seed)
    if case.recordings and case.recordings[0].inputs != values.checksum():
        raise InputError(
            f"the data of {benchmark.name} has changed since its outputs were recorded; measure again first"
        )

    data = _packed_data(values, _recordings_to_expect(case, recorded))
    data_name = _name_for_data(data, files)
    files[data_name] = data
    code = _add_code(benchmark, api, files)
    files[f"gate.{SUFFIXES[api]}"] = read_source(builtin("gate", api)).encode()  # the timer's blocking kernel

    stages = []
    for call in calls:
        stage = msgspec.to_builtins(call)
        stage["source"] = code.stem
        stage["suffix"] = code.suffix
        stage["options"] = code.options + build_options(api, options.math, call.defines, call.options)
        stage["options"] += language.for_stage(info, call.defines)
        stages.append(stage)
    bytes_per_copy = max(1, sum(benchmark.buffers(row.size)))
    return {
        "data": data_name,
        "copies": max(1, row.footprint // bytes_per_copy),
        "stages": stages,
        "arguments": [_describe_argument(values, api, calls, name) for name in benchmark.arguments],
    }
