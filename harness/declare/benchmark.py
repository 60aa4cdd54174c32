"""The declaration of a kernel pair. Built-in benchmarks and users' files write the same thing.

Users' stored pickles name Benchmark and its fields, so they may not be renamed or moved.
"""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import numpy as np

from harness.declare import intermediate, spirv
from harness.declare.arguments import (
    CONSTANT_BYTES,
    Argument,
    Array,
    Carried,
    Input,
    Output,
    Sized,
    Updated,
    type_code,
    vector_width,
)
from harness.declare.headers import SourceFiles, as_files
from harness.declare.launch import Grid, Stage
from harness.declare.passing import call_arguments
from harness.declare.sources import (
    CompilerOptions,
    Source,
    compilable,
    digest,
    expand,
    read_source,
    signatures,
    split_options,
)
from harness.errors import InputError
from harness.files import read_array
from harness.model.apis import APIS, Api
from harness.model.device import DeviceInfo
from harness.model.launch import CHANNEL_ORDERS, USES_SUB_GROUPS, Call, Config, ImageFormat
from harness.model.metrics import About, metric_of
from harness.model.units import PEAK_UNITS

T = TypeVar("T")
Data = Mapping[str, Any]
Library = Literal["", "cuBLAS", "cuSPARSE", "cupy.histogram", "cupy.cumsum", "cupy.sort"]

# How often a launch moves each kind of array: once if it reads or writes it, and twice if it does both.
PASSES: dict[type, int] = {Input: 1, Output: 1, Updated: 2, Carried: 2}
# So little work is quick on any device. The first counts bytes or operations, and the second whatever else.
QUICK_BYTES_OR_OPERATIONS = 2**24
QUICK_ITEMS = 2**12
LADDER_STEP = 4

_CONSTANT_POINTER = re.compile(r"\b(__)?constant\b[\w\s]*\*")
_GLOBAL_QUALIFIER = re.compile(r"\b(__)?global\b")


def _generate(make: Callable[..., Data], size: int, seed: int) -> Data:
    return make(size, np.random.default_rng(seed))


_generate_or_reuse = lru_cache(maxsize=1)(_generate)


