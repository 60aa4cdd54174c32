"""The run file: JSON Lines, appended a record at a time, so that a killed run still opens."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from harness.errors import InputError
from harness.runs.records import FORMAT, End, Header, Line, Measurement, Soak

LARGEST_FILE = 256 * 2**20
ROOM_NEEDED = 16 * 2**20

R = TypeVar("R", bound=Line)
_decode = msgspec.json.Decoder(Line).decode


@dataclass
class Run:
    path: Path
    header: Header
    records: list[Line] = field(default_factory=list)

    def all(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def complete(self) -> bool:
        return bool(self.records) and isinstance(self.records[-1], End)

    def append(self, record: Line) -> None:
        with writing(self.path), self.path.open("ab") as file:
            file.write(msgspec.json.encode(record) + b"\n")
        self.records.append(record)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def save(path: Path, content: bytes) -> None:
    """Write a whole file. If that fails, a file already at `path` stays as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}.tmp"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def spare(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input or a stored run, which may be beyond measuring again."""
    if output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"writing {output} would overwrite an input")
    twin = output.suffix == ".csv" and (output.parent / f"{output.stem}.jsonl").exists()
    if output.suffix == ".jsonl" or twin:
        raise InputError(f"the name {output} belongs to a stored run; choose another")


def prepare_folder(folder: Path) -> None:
    """Fail now, before any measuring, if a run could not be stored here."""
    if folder.is_file() or (folder.suffix in (".jsonl", ".csv") and not folder.exists()):
        raise InputError(f"{folder} names a file, where a folder is needed")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        probe = folder / f".{secrets.token_hex(8)}.tmp"
        probe.touch()
        probe.unlink()
        if shutil.disk_usage(folder).free < ROOM_NEEDED:
            raise InputError(f"cannot write {folder}: the disk has less than 16 MiB free")


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"


def create_run(folder: Path, header: Header) -> Run:
    path = folder / f"{header.id}.jsonl"
    save(path, msgspec.json.encode(header) + b"\n")
    return Run(path, header)


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    try:
        with path.open("rb") as file:
            content = b"" if path.stat().st_size > limit else file.read(limit + 1)
            if max(len(content), path.stat().st_size) > limit:
                raise InputError(f"{path} is larger than the limit of {limit >> 20} MiB")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return content


class _Version(msgspec.Struct):
    format: int


def read_run(path: Path) -> Run:
    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    lines = [(number, line) for number, line in enumerate(content.split(b"\n"), 1) if line.strip()]
    if not lines:
        raise InputError(f"{path} is empty")
    try:
        version = msgspec.json.decode(lines[0][1], type=_Version).format
    except ValueError:
        raise InputError(f"{path} is not a gpu-harness run file (.jsonl)") from None
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this version reads up to {FORMAT}: upgrade gpu-harness")

    records: list[Line] = []
    for number, line in lines:
        try:
            records.append(_decode(line))
        except ValueError as error:
            # A kill or a full disk can cut the last line short. Any other damage is reported.
            if records and number == lines[-1][0] and not content.endswith(b"\n"):
                break
            raise InputError(f"{path} is damaged at line {number}: {error}") from None
    header, *rest = records
    if not isinstance(header, Header) or any(isinstance(record, Header) for record in rest):
        raise InputError(f"{path} is damaged: a run file has one header, on its first line")
    sides = {(card.index, backend) for card in header.cards for backend in (*card.sides, "cpu")}
    for record in rest:
        if isinstance(record, Measurement | Soak) and (record.card, record.backend) not in sides:
            raise InputError(f"{path} is damaged: it has figures of a device that its header does not list")
        if isinstance(record, Measurement) and record.status == "ok" and not record.samples:
            raise InputError(f"{path} is damaged: a figure of {record.benchmark} has no samples")
    return Run(path, header, rest)
