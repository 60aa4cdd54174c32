"""The backend protocol and every built-in kernel, on every device present."""

import random

import numpy as np
import pytest
from devices import rig  # noqa: F401

from harness.errors import Failure, Unsupported
from harness.machine import limits
from harness.runs.records import DEVICE_TIMER, Measurement
from harness.suites.catalog import DEFAULT_KERNELS, Ref
from harness.suites.offload import measure as offload
from harness.suites.transfer import measure as transfer
from harness.tuning import search
from harness.tuning import trials as kernels
from harness.worker import arrays
from harness.worker.arrays import DeviceArray

REFS = [Ref(b.name) for b in DEFAULT_KERNELS]
REFS += [
    Ref("offload"),
    Ref("cache_bandwidth", "16 KiB"),
    Ref("cache_latency", "32 KiB"),
    Ref("roofline", "1 FLOP/byte"),
]


def test_bytes_go_there_and_back_at_an_offset(rig):
    data, back = np.arange(1000, dtype=np.uint32), rig.device.pinned(400).view(np.uint32)
    buffer = rig.device.allocate(8000)
    rig.device.write(buffer, data)
    rig.device.copy(buffer, 4000, 4000)
    rig.device.read(buffer, back, 4040)
    assert back.tolist() == list(range(10, 110))


@pytest.mark.parametrize("length", [1, 7, 50, 1001])
def test_a_block_repeats_to_any_length(rig, monkeypatch, length):
    monkeypatch.setattr(arrays, "LONGEST_COPY", 100)
    array, block = DeviceArray(rig, "a", np.uint16, length), np.arange(7, dtype=np.uint16)
    array.fill(block)
    assert array.read().tolist() == np.resize(block, length).tolist()
    array.check_guard()


def test_a_compile_error_carries_the_compilers_message(rig):
    keyword = "__kernel" if rig.side.backend == "opencl" else "__global__"
    with pytest.raises(Failure, match="undeclared_thing"):
        rig.device.compile(f"{keyword} void k() {{ undeclared_thing = 1; }}", "k", [])


@pytest.mark.parametrize("ref", REFS, ids=lambda ref: ref.name)
def test_kernels_are_right_at_awkward_sizes(rig, ref):
    benchmark = ref.benchmark
    if reason := limits.lacks(rig.side, benchmark.needs):
        pytest.skip(reason)
    configs = benchmark.configs(1000, rig.side)
    chosen = [search.starting_point(benchmark.space, configs)]
    chosen += random.Random(ref.name).sample(configs, min(len(configs), 4 if rig.side.kind == "gpu" else 1))
    verified = 0
    for size in (1, 4099, 70_003):
        for config in chosen:
            try:
                kernels.verify(rig, ref, size, config)
                verified += 1
            except Unsupported:
                assert config is not chosen[0]
    assert verified >= 3


def test_a_measurement_has_samples_and_the_kernels_resources(rig):
    config = {"WG": 64, "VEC": 4, "GRAIN": 1}
    blank = Measurement(benchmark="copy", metric="bandwidth", unit="GB/s", size=2**18, config=config)
    [row] = kernels.measure(rig, [blank], Ref("copy"))
    assert row.method == DEVICE_TIMER
    assert len(row.samples) >= 3 and min(row.samples) > 0
    assert row.footprint == 8 * 8 * 2**18
    assert len(row.resources["binary"]) == 16
    if rig.side.chip.startswith("sm_"):
        assert row.resources["registers"] > 0 and row.sensors.temperature_c > 0


@pytest.mark.parametrize("memory", ["pageable", "pinned"])
def test_transfers_are_verified(rig, monkeypatch, memory):
    rows = transfer.blanks(100_003, memory, 100_003)
    assert all(row.samples for row in transfer.measure(rig, rows))
    monkeypatch.setattr(rig.device, "read", lambda *args: None)
    with pytest.raises(Failure, match="was never written"):
        transfer.measure(rig, rows)


def test_offload_times_the_call_and_the_transfers(rig):
    rows = offload.measure(rig, offload.blanks(5001, {"WG": 64, "VEC": 4, "GRAIN": 1}, transfers=True))
    assert [(row.metric, bool(row.samples)) for row in rows] == [("call", True), ("end_to_end", True)]
