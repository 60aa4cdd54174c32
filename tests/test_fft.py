import math
from importlib.util import find_spec

import numpy as np
import pytest
from devices import rig  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError, Unsupported, WrongResult
from harness.machine import limits
from harness.suites.fft import measure as fft
from harness.suites.fft import stockham
from harness.suites.fft.transforms import parse_shape, parse_variant


def measure(rig, shape, library="", double=False):
    transform = parse_shape(shape, double)
    if reason := limits.transform_misfit(rig.side, transform, True):
        pytest.skip(reason)
    return {row.metric: row for row in fft.on_device(rig, fft.blanks(transform, library, 2), transform)}


@pytest.mark.parametrize(
    ("shape", "double"), [("2x2", False), ("8x32", False), ("8x32", True), ("1024:3", False), ("4096", False)]
)
def test_our_kernels_match_the_reference(rig, shape, double):
    rows = measure(rig, shape, double=double)
    assert set(rows) == {"plan", "call", "device", "end_to_end"}
    assert all(row.samples and row.error < (1e-14 if double else 1e-5) for row in rows.values())
    assert rows["end_to_end"].work == 2


def test_our_kernels_refuse_other_lengths(rig):
    with pytest.raises(Unsupported, match="powers of two"):
        measure(rig, "100x60")


@pytest.mark.parametrize(("shape", "double"), [("30x45", False), ("1000:3", True)])
def test_the_library_takes_any_shape(rig, shape, double):
    if rig.side.backend == "opencl" and not find_spec("pyvkfft"):
        pytest.skip("pyvkfft is not installed")
    rows = measure(rig, shape, "cupy.fft" if rig.side.backend == "cuda" else "VkFFT", double)
    assert rows["device"].samples and 0 < rows["device"].error < (1e-13 if double else 1e-5)


def test_a_round_trip_that_is_right_does_not_excuse_the_spectrum(rig, monkeypatch):
    roots = stockham._roots
    monkeypatch.setattr(stockham, "_roots", lambda count, dtype: roots(count, dtype).conj())
    with pytest.raises(WrongResult, match="the spectrum"):
        measure(rig, "8x32")


@pytest.mark.parametrize("library", fft.CPU_LIBRARIES)
@pytest.mark.parametrize("shape", ["30x45", "64:3"])
def test_the_cpu_works_in_the_same_precision(library, shape):
    if library == "FFTW":
        pytest.importorskip("pyfftw")
    transform = parse_shape(shape, False)
    _, call = fft.on_cpu(fft.blanks(transform, library, 1), transform, 1)
    assert call.samples and 1e-9 < call.error < 1e-5


@pytest.mark.parametrize("damage", [0.01, math.nan])
def test_one_bad_element_among_a_million_fails(damage):
    transform = parse_shape("1024x1024", False)
    want = np.random.default_rng(1).normal(size=transform.shape)
    got = want.astype(np.float32)
    assert fft.check("x", got, want, transform) < 1e-6
    got[700, 3] += damage
    with pytest.raises(WrongResult):
        fft.check("x", got, want, transform)


@given(st.integers(0, 28), st.integers(2, 10))
def test_radices_multiply_to_the_length(bits, most):
    found = stockham.radices(2**bits, 2**most)
    assert math.prod(found) == 2**bits and all(2 <= radix <= 2**most for radix in found)


@given(st.integers(2, 9999), st.sampled_from(["", "x2", "x77", ":1", ":64"]), st.booleans())
def test_a_variant_names_its_transform(length, rest, double):
    transform = parse_shape(f"{length}{rest}", double)
    assert parse_variant(transform.variant) == transform


@pytest.mark.parametrize("shape", ["", "1", "0x8", "8x1", "4x4x4", "99999x99999", "-4"])
def test_bad_shapes_are_refused(shape):
    with pytest.raises(InputError, match="shape"):
        parse_shape(shape, False)
