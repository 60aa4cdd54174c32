"""The OpenCL drivers that are registered on this machine, and how to load one by itself."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

SYSTEM = Path("/etc/OpenCL/vendors")
SEPARABLE = os.name != "nt"  # Windows's loader takes no variable that hides a driver
VENDORS_KEY = r"SOFTWARE\Khronos\OpenCL\Vendors"
# Display adapters and software components. Drivers of today register with their device.
DEVICE_KEYS = [
    rf"SYSTEM\CurrentControlSet\Control\Class\{{{kind}}}"
    for kind in ("4d36e968-e325-11ce-bfc1-08002be10318", "5c4c3332-344d-483c-8739-259e934c9cc8")
]


def _in_files() -> Iterator[tuple[str, str]]:
    """Where the loader looks on Linux: the system's folder or the user's, and the one in PyOpenCL's wheel."""
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or SYSTEM)
    folders = [vendors, Path(sys.prefix) / "etc/OpenCL/vendors"]
    if (spec := find_spec("pyopencl")) and spec.origin:
        folders.append(Path(spec.origin).parent / ".libs")
    files = [file for folder in folders for file in sorted(folder.glob("*.icd"))]
    # The variable may instead name the one driver to load, or its file.
    if os.environ.get("OCL_ICD_VENDORS") and not vendors.is_dir():
        if vendors.suffix != ".icd":
            yield str(vendors), "OCL_ICD_VENDORS"
            return
        files = [SYSTEM / vendors if (SYSTEM / vendors).is_file() else vendors]
    for file in files:
        # The loader keeps spaces and a Windows line end as part of the name.
        if os.access(file, os.R_OK) and (name := file.read_bytes().decode(errors="replace").rstrip("\n")).strip():
            yield str(file.parent / name) if (file.parent / name).is_file() else name, str(file)


def _in_registry(winreg: Any) -> Iterator[tuple[str, str]]:
    def listed(path: str, entry: Any) -> Iterator[Any]:
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:  # also the list's end
            yield from (entry(key, index) for index in count())

    for name, disabled, _ in listed(VENDORS_KEY, winreg.EnumValue):
        if disabled == 0:
            yield name, rf"HKLM\{VENDORS_KEY}"
    for path in (rf"{parent}\{child}" for parent in DEVICE_KEYS for child in listed(parent, winreg.EnumKey)):
        for name, value, _ in listed(path, winreg.EnumValue):
            library = value[0] if value and isinstance(value, list) else value
            if name == "OpenCLDriverName" and Path(library).is_file():  # a card that was taken out leaves its key
                yield library, rf"HKLM\{path}"


def libraries() -> dict[str, str]:
    """Each driver's library, and where it is registered."""
    found = dict.fromkeys(filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)), "OCL_ICD_FILENAMES")
    for library, where in _in_registry(import_module("winreg")) if os.name == "nt" else _in_files():
        found.setdefault(library, where)
    return found


def alone(library: str) -> dict[str, str]:
    """An environment in which the loader sees this driver and no other."""
    return {"OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": ""}
