import csv
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


class Command:
    """The real command, run in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]), "COLUMNS": "80"}

    def start(self, *args, **env):
        return subprocess.Popen(
            [sys.executable, "-m", "harness", *map(str, args)],
            cwd=self.folder,
            env=os.environ | self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __call__(self, *args, code=0, **env):
        """The output, with its line breaks taken out. `code` may be a tuple of the exit codes allowed."""
        process = self.start(*args, **env)
        self.output, _ = process.communicate()
        assert "Traceback" not in self.output
        assert process.returncode in (code if isinstance(code, tuple) else (code,)), self.output
        return " ".join(self.output.split())

    def refuses(self, *args, **env):
        """The one line of a refusal."""
        line = self(*args, code=2, **env)
        assert line.startswith("error: ") and self.output.count("\n") == 1
        return line

    def newest(self, folder="results"):
        return max((self.folder / folder).glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)

    def rows(self, folder="results"):
        with self.newest(folder).with_suffix(".csv").open(newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    """Builds fake_driver.c with the given flags, and gives the library's path."""

    @cache
    def build(*flags):
        if sys.platform != "linux" or not shutil.which("cc") or not Path("/usr/include/CL/cl_icd.h").exists():
            pytest.skip("needs Linux, a C compiler and the OpenCL headers")
        library = tmp_path_factory.mktemp("driver") / "libfake.so"
        subprocess.run(["cc", "-shared", "-fPIC", *flags, ROOT / "tests/fake_driver.c", "-o", library], check=True)
        return str(library)

    return build