def _takes_data(function: object, usual_parameters: int) -> bool:
    """Return whether the function has one more required parameter than usual, and that is named `data`."""
    code = getattr(function, "__code__", None)
    if code is None:
        return False
    defaults = getattr(function, "__defaults__", None) or ()
    required_parameters = code.co_argcount - len(defaults)
    return bool(code.co_varnames[usual_parameters:required_parameters] == ("data",))


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A kernel pair and all that is needed to tune, time and verify it. docs/kernels.md describes each field."""

    name: str
    summary: str = ""
    note: str = ""
    opencl: Path | str | bytes | Source | None = None
    cuda: Path | str | bytes | Source | None = None
    entry: str | Mapping[Api, str] = ""
    options: str | Sequence[str] | Mapping[Api, str | Sequence[str]] | None = None
    include: Sequence[Path | str] = ()
    arguments: Mapping[str, Argument]
    data: Data | Callable[[int, np.random.Generator], Data]
    grid: Sized[Grid | None] = None
    stages: Sized[Sequence[Stage] | None] = None
    work: Sized[float] | None = None
    unit: str
    sizes: Sequence[int]
    fixed: bool = False
    space: Mapping[str, Sequence[int]] = field(default_factory=dict)
    least_group: int = 0
    lean: Mapping[str, Sequence[int]] | None = None
    defines: Mapping[str, int | str] = field(default_factory=dict)
    needs: str = ""
    peak: str = ""
    repeat: bool = False
    variant: str = ""
    x: float | None = None
    about: About = field(default_factory=About)
    shape: Callable[[int], str] | None = None
    library: Library = ""
    brief: bool = False
    # These two are set when a user's declaration is loaded. A built-in benchmark has no folder.
    folder: Path | None = None
    seed: int = 1

    @property
    def metric(self) -> str:
        return metric_of(self.unit)

    @property
    def title(self) -> str:
        return f"{self.name} {self.variant}".strip()

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: argument for name, argument in self.arguments.items() if isinstance(argument, Array)}

    @property
    def recorded(self) -> dict[str, Output]:
        """Return the outputs whose reference is recorded from a first launch."""
        return {name: array for name, array in self.arrays.items() if isinstance(array, Output) and array.recorded}

    def path(self, relative: Path | str) -> Path:
        """Return a path that the declaration gives relative to its own folder."""
        return (self.folder or Path()) / relative

    # Sources and compiler options.

    @cached_property
    def sources(self) -> dict[Api, str]:
        """Return the text for each API that has one: source with its headers pasted in, PTX, or encoded SPIR-V."""
        texts = {}
        for api in APIS:
            declared = getattr(self, api)
            if declared:
                texts[api] = self._source_text(api, declared)
        return texts

    def _source_text(self, api: Api, declared: Path | str | bytes | Source) -> str:
        if isinstance(declared, Source):
            return declared.text
        if isinstance(declared, bytes):
            language = intermediate.LANGUAGE_BY_API[api]
            return intermediate.from_content(api, declared, f"`{api}`", language)
        folders = [self.path(folder) for folder in (*self.include, *self.compiler_options(api).include_folders)]
        # A string is either a file's name or the code itself.
        if isinstance(declared, str) and ("{" in declared or "\n" in declared):
            text = intermediate.from_content(api, declared.encode(), f"`{api}`")
            return text or expand(declared, self.path(self.name), folders)
        path = self.path(declared)
        return intermediate.from_file(api, path) or read_source(path, folders)

    def language(self, api: Api) -> str:
        """Return "PTX" or "SPIR-V" if the API's kernel is given in that, and "" if it is source or there is none."""
        return intermediate.language_of(self.sources.get(api, ""))

    def code(self, api: Api) -> str | SourceFiles:
        """Return what the API's compiler is given. A user's headers are files, as they are in the user's application.

        A built-in kernel stays one text, so that a driver with a faulty #include can still be measured.
        """
        text = self.sources[api]
        if not self.folder or self.language(api):
            return text
        files = as_files(compilable(api, text))
        return files if files.headers else text

    def parameters(self, api: Api, function: str) -> list[str]:
        """Return a kernel's parameters as C declares them, or nothing if they cannot be read. PTX has no such types."""
        if self.language(api) == intermediate.SPIRV:
            return spirv.signatures(self.sources[api]).get(function, [])
        return signatures(self.sources[api]).get(function, [])

    def compiler_options(self, api: Api) -> CompilerOptions:
        if isinstance(self.options, Mapping):
            return split_options(self.options.get(api, ()))
        return split_options(self.options or ())

    @property
    def hashes(self) -> dict[Api, str]:
        """Return a hash of each API's source, entry and fixed macros. Runs store it, so its recipe must not change."""
        entry_and_macros = repr((self.entry or self.name, sorted(self.defines.items())))
        return {api: digest(entry_and_macros + text) for api, text in self.sources.items()}

    def compiled_in(self, api: Api) -> set[str]:
        """Return the tuning parameters that the source or its options mention.

        Configurations that differ only in other parameters share a build.
        """
        if self.language(api):
            return set()
        text = " ".join([self.sources[api], *self.compiler_options(api).flags])
        return {name for name in self.space if re.search(rf"\b{name}\b", text)}

    # Data, and the sizes of arrays.

    def dataset(self, size: int) -> Data:
        """Return what `data` gives at this size.

        A user's latest data is kept, because their lengths and launches may ask for it again.
        """
        if not callable(self.data):
            data = self.data
        elif self.folder:
            data = _generate_or_reuse(self.data, size, self.seed)
        else:
            data = _generate(self.data, size, self.seed)
        if not isinstance(data, Mapping):
            raise InputError("`data` must return a dict with a value for each argument")
        return data

    def loaded(self, name: str, value: Any) -> Any:
        """Return an argument's value from `data`. If that is a path, return the array in the file."""
        dtype = getattr(self.arguments.get(name), "dtype", None)
        if isinstance(value, Path | str) and dtype is not None:
            return read_array(self.path(value), np.dtype(dtype).base)
        return value

    def ask(self, declared: Sized[T], size: int, *more: object) -> T:
        """Return the value of a field that is either a plain value or a function of the size and of `more`."""
        if not callable(declared):
            return declared
        arguments = [size, *more]
        if _takes_data(declared, len(arguments)):
            data = {name: self.loaded(name, value) for name, value in self.dataset(size).items()}
            arguments.append(data)
        return declared(*arguments)

    def work_at(self, size: int) -> float:
        """Return what one launch does, in the bytes, operations or items that `unit` counts."""
        if self.work is None:
            return 1
        return float(self.ask(self.work, size))

    def length(self, name: str, size: int) -> int:
        """Return the length of the flat array, in which each component of a vector counts."""
        array = self.arrays[name]
        if array.image:
            return math.prod(self.ask(array.image.shape, size)) * vector_width(array.dtype)
        if array.length is not None:
            return self.ask(array.length, size) * vector_width(array.dtype)
        return self._length_of_data(name, size)

    def _length_of_data(self, name: str, size: int) -> int:
        array = self.arrays[name]
        value = self.dataset(size).get(name)
        if value is None or callable(value):
            raise InputError(f"{name!r} has `length=None`, but `data` has no array to take it from; give it a length")
        if isinstance(value, tuple) and type(array) not in (Input, Output):
            value = value[0]  # the first of the pair (before, after)
        elements = self.loaded(name, value)
        dtype = getattr(elements, "dtype", np.dtype(array.dtype).base)
        return int(np.asarray(elements, dtype).size)

    def nbytes(self, name: str, size: int) -> int:
        return self.length(name, size) * np.dtype(self.arrays[name].dtype).base.itemsize

    def buffers(self, size: int) -> list[int]:
        """Return the size of each array in bytes."""
        return [self.nbytes(name, size) for name in self.arrays]

    def traffic(self, size: int) -> int:
        """Return the bytes that a launch moves if it reads each input and writes each output once."""
        total = 0
        for name, array in self.arrays.items():
            total += PASSES.get(type(array), 0) * self.nbytes(name, size)
        return total

    def guarded(self, api: Api, name: str, size: int) -> bool:
        """Return whether the array gets guard zones. With them, an input would be too large to be `__constant`."""
        if api != "opencl" or not isinstance(self.arrays[name], Input) or self.nbytes(name, size) > CONSTANT_BYTES:
            return True
        if not self.language(api) and not _CONSTANT_POINTER.search(self.sources[api]):
            return True
        return self._always_global(name, size)

    def _always_global(self, name: str, size: int) -> bool:
        """Return whether each OpenCL kernel that gets the array plainly takes it as a `__global` pointer."""
        for config in self.configs(size):
            for stage in self.stages_on("opencl", size, config):
                parameters = self.parameters("opencl", stage.function)
                for place, given in enumerate(stage.arguments):
                    if not isinstance(given, str) or given != name:
                        continue
                    if place >= len(parameters) or not _GLOBAL_QUALIFIER.search(parameters[place]):
                        return False
        return True

    def image_format(self, name: str, size: int) -> ImageFormat | None:
        """Return the format of an array that is an image, and None for any other array."""
        array = self.arrays[name]
        if not array.image:
            return None
        height, width = self.ask(array.image.shape, size)
        channels = vector_width(array.dtype)
        usual_order = CHANNEL_ORDERS[channels][0]
        return ImageFormat(
            height=height,
            width=width,
            dtype=type_code(np.dtype(array.dtype).base),
            channels=channels,
            normalized=bool(array.image.normalized),
            order=array.image.order or usual_order,
            writable=not isinstance(array, Input),
        )

    # Launches and configurations.

    def pipeline(self, size: int, config: Config) -> Sequence[Stage]:
        """Return the stages of every API. There are none if the configuration is not valid at this size."""
        if self.stages:
            return cast(Sequence[Stage], self.ask(cast(Any, self.stages), size, config) or [])
        grid = self.ask(self.grid, size, config)
        if not grid:
            return []
        if isinstance(self.entry, Mapping):
            return [Stage(self.entry.get(api, self.name), list(self.arguments), grid, api=api) for api in APIS]
        return [Stage(self.entry or self.name, list(self.arguments), grid)]

    def stages_on(self, api: Api, size: int, config: Config) -> list[Stage]:
        return [stage for stage in self.pipeline(size, config) if stage.runs_on(api)]

    def calls(self, api: Api, size: int, config: Config) -> list[Call]:
        """Return the launches on one API, as plain data that a worker can be sent and a run can store."""
        compiled_in = self.compiled_in(api)
        tuned_macros = {name: value for name, value in config.items() if name in compiled_in}
        calls = []
        for stage in self.stages_on(api, size, config):
            macros = {**self.defines, **tuned_macros, **stage.defines}
            if stage.needs == "sub_groups":
                macros[USES_SUB_GROUPS] = 1
            offset = stage.grid.offsets
            if api == "cuda":
                # CUDA has no global offset, so its source has to add these macros itself.
                for axis, first_item in enumerate(offset):
                    macros[f"GLOBAL_OFFSET_{axis}"] = first_item
                offset = ()
            shape = stage.grid.on(api)
            call = Call(
                entry=stage.entry,
                defines={name: _int_or_text(value) for name, value in macros.items()},
                groups=shape.groups,
                group_size=shape.group_size,
                arguments=call_arguments(self, api, size, config, stage),
                offset=offset,
            )
            if self.language(api):  # it is past the preprocessor, and was compiled with its own math options
                call.defines = {}
                call.options = self.compiler_options(api).flags if api == "opencl" else []
            elif self.options is not None:
                call.options = self.compiler_options(api).flags
            calls.append(call)
        return calls

    def group_size(self, size: int, config: Config) -> int:
        """Return the work-items in the largest work-group of any stage. A size that the driver chooses counts as 1."""
        return max(math.prod(stage.grid.shape.group_size) for stage in self.pipeline(size, config))

    def configs(self, size: int, info: DeviceInfo | None = None) -> list[Config]:
        """Return the configurations that are valid at this size, and that fit the device if one is given."""
        valid = []
        for values in itertools.product(*self.space.values()):
            config = dict(zip(self.space, values, strict=True))
            stages = self.pipeline(size, config)
            if not stages:
                continue
            if not info or all(stage.fits(info) for stage in stages if stage.runs_on(info.backend)):
                valid.append(config)
        return valid

    def ladder(self, size: int) -> list[int]:
        """Return rising sizes that end at `size`, a factor of four apart. The first is quick on any device."""
        quick_work = QUICK_BYTES_OR_OPERATIONS if self.unit in PEAK_UNITS.values() else QUICK_ITEMS
        sizes = [size]
        work = self.work_at(size)
        while not self.fixed and work > quick_work:
            smaller = sizes[0] // LADDER_STEP
            if smaller < 1:
                break
            smaller_work = self.work_at(smaller)
            if smaller_work >= work or not self.configs(smaller):
                break
            sizes.insert(0, smaller)
            work = smaller_work
        return sizes


def _int_or_text(macro_value: object) -> int | str:
    """Return a macro's value as a run can store it. A bool or a NumPy integer becomes text."""
    if type(macro_value) is int:
        return macro_value
    return str(macro_value)
