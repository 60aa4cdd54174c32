"""Reproduces the figures in README.txt. Needs NumPy, and PyOpenCL or CuPy.

Usage: python repro.py [opencl|cuda]. Exits with 1 if a result is wrong.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
GUARD, POISON = 2**16, 0xFF


class OpenCL:
    def __init__(self, name: str) -> None:
        import pyopencl as cl

        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        device = min(devices, key=lambda d: (name not in d.name, not d.type & cl.device_type.GPU))
        self.cl, self.name = cl, f"{device.name}, driver {device.driver_version}"
        self.queue = cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)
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

    def seconds(self, gate: Callable[[], Any], launch: Callable[[], Any]) -> float:
        gate()
        event = launch()
        self.finish()
        return float(event.profile.end - event.profile.start) / 1e9


class Cuda:
    def __init__(self, name: str) -> None:
        import cupy

        runtime = cupy.cuda.runtime
        names = [runtime.getDeviceProperties(i)["name"].decode() for i in range(runtime.getDeviceCount())]
        index = names.index(name) if name in names else 0
        cupy.cuda.Device(index).use()
        self.cupy, self.name = cupy, f"{names[index]}, CUDA {runtime.driverGetVersion()}"
        self.upload, self.download, self.finish = cupy.asarray, cupy.asnumpy, runtime.deviceSynchronize

    def build(self, stem: str, entry: str, options: list[str], groups: list[int], size: list[int]) -> Any:
        options = [option for option in options if option != "--ftz=true"]  # CuPy adds it
        kernel = self.cupy.RawKernel((HERE / f"{stem}.cu").read_text("utf-8"), entry, tuple(options))
        return lambda args: kernel(tuple(groups), tuple(size), tuple(args))

    def seconds(self, gate: Callable[[], Any], launch: Callable[[], Any]) -> float:
        start, end = self.cupy.cuda.Event(), self.cupy.cuda.Event()
        gate()
        start.record()
        launch()
        end.record()
        self.finish()
        return float(self.cupy.cuda.get_elapsed_time(start, end)) / 1e3


def arguments(api: OpenCL | Cuda, case: dict[str, Any], data: Any) -> list[Any]:
    """Stored blocks repeat to the full length. Outputs start poisoned, and each array ends in a guard zone."""
    args = []
    for index, a in enumerate(case["arguments"]):
        given = data.get(f"given {a['name']}")
        if a["kind"] == "Scalar":
            args.append(given[0])
            continue
        raw = np.full(a["length"] * np.dtype(a["dtype"]).itemsize + GUARD, POISON - index, np.uint8)
        if given is not None:
            raw[:-GUARD].view(a["dtype"])[:] = np.resize(given, a["length"])
        args.append(api.upload(raw))
    return args


def fault(api: OpenCL | Cuda, case: dict[str, Any], data: Any, args: list[Any]) -> str:
    for index, (a, buffer) in enumerate(zip(case["arguments"], args, strict=True)):
        if a["kind"] in ("Scalar", "Input"):
            continue
        raw = api.download(buffer)
        if (raw[-GUARD:] != POISON - index).any():
            return f"wrote past the end of {a['name']}"
        got = raw[:-GUARD].view(a["dtype"])
        got = got.sum(dtype=got.dtype, keepdims=True) if a["kind"] == "Partials" else got
        want = np.resize(data[f"expected {a['name']}"], len(got))
        right = np.isclose(got, want, a["rtol"], a["atol"]) if a["rtol"] or a["atol"] else got == want
        if not right.all():
            return f"{a['name']}[{right.argmin()}] is {got[right.argmin()]}, expected {want[right.argmin()]}"
    return ""


def kernel(api: OpenCL | Cuda, case: dict[str, Any]) -> tuple[float, str]:
    """Each launch waits behind a short gate kernel, so that launch overhead is not timed."""
    data = np.load(HERE / case["data"])
    launch = api.build(case["source"], case["entry"], case["options"], case["groups"], case["group_size"])
    copies = [arguments(api, case, data) for _ in range(case["copies"])]
    launch(copies[0])
    wrong = fault(api, case, data, copies[0])
    gate, gate_args = api.build("gate", "gate", [], [1], [1]), [api.upload(np.zeros(4, np.uint8)), np.uint32(2**17)]
    times = [api.seconds(lambda: gate(gate_args), lambda: launch(args)) for args in (copies * 24)[:24]]  # noqa: B023
    return float(np.median(times[8:])), wrong


def round_trip(api: OpenCL | Cuda, case: dict[str, Any]) -> tuple[float, str]:
    """Host call to completion. The arguments are set on each call here, which costs a few microseconds."""
    launch, log = api.build("clock", "stamp", [], [1], [1]), api.upload(np.zeros(8, np.uint8))
    args, times = [log, np.uint32(0)], []
    if isinstance(api, OpenCL):
        api.queue = api.cl.CommandQueue(api.queue.context)
        api.finish = api.queue.finish
    for _ in range(1000):
        time.sleep(case["idle"]) if case["idle"] else None
        started = time.perf_counter()
        launch(args)
        api.finish()
        times.append(time.perf_counter() - started)
    ran = api.download(log).view(np.uint64)[0]
    return float(np.median(times)), "" if ran == 1000 else f"{ran} of 1000 launches ran"


def main() -> int:
    failed = False
    for case in json.loads((HERE / "cases.json").read_text("utf-8")):
        if sys.argv[1:] and case["backend"] not in sys.argv[1:]:
            continue
        try:
            api = OpenCL(case["device"]) if case["backend"] == "opencl" else Cuda(case["device"])
        except ImportError as error:
            print(f"{case['title']}: skipped, {error}")
            continue
        if case["device"] not in api.name:
            print(f"Note: this was observed on {case['device']}, which is not here.", flush=True)
        seconds, wrong = (round_trip if "idle" in case else kernel)(api, case)
        per_second = {"us": 1e6, "ns": 1e9}.get(case["unit"], math.nan)
        value = case["work"] / seconds / 1e9 if math.isnan(per_second) else seconds / case["work"] * per_second
        print(f"{case['title']}, on {api.name}\n  expected: {case['expected']}\n  observed: {case['observed']}")
        print(f"  now:      {f'WRONG: {wrong}' if wrong else f'{value:.5g} ' + case['unit'] + ', result verified'}")
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
