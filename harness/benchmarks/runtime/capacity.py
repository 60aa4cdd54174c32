"""The worker's part of `capacity`: one buffer near the size that the driver allows, used from end to end."""

import os
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.backends.protocol import Buffer, Kernel
from harness.errors import Failure, Unsupported, WrongResult
from harness.machine.host_memory import available_memory
from harness.model.device import DeviceInfo
from harness.model.records import Measurement
from harness.sizes import ceil_div, format_bytes
from harness.worker.device_context import DeviceContext

MIB = 2**20
# The most that the buffer takes of each of these.
SHARE_OF_LIMIT = 0.99
SHARE_OF_HOST = 0.5
SHARE_OF_IDLE_CARD = 0.9
SHARE_OF_BUSY_CARD = 0.5  # the other programs may want more at any time
IDLE = 0.8  # a card is idle if this share of its memory is free

# The most words that the kernel uses. On a CPU each one costs a page, which may be a huge page of 2 MiB.
MOST_PLACES = {"gpu": 2**15, "cpu": 2**9}
COPIED_PLACES = 33  # of those, the ones that the host also reads and writes
# What the first launch, the host and the second launch write at the first place. Each later place gets one more.
KERNEL_MARK, HOST_MARK, LAST_MARK = 0x10000000, 0x20000000, 0x30000000


class Room(NamedTuple):
    """How much one buffer may safely take now."""

    nbytes: float
    where: str
    is_certain: bool  # we know that this much is free, so the driver has no reason to refuse it


def stated_limit(info: DeviceInfo) -> int:
    """Return the bytes of the largest buffer, according to the driver."""
    return int(min(info.max_allocation, info.memory, 2**info.address_bits - 1))


def safe_room(context: DeviceContext) -> Room:
    """Return the room for a buffer. We assume that the driver commits all of it, although we use only some words."""
    info = context.info
    on_host = Room(SHARE_OF_HOST * available_memory(), "on the host", is_certain=info.kind == "cpu")
    free = context.probe.facts().get("free_memory", 0) if context.probe else 0
    # A card without sensors may share the host's memory. One that has more free than it has at all is a partition.
    if not 0 < free <= 1.05 * info.memory:
        return on_host._replace(nbytes=min(on_host.nbytes, SHARE_OF_IDLE_CARD * info.memory))
    share = SHARE_OF_IDLE_CARD if free >= IDLE * info.memory else SHARE_OF_BUSY_CARD
    on_card = Room(share * free, "on the card", is_certain=True)
    if os.name == "nt" and on_host.nbytes < on_card.nbytes:  # Windows backs a card's memory with the host's
        return on_host._replace(is_certain=True)
    return on_card


def _allocate(context: DeviceContext, nbytes: int) -> Buffer:
    """Return a buffer that has been written to, since drivers allocate only at the first use."""
    buffer = context.device.allocate(nbytes)
    context.device.write(buffer, np.zeros(1, np.uint32))
    return buffer


def _largest_buffer(context: DeviceContext, nbytes: int) -> tuple[Buffer, int]:
    """Return a buffer and its size, which is halved for as long as other programs may be the cause of a refusal."""
    while nbytes >= MIB:
        try:
            return _allocate(context, nbytes), nbytes
        except Exception as error:  # drivers have many error codes for a lack of memory
            refusal = str(error)
        room = safe_room(context)  # anew, as another program may have taken memory meanwhile
        if room.is_certain and room.nbytes >= SHARE_OF_LIMIT * nbytes:
            raise Failure(
                f"the driver refused a buffer of {format_bytes(nbytes)}, although it states a limit of "
                f"{format_bytes(stated_limit(context.info))} and there is room {room.where} ({refusal})"
            )
        nbytes = nbytes // 2 // MIB * MIB
    raise Unsupported("the device has too little free memory")


def _require_word(found: int, expected: int, place: int, nbytes: int, reader: str) -> None:
    if found != expected:
        raise WrongResult(
            f"at byte {4 * place:,} of a buffer of {format_bytes(nbytes)}, {reader} read {found:#x} instead of "
            f"{expected:#x}"
        )


def _use(context: DeviceContext, kernel: Kernel, buffer: Buffer, nbytes: int) -> None:
    """Have a kernel and the host write words all over the buffer, and read each other's. Raises WrongResult."""
    device = context.device
    last = nbytes // 4 - 1
    # With a power of two, an address that wraps around at 2 or 4 GiB falls on another of the places.
    stride = 1 << (last // MOST_PLACES[context.info.kind]).bit_length()
    count = ceil_div(last, stride) + 1
    places = np.minimum(np.arange(count, dtype=np.int64) * stride, last).tolist()
    found_on_device = device.allocate(4 * count)

    def exchange(mark: int) -> NDArray[np.uint32]:
        args = [buffer, found_on_device, np.uint64(stride), np.uint64(last), np.uint32(mark)]
        context.bind(kernel, (count,), (1,), args)()
        found = np.zeros(count, np.uint32)
        device.read(found_on_device, found)
        return found

    exchange(KERNEL_MARK)
    expected = KERNEL_MARK + np.arange(count, dtype=np.uint32)
    for index in np.unique(np.linspace(0, count - 1, COPIED_PLACES).round().astype(int)).tolist():
        word = np.zeros(1, np.uint32)
        device.read(buffer, word, 4 * places[index])
        _require_word(int(word[0]), int(expected[index]), places[index], nbytes, "a copy")
        expected[index] = HOST_MARK + index
        device.write(buffer, expected[index : index + 1], 4 * places[index])
    for place, found, wanted in zip(places, exchange(LAST_MARK).tolist(), expected.tolist(), strict=True):
        _require_word(found, wanted, place, nbytes, "a kernel")


def measure(context: DeviceContext, rows: list[Measurement]) -> list[Measurement]:
    """Fill the one row with the size of the buffer that was verified. Its note says why that is below the limit."""
    [row] = rows
    kernel = context.builtin("exchange", "exchange")
    limit = stated_limit(context.info)
    room = safe_room(context)
    wanted = int(min(SHARE_OF_LIMIT * limit, room.nbytes)) // MIB * MIB
    buffer, nbytes = _largest_buffer(context, wanted)
    _use(context, kernel, buffer, nbytes)

    note = ""
    if nbytes < wanted:
        note = f"the driver refused {format_bytes(wanted)}, perhaps because other programs hold memory"
    elif room.nbytes < IDLE * limit:
        note = f"the driver allows {format_bytes(limit)}, but that would leave too little free {room.where}"
    return [replace(row, samples=[nbytes], reason=note)]
