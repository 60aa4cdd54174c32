"""The FFT's shapes, its reference and the CPU's libraries, none of which needs a device."""

import math
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.benchmarks.fft import measure as fft
from harness.benchmarks.fft import reference, stockham, suite, threads
from harness.benchmarks.fft.cpu import CpuFft
from harness.benchmarks.fft.libraries import CPU_LIBRARIES
from harness.benchmarks.fft.transforms import parse_shape, parse_variant
from harness.errors import InputError, WrongResult
from harness.model.options import Options
from harness.model.records import Trial
from harness.worker.scratch import SCRATCH


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """A worker keeps references and FFTW's plans in its run's temporary folder."""
    monkeypatch.setenv(SCRATCH, str(tmp_path))


@pytest.mark.parametrize("shape", ["30x45", "64:3"])
@pytest.mark.parametrize("working", [0, 2])
def test_a_library_that_does_nothing_now_or_later_is_wrong(monkeypatch, shape, working):
    forward, turns = CpuFft._forward, iter(range(working))

    def lazy(self):
        if next(turns, None) is not None:
            forward(self)
        elif not working:
            self.last_spectrum = np.zeros(transform.spectrum_shape, transform.complex_type)

    transform = parse_shape(shape, False)
    monkeypatch.setattr(CpuFft, "_forward", lazy)
    with pytest.raises(WrongResult):
        fft.on_cpu(suite.blanks(transform, "SciPy, 1 core", 1), transform, 1)


@pytest.mark.parametrize("library", CPU_LIBRARIES)
@pytest.mark.parametrize("shape", ["30x45", "64:3"])
def test_the_cpu_works_in_the_same_precision(library, shape):
    pytest.importorskip(CPU_LIBRARIES[library])
    transform = parse_shape(shape, False)
    _, call = fft.on_cpu(suite.blanks(transform, library, 1), transform, 1)
    assert call.samples and 1e-9 < call.error < 1e-5


@pytest.mark.parametrize("damage", [0.01, math.nan])
def test_one_bad_element_among_a_million_fails(damage):
    transform = parse_shape("1024x1024", False)
    got = reference.signal(transform, 1) * np.float32(1 + 2e-7)
    assert 0 < reference.check(got, transform, 1, False) < 1e-6
    got[700, 3] += damage
    with pytest.raises(WrongResult, match=rf"restored\[{700 * 1024 + 3}\]"):
        reference.check(got, transform, 1, False)


@given(st.integers(0, 28), st.integers(2, 10))
def test_radices_multiply_to_the_length(bits, most):
    radices = stockham.radices(2**bits, 2**most)
    assert math.prod(radices) == 2**bits and all(2 <= radix <= 2**most for radix in radices)


@given(st.integers(2, 9999), st.sampled_from(["", "x2", "x77", ":1", ":64"]), st.booleans())
def test_a_variant_names_its_transform(length, rest, double):
    transform = parse_shape(f"{length}{rest}", double)
    assert parse_variant(transform.variant) == transform


@pytest.mark.parametrize("shape", ["", "1", "0x8", "8x1", "4x4x4", "99999x99999", "-4"])
def test_bad_shapes_are_refused(shape):
    with pytest.raises(InputError, match="shape"):
        parse_shape(shape, False)


@given(st.integers(1, 512))
def test_the_thread_counts_run_from_one_to_all_cores_and_at_most_double(cores):
    counts = threads.thread_counts(cores)
    assert (counts[0], counts[-1]) == (1, cores) and all(a < b <= 2 * a for a, b in pairwise(counts))


@pytest.mark.parametrize("library", ["SciPy", "FFTW", "MKL"])
def test_tuning_verifies_each_thread_count_and_ends_on_the_fastest(monkeypatch, library):
    pytest.importorskip(CPU_LIBRARIES[library])
    made, make, sample = [], threads.cpu_library, threads.sample_warm
    seconds = {1: 9e-6, 2: 4.3e-6, 4: 4e-6, 6: 20e-6}
    monkeypatch.setattr(threads, "usable_cores", lambda: 6)
    monkeypatch.setattr(threads, "cpu_library", lambda *args, **how: made.append(args[2]) or make(*args, **how))
    monkeypatch.setattr(threads, "sample_warm", lambda *args: sample(*args)._replace(seconds=[seconds[made[-1]]]))
    blank = Trial(card=0, backend="cpu", benchmark="fft", size=64, library=library, config={})
    trials = threads.tune(blank, parse_shape("8x8", False), 1)
    assert [(trial.stage, trial.config["THREADS"]) for trial in trials] == [
        *(("search", count) for count in seconds),
        ("final", 2),
        ("final", 4),
    ]
    monkeypatch.setattr(CpuFft, "_inverse", lambda self: setattr(self, "last_restored", self.signal + 1))
    with pytest.raises(WrongResult):
        threads.tune(blank, parse_shape("8x8", False), 1)


def tuned_threads(seconds_on, cores, start):
    """Return the thread counts of the trials, with the winner last, if a call takes `seconds_on(threads)`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "PAUSE", 0)
        patch.setattr(threads, "usable_cores", lambda: cores)
        patch.setattr(threads, "cpu_library", lambda *args: SimpleNamespace(resident=args[2]))
        patch.setattr(threads, "sample_warm", lambda count, _: SimpleNamespace(seconds=[seconds_on(count)]))
        blank = Trial(card=0, backend="cpu", benchmark="fft", size=64, library="SciPy", config={})
        return [trial.config["THREADS"] for trial in threads.tune(blank, parse_shape("8x8", False), 1, start)]


@pytest.mark.parametrize(
    ("best", "start", "tried"),
    [(1, 1, [1, 2, 4, 8, 16]), (16, 16, [16, 8]), (16, 4, [4, 8, 16, 2]), (4, 8, [8, 16, 4, 2])],
)
def test_the_search_stops_where_fewer_threads_get_clearly_worse(best, start, tried):
    counts = tuned_threads(lambda count: max(count / best, best / count), 16, start)
    assert sorted(counts) == sorted(tried) and counts[-1] == best


def test_the_search_goes_on_past_a_count_that_stays_stalled():
    # These are FFTW's times for 256x256 on a host with 16 cores, where two threads once shared a core.
    microseconds = {1: 489, 2: 8436, 4: 289, 8: 231, 16: 277}
    assert tuned_threads(lambda count: microseconds[count] / 1e6, 16, 1)[-1] == 8


@given(st.data(), st.sampled_from([2, 4, 16, 128]))
def test_one_stalled_trial_does_not_change_the_winner(data, cores):
    best, start, stalled = (data.draw(st.sampled_from(threads.thread_counts(cores))) for _ in range(3))
    stalls = {stalled: 1000}
    counts = tuned_threads(lambda count: max(count / best, best / count) + stalls.pop(count, 0), cores, start)
    assert counts[-1] == best


def test_the_default_shapes_double_their_side_and_one_is_in_double_precision():
    chosen = [parse_variant(case.variant) for case in suite.Fft().cases("fft", Options())]
    assert [transform.shape[0] for transform in chosen if transform.real and not transform.double] == [
        64,
        128,
        256,
        512,
        1024,
        2048,
    ]
    assert sum(transform.double for transform in chosen) == 1
    assert not any("double" in case.variant for case in suite.Fft().cases("fft", Options(precision="single")))
