"""Compiling kernels without a device: NVRTC for CUDA, and clang for OpenCL C."""

import ctypes
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from synthetic import make_card

from harness.benchmarks.kernels.builtin import KERNELS, find
from harness.benchmarks.offload.kernel import declare

SLOW_TO_COMPILE = ("math", "matrix", "int8", "int16")  # so only their first configuration is built


def builds():
    """Yield the stem of each source with the defines that it is built with, at the corners of its tuning space."""
    info = make_card().apis["opencl"]
    with_opencl = [benchmark for benchmark in [*KERNELS, declare()] if benchmark.opencl]
    one_variant_each = {(benchmark.name, benchmark.needs): benchmark for benchmark in with_opencl}
    for benchmark in one_variant_each.values():
        configs = sorted(benchmark.configs(1024, info), key=lambda config: list(config.values()))
        corners = [configs[0]]
        if benchmark.name not in SLOW_TO_COMPILE and configs[-1] != configs[0]:
            corners.append(configs[-1])
        for config in corners:
            yield benchmark.opencl.stem, benchmark.calls("opencl", 1024, config)[0].defines

    for benchmark in (find("scan", ""), find("sort", "")):
        by_warps = next(config for config in benchmark.configs(1024) if config["WARP"] == 32)
        yield benchmark.name, benchmark.calls("opencl", 1024, by_warps)[0].defines
    whole_tiles = {"WG": 128, "ROWS": 16, "COLUMNS": 8, "DEPTH": 8}
    yield "gemm", find("gemm", "").calls("opencl", 2**20, whole_tiles)[0].defines
    yield "stencil", {"VEC": 4, "DEPTH": 4}
    yield from [("gate", {}), ("clock", {}), ("fingerprint", {}), ("soak", {"STEPS": 64})]
    yield from [("constant", {"VALUE": 1}), ("exchange", {}), ("queues", {})]
    for radix in (2, 8, 1024):
        yield "fft", {"RADIX": radix, "LANES": 1}
    yield "fft", {"RADIX": 16, "LANES": 4, "DOUBLE": 1}
    yield "fft_rows", {"RADIX": 2, "LANES": 1, "LENGTH": 512, "DOUBLE": 1}
    yield "fft_rows", {"RADIX": 2, "LANES": 1, "LENGTH": 4096}


def _nvrtc_libraries():
    """Return the paths of NVRTC's libraries in NVIDIA's Python packages."""
    spec = find_spec("nvidia")
    paths = []
    for folder in spec.submodule_search_locations if spec else []:
        paths += Path(folder).rglob("libnvrtc*.so.*")
    return paths


@pytest.fixture(scope="module")
def nvrtc():
    """A function that compiles a CUDA source, and returns the log if that fails or else an empty string."""
    paths = _nvrtc_libraries()
    if not paths:
        pytest.skip("nvidia-cuda-nvrtc is not installed")
    # NVRTC finds its library of built-ins only if that is loaded already.
    loaded = {path.name.split(".")[0]: ctypes.CDLL(str(path)) for path in paths if ".alt" not in path.name}
    library = loaded["libnvrtc"]
    header_folders = [f"-I{path.parents[1] / 'include'}" for path in paths]

    def compile_source(source, options):
        options = [*options, *header_folders]
        if not any(option.startswith("-arch") for option in options):
            options.append("-arch=sm_90")
        flags = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        program = ctypes.c_void_p()
        library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
        failed = library.nvrtcCompileProgram(program, len(options), flags)
        log = ctypes.create_string_buffer(2**20)
        library.nvrtcGetProgramLog(program, log)
        return log.value.decode() if failed else ""

    return compile_source


def clang_errors(source, defines, extensions="-all"):
    """Return what clang says against a source as OpenCL C 1.1 for a 32-bit device. Every warning is an error."""
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    # Without the extension for double precision, a stray double literal gives a warning.
    if "DOUBLE" in defines:
        extensions += ",+cl_khr_fp64"
    if "HALF" in defines:
        extensions += ",+cl_khr_fp16"
    by_warps = defines.get("WARP")  # that path is for NVIDIA's later cards, which have OpenCL C 1.2
    command = ["clang", "-x", "cl", "-cl-std=CL1.2" if by_warps else "-cl-std=CL1.1", "-fsyntax-only", "-Werror"]
    has_inline_ptx = "mma.sync" in source or "DOT" in defines or by_warps
    if has_inline_ptx:
        command += ["-target", "nvptx", "-D__NV_CL_C_VERSION"]
    else:
        command += ["-target", "spir"]
    command += ["-Xclang", "-finclude-default-header", "-Xclang", f"-cl-ext={extensions}"]
    command += [f"-D{name}={value}" for name, value in defines.items()]
    return subprocess.run([*command, "-"], input=source, text=True, capture_output=True).stderr
