"""Tracing OpenCL: running the program under the Intercept Layer, and reading its log and its report."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from harness.machine.intercept import HOW_TO_GET_CLILOADER, find_cliloader
from harness.model import metrics
from harness.model.apis import Api
from harness.model.device import DeviceInfo
from harness.sizes import ceil_div
from harness.trace.cards import reported_device
from harness.trace.tally import Activity, DeviceTally, Launch, Shape, Tally, Transfer
from harness.trace.tracer import Unavailable
from harness.words import listing

LOG, REPORT = "clintercept_log.txt", "clintercept_report.txt"
CONTROLS = (
    "AppendFiles",  # a process that calls exec keeps its number, and so its files
    "AppendPid",
    "CLInfoLogging",
    "DevicePerformanceTimeGWSTracking",
    "DevicePerformanceTimeLWSTracking",
    "DevicePerformanceTimeTransferTracking",
    "DevicePerformanceTimelineLogging",
    "DevicePerformanceTiming",
    "FlushFiles",  # or a program that crashes would lose the end of its log
    "HostPerformanceTiming",
    "LogToFile",
    "QueueInfoLogging",
    "ReportToFile",
)
BUILD_CALLS = ("clBuildProgram", "clCompileProgram", "clLinkProgram")
LAUNCH_CALLS = ("clEnqueueNDRangeKernel", "clEnqueueTask")
COMMAND_BUFFERS = "(command buffers)"  # the layer times one as a whole, and not the kernels in it
# The first of these that a call's tag has says what it moves. Markers and barriers match none.
TRANSFERS = {
    "Write|Memcpy.*[HM]toD": metrics.COPIES_TO_DEVICE,
    "Read|Memcpy.*Dto[HM]": metrics.COPIES_TO_HOST,
    "Copy|Memcpy.*DtoD": metrics.COPIES_ON_DEVICE,
    "Fill|Memset": metrics.FILLS,
    "Map|Unmap": metrics.MAPS,
    "Memcpy|Migrate": metrics.OTHER_COPIES,
}

_TIMELINE = re.compile(r"Device Timeline for (.+) \(enqueue \d+\) = .*, (\d+) ns \(start\), (\d+) ns \(end\)\n")
_KERNEL = re.compile(r"(?P<name>\S+) GWS\[ (?P<items>[^]]+) \] LWS\[ (?P<group>[^]]+) \]")
_FACT = re.compile(r"\t(Name|Driver Version|Type): +(.*)\n")
_QUEUE = re.compile(r" +For device: (.*)\n")
_DEVICE_TABLE = re.compile(r"Device Performance Timing Results for (.*) \(\d+CUs, \d+MHz\):\n")
_ROW = re.compile(r" *(?P<tag>\S.*), +(?P<calls>\d+), +(?P<nanoseconds>\d+), +\S+%,.*\n")


def _sizes(text: str) -> tuple[int, ...]:
    return () if text == "NULL" else tuple(map(int, text.split(" x ")))


@lru_cache(2**12)
def _what_ran(tag: str) -> Launch | Transfer | None:
    """Read the layer's name for a command, such as "add GWS[ 64 ] LWS[ 8 ]" or "clEnqueueReadBuffer( 4 bytes )"."""
    if kernel := _KERNEL.fullmatch(tag):
        items, group = _sizes(kernel["items"]), _sizes(kernel["group"])
        if group:
            items = tuple(ceil_div(count, size) for count, size in zip(items, group, strict=True))
        return Launch(kernel["name"], Shape(items or (1,), group))
    if tag.startswith("clEnqueueCommandBuffer"):
        return Launch(COMMAND_BUFFERS, Shape((1,), ()))
    for pattern, metric in TRANSFERS.items():
        if re.search(pattern, tag):
            nbytes = re.search(r"(\d+) bytes", tag)
            return Transfer(metric, int(nbytes[1]) if nbytes else 0)
    return None


def _lines(path: Path) -> Iterator[str]:
    """Yield the file's lines. A process that crashed has no report."""
    if path.exists():
        with path.open(errors="replace") as lines:
            yield from lines


