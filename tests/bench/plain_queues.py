"""Measures what `queues` does in plain loops on CuPy and PyOpenCL, and prints that beside a stored run's results.

    gpu-harness run queues --out runs/queues
    python tests/bench/plain_queues.py runs/queues

It shares no code with the package. It has another kernel, longer launches, and the bindings' calls.
It takes the run's first card, which should be an idle GPU. It exits with 1 if a result differs by more than 10%.
"""

import csv
import ctypes
import statistics
import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

KERNEL_SECONDS = 0.005
COPY_BYTES, LARGE_COPY_BYTES = 16 * 2**20, 128 * 2**20
HAND_OVERS = 200
GRAPH_NODES = 1000
TOLERANCE = 0.1
BODY = "(%s float *x, int n) { float v = x[0]; for (int i = 0; i < n; i++) v = v * v * 0.5f + 0.25f; x[0] = v; }"


class Cuda:
    def __init__(self, device_name):
        import cupy

        self.cupy = cupy
        self.kernel = cupy.RawKernel('extern "C" __global__ void spin' + BODY % "", "spin")

    def queue(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def buffer(self, nbytes):
        array = self.cupy.zeros(nbytes // 4, np.float32)
        self.cupy.cuda.runtime.deviceSynchronize()
        return array

    def pinned(self, nbytes):
        return self.cupy.cuda.alloc_pinned_memory(nbytes)

    def launcher(self, queue, buffer, steps):
        kernel, args = self.kernel.kernel, (buffer, np.int32(steps))
        return lambda: kernel((1,), (1,), args, stream=queue)

    def after(self, queue, launch, event):
        if event:
            queue.wait_event(event)
        launch()
        return queue.record(self.cupy.cuda.Event(disable_timing=True))

    def wait(self, event):
        event.synchronize()

    def upload(self, queue, buffer, host):
        buffer.data.copy_from_host_async(host.ptr, buffer.nbytes, queue)

    def download(self, queue, buffer, host):
        buffer.data.copy_to_host_async(host.ptr, buffer.nbytes, queue)

    def finish(self, queues):
        for queue in queues:
            queue.synchronize()


class OpenCL:
    def __init__(self, device_name):
        import pyopencl as cl

        self.cl = cl
        self.library = ctypes.CDLL(cl._cl.__file__)  # through which PyOpenCL's own loader is found
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        self.context = cl.Context([next(device for device in devices if device_name in device.name)])
        self.program = cl.Program(self.context, "__kernel void spin" + BODY % "__global").build()
        self.setup = self.queue()

    def queue(self, properties=0):
        return self.cl.CommandQueue(self.context, properties=properties)

    def buffer(self, nbytes):
        buffer = self.cl.Buffer(self.context, self.cl.mem_flags.READ_WRITE, nbytes)
        self.cl.enqueue_copy(self.setup, buffer, np.zeros(nbytes, np.uint8))
        self.setup.finish()
        return buffer

    def pinned(self, nbytes):
        cl = self.cl
        buffer = cl.Buffer(self.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        return cl.enqueue_map_buffer(self.setup, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 0, nbytes, "u1")[0]

    def launcher(self, queue, buffer, steps):
        kernel = self.cl.Kernel(self.program, "spin")
        kernel.set_arg(0, buffer)
        kernel.set_arg(1, np.int32(steps))
        # PyOpenCL's own call always asks for an event, which changes how many kernels run at once.
        enqueue, one = self.library.clEnqueueNDRangeKernel, ctypes.byref(ctypes.c_size_t(1))
        args = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(kernel.int_ptr), 1, None, one, one, 0, None, None

        def launch():
            if enqueue(*args):
                raise RuntimeError("the launch failed")

        launch.kernel = kernel
        return launch

    def after(self, queue, launch, event):
        done = self.cl.enqueue_nd_range_kernel(queue, launch.kernel, (1,), (1,), wait_for=[event] if event else None)
        queue.flush()
        return done

    def wait(self, event):
        event.wait()

    # PyOpenCL waits for a copy when its event is dropped, so the caller keeps these.
    def upload(self, queue, buffer, host):
        return self.cl.enqueue_copy(queue, buffer, host, is_blocking=False)

    def download(self, queue, buffer, host):
        return self.cl.enqueue_copy(queue, host, buffer, is_blocking=False)

    def finish(self, queues):
        for queue in queues:
            queue.flush()
        for queue in queues:
            queue.finish()


def seconds(api, calls, queues, repeats=3):
    """Return the median time of making the calls and finishing the queues, after one pass to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        events = [call() for call in calls]
        api.finish(queues)
        times.append(time.perf_counter() - started)
        del events
    return statistics.median(times[1:])


class Bench:
    def __init__(self, api):
        self.api = api
        self.queues = [api.queue() for _ in range(2)]
        self.buffers = [api.buffer(4) for _ in range(64)]
        self.steps_per_second = 10**6 / self.alone(10**6)

    def alone(self, steps):
        return seconds(self.api, [self.api.launcher(self.queues[0], self.buffers[0], steps)], self.queues[:1], 5)

    def at_once(self, queues, each, with_events=False):
        steps = int(KERNEL_SECONDS * self.steps_per_second)
        calls = []
        for queue, buffer in zip(queues, self.buffers, strict=False):
            launch = self.api.launcher(queue, buffer, steps)
            calls += [partial(self.api.after, queue, launch, None) if with_events else launch] * each
        return len(calls) * self.alone(steps) / seconds(self.api, calls, queues)

    def overlaps(self, nbytes):
        api, (first, second) = self.api, self.queues[:2]
        there, back = api.buffer(nbytes), api.buffer(nbytes)
        sent, received = api.pinned(nbytes), api.pinned(nbytes)
        upload = [lambda: api.upload(first, there, sent)]
        download = [lambda: api.download(second, back, received)]
        up = seconds(api, upload, [first], 7)
        kernel = [api.launcher(second, self.buffers[1], int(up * self.steps_per_second))]
        for metric, other in (("copies_at_once", download), ("copy_beside_kernel", kernel)):
            yield metric, (up + seconds(api, other, [second], 7)) / seconds(api, other + upload, [first, second], 7)

    def hand_over(self, queues):
        """Return the microseconds of a link in a chain, from the end of a long kernel that the chain waits behind."""
        api = self.api
        blocker = api.launcher(queues[1], self.buffers[1], int(0.02 * self.steps_per_second))
        links = [(queue, api.launcher(queue, self.buffers[0], 1)) for queue in queues] * (HAND_OVERS // 2)
        times = []
        for _ in range(9):
            events = [api.after(queues[1], blocker, None)]
            for queue, launch in links:
                events.append(api.after(queue, launch, events[-1]))
            api.wait(events[0])
            started = time.perf_counter()
            api.finish(queues)
            times.append(time.perf_counter() - started)
        return statistics.median(times) / HAND_OVERS * 1e6

    def graph_launch(self):
        stream = self.queues[0]
        launch = self.api.launcher(stream, self.buffers[0], 1)
        stream.begin_capture()
        for _ in range(GRAPH_NODES):
            launch()
        graph = stream.end_capture()
        return seconds(self.api, [lambda: graph.launch(stream)], [stream], 9) / GRAPH_NODES * 1e6


def plain_results(backend, device_name):
    """Yield the metric, the variant and the value of each result. PyOpenCL has no command buffers."""
    api = {"cuda": Cuda, "opencl": OpenCL}[backend](device_name)
    bench = Bench(api)
    if backend == "cuda":
        yield "graph_launch", "", bench.graph_launch()
    for metric, value in bench.overlaps(COPY_BYTES):
        yield metric, "", value
    for metric, value in bench.overlaps(LARGE_COPY_BYTES):
        print(f"{backend} {metric} with copies of {LARGE_COPY_BYTES >> 20} MiB, which we do not measure: {value:.2f}")

    bench.queues += [api.queue() for _ in range(62)]
    yield "kernels_at_once", "", bench.at_once(bench.queues, 1)
    yield "kernels_at_once", "an event for each", bench.at_once(bench.queues, 1, with_events=True)
    for each, suffix in ((1, ""), (2, " with two each")):
        for count in (1, 2, 4, 8, 16, 32, 64):
            variant = f"{count} queue{'s' * (count > 1)}{suffix}"
            yield "kernels_at_once", variant, bench.at_once(bench.queues[:count], each)
    if backend == "opencl":
        queue = api.queue(api.cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        yield "kernels_at_once", "one out-of-order queue", bench.at_once([queue] * 16, 1)

    # Some pairs of queues hand over sooner than others, and our result is that of the slowest of three.
    pairs = [bench.hand_over(pair) for pair in combinations(bench.queues[:3], 2)]
    print(f"{backend} hand-over on each pair:", *(f"{time:.2f}" for time in pairs))
    yield "event_hand_over", "", max(pairs)


def main(run):
    path = max(run.glob("*.csv")) if run.is_dir() else run.with_suffix(".csv")
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["benchmark"] == "queues" and row["value"]]
    rows = [row for row in rows if row["card"] == rows[0]["card"]]
    ours = {(row["backend"], row["metric"], row["variant"]): float(row["value"]) for row in rows}
    print(f"{rows[0]['device']:<58} {'ours':>7} {'plain':>7} {'ratio':>6}")
    too_far = 0
    for backend in dict.fromkeys(row["backend"] for row in rows):
        for metric, variant, plain in plain_results(backend, rows[0]["device"]):
            value = ours.get((backend, metric, variant), float("nan"))
            agrees = abs(value / plain - 1) <= TOLERANCE
            too_far += not agrees
            name = f"{backend} {metric} {variant}"
            print(f"{name:<58} {value:7.2f} {plain:7.2f} {value / plain:6.2f}{'' if agrees else '  differs'}")
    print(f"{too_far} results differ by more than {TOLERANCE:.0%}.")
    return int(too_far > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
