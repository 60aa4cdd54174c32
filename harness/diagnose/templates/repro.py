"""Reproduces the figures in README.txt. Needs NumPy, and PyOpenCL or CuPy.

Exit codes: 0 fine; 1 a wrong result or a driver's error; 2 the driver that it was made for is absent (see --device).
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
GUARD, POISON = 2**16, 0x7FF57E40  # not a number, in any precision

Launch = Callable[[], Any]


class OpenCL:
    def __init__(self) -> None:
        import pyopencl as cl

        self.cl, self.devices = cl, [device for platform in cl.get_platforms() for device in platform.get_devices()]
        boards = [d.board_name_amd if "cl_amd_device_attribute_query" in d.extensions else "" for d in self.devices]
        self.names = [
            (f"{board} {d.name}".strip(), " ".join(d.platform.name.split(",")[0].split()), d.driver_version.strip())
            for board, d in zip(boards, self.devices, strict=True)
        ]

    def open(self, index: int, profiled: bool) -> None:
        properties = self.cl.command_queue_properties.PROFILING_ENABLE if profiled else 0
        self.queue = self.cl.CommandQueue(self.cl.Context([self.devices[index]]), properties=properties)
        self.finish = self.queue.finish

    def upload(self, array: Any) -> Any:
        buffer = self.cl.Buffer(self.queue.context, self.cl.mem_flags.READ_WRITE, array.nbytes)
        self.cl.enqueue_copy(self.queue, buffer, array)
        return buffer

    def download(self, buffer: Any) -> Any:
        array = np.empty(buffer.size, np.uint8)
        self.cl.enqueue_copy(self.queue, array, buffer)
        return array

    def build(self, stem: str, entry: str, options: list[str], groups: list[int], size: list[int]) -> Any:
        program = self.cl.Program(self.queue.context, (HERE / f"{stem}.cl").read_text("utf-8")).build(options)
        kernel, items = self.cl.Kernel(program, entry), tuple(a * b for a, b in zip(groups, size, strict=True))
        return lambda args: kernel(self.queue, items, tuple(size), *args)

    def seconds(self, gate: Launch, launches: list[Launch]) -> float:
        gate()
        events = [launch() for launch in launches]
        self.finish()
        return float(sum(event.profile.end - event.profile.start for event in events)) / 1e9


class Cuda:
    def __init__(self) -> None:
        import cupy

        runtime = cupy.cuda.runtime
        driver = level = f"{runtime.driverGetVersion() // 1000}.{runtime.driverGetVersion() % 1000 // 10}"
        if shutil.which("nvidia-smi"):
            driver = subprocess.getoutput("nvidia-smi --query-gpu=driver_version --format=csv,noheader").split()[0]
        names = [runtime.getDeviceProperties(i)["name"].decode() for i in range(runtime.getDeviceCount())]
        self.cupy, self.names = cupy, [(name, f"CUDA {level}", driver) for name in names]
        self.upload, self.download, self.finish = cupy.asarray, cupy.asnumpy, runtime.deviceSynchronize

    def open(self, index: int, profiled: bool) -> None:
        self.cupy.cuda.Device(index).use()

    def build(self, stem: str, entry: str, options: list[str], groups: list[int], size: list[int]) -> Any:
        options = [option for option in options if option != "--ftz=true"]  # CuPy adds it
        kernel = self.cupy.RawKernel((HERE / f"{stem}.cu").read_text("utf-8"), entry, tuple(options))
        return lambda args: kernel(tuple(groups), tuple(size), tuple(args))

    def seconds(self, gate: Launch, launches: list[Launch]) -> float:
        events = [self.cupy.cuda.Event() for _ in [gate, *launches]]
        for launch, event in zip([gate, *launches], events, strict=True):
            launch()
            event.record()
        self.finish()
        return float(self.cupy.cuda.get_elapsed_time(events[0], events[-1])) / 1e3


def initial(case: dict[str, Any], data: Any) -> dict[str, Any]:
    """Each array's bytes. Stored blocks repeat to the full length, outputs start poisoned, and a guard zone follows."""
    arrays = {}
    for index, a in enumerate(case["arguments"]):
        if a["kind"] != "Scalar":
            nbytes = a["length"] * np.dtype(a["dtype"]).itemsize + GUARD
            arrays[a["name"]] = raw = np.full(-(-nbytes // 4), POISON + index % 64, np.uint32).view(np.uint8)[:nbytes]
            if (given := data.get(f"given {a['name']}")) is not None:
                raw[:-GUARD].view(a["dtype"])[:] = np.resize(given, a["length"])
    return arrays


def fault(a: dict[str, Any], data: Any, before: Any, raw: Any, launches: int) -> str:
    name, (rtol, atol) = a["name"], a["tolerances"]
    if not np.array_equal(raw[-GUARD:], before[-GUARD:]):
        return f"wrote past the end of {name}"
    if a["kind"] in ("Input", "Scratch"):
        return "" if a["kind"] == "Scratch" or np.array_equal(raw, before) else f"it changed the input {name}"
    got = raw[:-GUARD].view(a["dtype"])
    got = got.sum(dtype=got.dtype, keepdims=True) if a["kind"] == "Partials" else got
    want = np.resize(data.get(f"expected {name} after {launches}", data[f"expected {name}"]), len(got))
    right = np.isclose(got, want, rtol, atol) if rtol or atol else got == want
    # Poison is no NaN that the kernel gave.
    written = (raw != before)[:-GUARD].reshape(len(got), -1).any(axis=1) if a["kind"] == "Output" else True
    right |= np.isnan(got) & np.isnan(want) & written
    at = right.argmin()
    found = f"is {got[at]}" if np.broadcast_to(written, len(got))[at] else "was never written"
    return "" if right.all() else f"{name}[{at}] {found}, expected {want[at]}"


def kernel(api: OpenCL | Cuda, case: dict[str, Any]) -> tuple[float, str]:
    """Each launch starts from the declared state and is checked. It waits behind a gate kernel, so that launch
    overhead is not timed. The first of each batch only leads in."""
    data = dict(np.load(HERE / case["data"]))
    arrays, times = initial(case, data), list[float]()
    built = [api.build("kernel", s["entry"], s["options"], s["groups"], s["group_size"]) for s in case["stages"]]
    steps = np.uint32(2**17 * len(built))
    gate = partial(api.build("gate", "gate", [], [1], [1]), [api.upload(np.zeros(4, np.uint8)), steps])

    def bound(buffers: dict[str, Any]) -> list[Launch]:
        named = {name.removeprefix("given "): value[0] for name, value in data.items()} | buffers
        given = [
            [
                named[a] if isinstance(a, str) else np.frombuffer(bytes.fromhex(a[1]), a[0])[0]
                for a in stage["arguments"]
            ]
            for stage in case["stages"]
        ]
        return [partial(launch, args) for launch, args in zip(built, given, strict=True)]

    carried = {a["name"]: api.upload(arrays[a["name"]]) for a in case["arguments"] if a["kind"] == "Carried"}
    deadline = time.monotonic() + 3
    while len(times) < 16 and (len(times) < 3 or carried or time.monotonic() < deadline):
        count = 1 if carried else max(2, case["copies"])
        copies = [{name: api.upload(raw) for name, raw in arrays.items()} | carried for _ in range(count)]
        times += [api.seconds(gate, bound(buffers)) for buffers in copies][0 if carried else 1 :]
        for buffers, a in product(copies, [a for a in case["arguments"] if a["name"] in arrays]):
            if wrong := fault(a, data, arrays[a["name"]], api.download(buffers[a["name"]]), len(times)):
                return math.nan, wrong
        del copies, buffers
    return float(np.median(times)), ""


def round_trip(api: OpenCL | Cuda, case: dict[str, Any]) -> tuple[float, str]:
    """Host call to completion. The arguments are set on each call here, which costs a few microseconds."""
    launch, log = api.build("clock", "stamp", [], [1], [1]), api.upload(np.zeros(8, np.uint8))
    args, times = [log, np.uint32(0)], []
    for _ in range(1000):
        if case["idle"]:
            time.sleep(case["idle"])
        started = time.perf_counter()
        launch(args)
        api.finish()
        times.append(time.perf_counter() - started)
    ran = api.download(log).view(np.uint64)[0]
    return float(np.median(times)), "" if ran == 1000 else f"{ran} of 1000 launches ran"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("api", nargs="?", choices=["opencl", "cuda"], help="only this API")
    parser.add_argument("--device", type=int, metavar="N", help="another device or driver, by its number in that API")
    asked, codes = parser.parse_args(), set()
    for case in json.loads((HERE / "cases.json").read_text("utf-8")):
        if asked.api not in (None, case["backend"]):
            continue
        try:
            api = OpenCL() if case["backend"] == "opencl" else Cuda()
        except Exception as error:  # no such library, or no driver
            print(f"{case['title']}: cannot run, {error}")
            codes.add(2)
            continue
        wanted = case["platform"], case["driver"]
        same = [i for i, (name, *driver) in enumerate(api.names) if case["device"] in name and (*driver,) == wanted]
        index = next(iter(same), None) if asked.device is None else asked.device
        if index not in range(len(api.names)):
            print(f"{case['title']}: cannot run. It was made for {case['device']}, {', driver '.join(wanted)}.")
            print(*(f"  --device {i} takes {', '.join(names)}" for i, names in enumerate(api.names)), sep="\n")
            codes.add(2)
            continue
        assert index is not None
        try:
            api.open(index, profiled="idle" not in case)
            seconds, wrong = (round_trip if "idle" in case else kernel)(api, case)
        except Exception as error:  # the driver's, such as a build that fails
            seconds, wrong = math.nan, f"{type(error).__name__}: {error}"
        per_second = {"us": 1e6, "ns": 1e9}.get(case["unit"], math.nan)
        value = case["work"] / seconds / 1e9 if math.isnan(per_second) else seconds / case["work"] * per_second
        print(f"{case['title']}, on {', '.join(api.names[index])}")
        print(f"  expected: {case['expected']}\n  observed: {case['observed']}")
        print(f"  now:      {f'WRONG: {wrong}' if wrong else f'{value:.5g} ' + case['unit'] + ', result verified'}")
        codes.add(int(bool(wrong)))
    return min(codes - {0}, default=0)


if __name__ == "__main__":
    sys.exit(main())
