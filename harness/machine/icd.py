"""The OpenCL drivers that are registered on this machine, and how to load one by itself."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path


def icd_files() -> list[Path]:
    """Where the loader looks on Linux: the system's folder or the user's, and the one in PyOpenCL's wheel."""
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors")
    folders = [vendors, Path(sys.prefix) / "etc/OpenCL/vendors"]
    if (spec := find_spec("pyopencl")) and spec.origin:
        folders.append(Path(spec.origin).parent / ".libs")
    return [vendors] * vendors.is_file() + [file for folder in folders for file in sorted(folder.glob("*.icd"))]


def libraries() -> dict[str, str]:
    """Each driver's library, and where it is registered."""
    found = dict.fromkeys(filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)), "OCL_ICD_FILENAMES")
    for file in icd_files():
        if os.access(file, os.R_OK):
            name = file.read_text(errors="replace").strip()
            found.setdefault(str(file.parent / name) if (file.parent / name).is_file() else name, str(file))
    return found


def alone(library: str) -> dict[str, str]:
    """An environment in which the loader sees this driver and no other."""
    return {"OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": ""}
