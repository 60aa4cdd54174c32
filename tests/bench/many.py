"""Times `compare` on 200 default runs, and `report` on 20 cards. Both are made from the example run.

python tests/bench/many.py FOLDER
"""

import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def copies(folder, count):
    """Of 20 cards in turn."""
    header, rest = (ROOT / "results/example-h200.jsonl").read_text().split("\n", 1)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        own = json.loads(header.replace("NVIDIA H200", f"Card {number % 20}"))
        own["id"] += f"-{number}"
        (folder / f"{number}.jsonl").write_text(f"{json.dumps(own)}\n{rest}")
    return folder


def timed(*args):
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "harness", *map(str, args)], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return f"{time.monotonic() - started:.1f} s"


def main(folder):
    runs, cards = copies(folder / "runs", 200), copies(folder / "cards", 20)
    print("compare, 200 runs:", *(timed("compare", runs) for _ in range(3)))
    print("report, 20 cards:", *(timed("report", cards, "--out", folder / "page.html") for _ in range(3)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
