"""The kernel sources' twins match, and a compiler's log names file and line."""

import re

import pytest
from compiling import builds, clang_errors, nvrtc  # noqa: F401

from harness.declare.sources import ROOT, builtin, read_source, signatures, with_file_names
from harness.model.launch import USES_SUB_GROUPS

STEMS = sorted(path.stem for path in (ROOT / "kernels_cl").glob("*.cl"))


HEADERS = {"common", "prefix", "warp", "scan_warps", "sort_warps"}


def interface(text):
    """Return each kernel's parameter names, and the macros that must come from outside the source."""
    parameters = {}
    for entry, declared in signatures(text).items():
        names = [re.split(r"\W", parameter)[-1] for parameter in declared]
        parameters[entry] = [name for name in names if name != "sampler"]  # on CUDA it is part of the texture
    code = re.sub(r"//.*|#pragma.*|#include.*", "", text)
    defined = {"CLK_LOCAL_MEM_FENCE", "VECTOR", "LOAD", "STORE", *re.findall(r"#define (\w+)", code)}
    defined.add(USES_SUB_GROUPS)  # only OpenCL has that path
    return parameters, set(re.findall(r"\b[A-Z][A-Z_]+\b", code)) - defined


def test_every_source_has_a_twin_and_is_built_here():
    assert sorted(path.stem for path in (ROOT / "kernels_cu").glob("*.cu")) == [*STEMS, "wgmma"]
    assert {stem for stem, _ in builds()} == set(STEMS) - HEADERS


@pytest.mark.parametrize("stem", STEMS)
def test_twins_have_the_same_entries_arguments_and_defines(stem):
    cuda, opencl = (interface(read_source(builtin(stem, api))) for api in ("cuda", "opencl"))
    assert cuda == opencl
    assert cuda[0] or stem in HEADERS


def test_the_twin_check_sees_drift():
    text = read_source(builtin("copy", "cuda"))
    assert interface(text) != interface(text.replace("u64 n)", "u64 n, int more)"))
    assert interface(text) != interface(text.replace("GRAIN", "CHUNK"))


def test_a_log_that_ignores_line_marks_gets_file_and_line():
    source = read_source(builtin("copy", "opencl"))
    whole = source.splitlines().index("    vec result[GRAIN];") + 1
    own = builtin("copy", "opencl").read_text().splitlines().index("    vec result[GRAIN];") + 1
    assert with_file_names(f"<kernel>:{whole}:5: error", source) == f"copy.cl:{own}:5: error"
