"""A kernel's code as files, for `diff` and for a vendor."""

from harness.analysis.explain.evidence import Evidence
from harness.analysis.explain.listing import MACHINE, PTX
from harness.importers.rows import slug

SUFFIXES = {PTX: "ptx", MACHINE: "sass"}


def listings(side: Evidence, config: str, label: str) -> dict[str, bytes]:
    """By file name: the build log, and the cleaned listings or else the driver's binaries."""
    stem, kernels = (
        f"{slug(side.figure.sized(side.figure.title, side.figures))}.{slug(label)}",
        side.builds.get(config, []),
    )
    files = {
        f"{stem}.{suffix}": found.text.encode()
        for form, suffix in SUFFIXES.items()
        if (found := side.listing(form, config))
    }
    programs = {kernel.code: kernel for kernel in kernels}.values()
    if f"{stem}.{SUFFIXES[MACHINE]}" not in files:
        files |= {f"{stem}.{number}.bin": side.content(kernel, "binary") for number, kernel in enumerate(programs)}
    files[f"{stem}.log"] = b"\n".join(side.content(kernel, "log") for kernel in programs).strip(b"\0\n")
    return {name: content for name, content in files.items() if content}
