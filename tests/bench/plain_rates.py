"""Our atomics, 64-bit integers and strided reads beside a plain CUDA program that shares no code with ours.

    gpu-harness run atomics int64 strides misaligned --out runs/rates
    python tests/bench/plain_rates.py runs/rates

It needs nvcc, and the NVIDIA card of that run. It only prints, and fails on no number.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("plain") / "rates.cu"


def plain_rates():
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "rates")
        subprocess.run(["nvcc", "-O2", "-arch=native", SOURCE, "-o", program], check=True)
        printed = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
    return csv.reader(printed.splitlines(), delimiter="\t")


def main(folder):
    with max(folder.glob("*.csv")).open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["value"]]
    ours = {(row["backend"], row["benchmark"], row["variant"]): float(row["value"]) for row in rows}
    print(f"{rows[0]['device']:32} {'CUDA':>9} {'OpenCL':>9} {'plain':>9}  CUDA over plain")
    for benchmark, variant, plain in plain_rates():
        cuda, opencl = (ours[api, benchmark, variant] for api in ("cuda", "opencl"))
        print(
            f"{benchmark + ' ' + variant:32} {cuda:9.2f} {opencl:9.2f} {float(plain):9.2f}  {cuda / float(plain):.3f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
