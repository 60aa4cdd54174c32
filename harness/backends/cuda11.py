"""CUDA 11's libraries from pip. CuPy looks for such wheels only from version 14 on, which has dropped CUDA 11."""

import ctypes
from contextlib import suppress
from importlib import metadata

# By package. One that another needs comes first.
LIBRARIES = {
    "cuda-nvrtc": ("nvrtc-builtins", "nvrtc"),
    "cufft": ("cufft",),
    "cublas": ("cublasLt", "cublas"),
    "cusparse": ("cusparse",),
}


def load_libraries() -> None:
    """CuPy asks for them by name alone, which finds those that are loaded already."""
    for package, names in LIBRARIES.items():
        with suppress(metadata.PackageNotFoundError):
            files = metadata.files(f"nvidia-{package}-cu11") or []
            for name in names:
                for file in (f for f in files if f.match(f"lib{name}.so.*") or f.match(f"{name}64_*.dll")):
                    ctypes.CDLL(str(file.locate()))