@dataclass
class _Process:
    """What the files of one process say, apart from the times of its commands."""

    folder: Path
    listed: list[tuple[str, DeviceInfo]] = field(default_factory=list)  # every device, with the driver's name for it
    with_queues: list[str] = field(default_factory=list)  # the names of those that it used
    device_of: dict[str, str] = field(default_factory=dict)  # by a command's tag, if it used several devices
    on_several: set[str] = field(default_factory=set)  # the tags of the kernels that ran on more than one
    calls: Counter[str] = field(default_factory=Counter)
    nanoseconds: Counter[str] = field(default_factory=Counter)  # in each call, on the host

    def read_devices(self) -> None:
        platform: dict[str, str] = {}
        facts = platform
        for line in _lines(self.folder / LOG):
            if line.startswith("Device Timeline"):
                continue
            if re.fullmatch(r"(Platform|Device) \d+:\n", line):
                facts = {}
                if line.startswith("Platform"):
                    platform = facts
            elif fact := _FACT.fullmatch(line):
                facts[fact[1]] = fact[2].strip()
                if fact[1] == "Type":  # the last that we need of a device
                    self.listed.append((facts.get("Name", ""), _device(platform, facts)))
            elif (queue := _QUEUE.fullmatch(line)) and queue[1].strip() not in self.with_queues:
                self.with_queues.append(queue[1].strip())

    def read_report(self) -> None:
        device = None
        for line in _lines(self.folder / REPORT):
            if heading := _DEVICE_TABLE.fullmatch(line):
                device = heading[1].strip()
            elif line.startswith("Host Performance Timing"):
                device = None
            elif (row := _ROW.fullmatch(line)) and device is None:
                call = row["tag"].partition("(")[0]
                self.calls[call] += int(row["calls"])
                self.nanoseconds[call] += int(row["nanoseconds"])
            elif row and device and len(self.with_queues) > 1:
                is_kernel = isinstance(_what_ran(row["tag"]), Launch)
                if self.device_of.setdefault(row["tag"], device) != device and is_kernel:
                    self.on_several.add(row["tag"])

    def devices_named(self, name: str) -> list[DeviceInfo]:
        return [info for listed_name, info in self.listed if listed_name == name]


def _device(platform: Mapping[str, str], facts: Mapping[str, str]) -> DeviceInfo:
    return reported_device(
        "opencl",
        facts.get("Name", ""),
        "cpu" if "CPU" in facts["Type"] else "gpu",
        driver=facts.get("Driver Version", ""),
        platform=" ".join(f"{platform.get('Name', '')}, {platform.get('Driver Version', '')}".split()),
    )


class _Reader:
    """Reads the commands of all the processes of one execution."""

    def __init__(self) -> None:
        self.devices: dict[str, DeviceTally] = {}  # by the driver's name for them
        self.impossible: dict[Path, int] = {}  # how many commands ended before they started

    def activities(self, process: _Process) -> Iterator[Activity]:
        self.impossible[process.folder] = 0
        for line in _lines(process.folder / LOG):
            command = _TIMELINE.fullmatch(line)
            if not command or not (what := _what_ran(command[1])):
                continue
            start, end = int(command[2]), int(command[3])
            if 0 < start <= end:
                name = process.device_of.get(command[1]) or process.with_queues[0]
                yield Activity(start, end, self.devices.get(name) or self._new_device(name, process), what)
            elif isinstance(what, Launch):  # some drivers give no times for a map
                self.impossible[process.folder] += 1

    def _new_device(self, name: str, process: _Process) -> DeviceTally:
        named = process.devices_named(name) or [reported_device("opencl", name, "gpu", driver="", platform="")]
        return self.devices.setdefault(name, DeviceTally(named[0]))


def _warnings(process: _Process) -> Iterator[str]:
    """Yield what the layer's log leaves open: it names a command's device only in its report, and only by name."""
    for name in process.with_queues:
        named = process.devices_named(name)
        if len({info.platform for info in named}) > 1:
            yield f"several drivers have a device named {name}, and the first is assumed; choose one with --driver"
    if process.on_several:
        kernels = listing((tag.split()[0] for tag in sorted(process.on_several)), 3)
        yield f"the launches of {kernels} were on several devices, and are all counted on one"


class OpenClTracer:
    api: Api = "opencl"

    def __init__(self, cliloader: str) -> None:
        """Find the layer, or raise Unavailable."""
        loader = find_cliloader(cliloader)
        if not loader:
            raise Unavailable(HOW_TO_GET_CLILOADER)
        self.loader = loader

    def command(self, command: Sequence[str]) -> list[str]:
        return [self.loader, "--output-to-file", *command]

    def variables(self, folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
        controls = {f"CLI_{control}": "1" for control in CONTROLS}
        return controls | {"CLI_SuppressLogging": "0", "CLI_DumpDir": str(folder / "opencl")}

    def read(self, folder: Path) -> Tally:
        processes = [_Process(path) for path in sorted(folder.glob("opencl.*"))]
        for process in processes:
            process.read_devices()
            process.read_report()
        with_queues = [process for process in processes if process.with_queues]
        reader, tally = _Reader(), Tally()
        tally.take([partial(reader.activities, process) for process in with_queues])
        tally.building = sum(process.nanoseconds[call] for process in processes for call in BUILD_CALLS) / 1e9
        if not all(process.calls for process in with_queues):  # one did not end in the usual way, and wrote no report
            tally.building = None
        # The layer reads a launch's times when the program next waits, so it misses those that are never waited for.
        enqueued = sum(process.calls[call] for process in processes for call in LAUNCH_CALLS)
        timed = sum(device.launches for device in tally.devices)
        tally.untimed = max(enqueued - timed, sum(reader.impossible.values()))
        tally.warnings = list(dict.fromkeys(text for process in with_queues for text in _warnings(process)))
        return tally
