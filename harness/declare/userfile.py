"""Loading a user's declarations: from a file, a folder or an object."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.declare.benchmark import Benchmark
from harness.declare.mistakes import check_fields, require
from harness.errors import InputError
from harness.files import read_bytes, save

_UNPICKLE = """\
"\""A Benchmark that was given to harness.run. `check` and `repro` load it from here."\""

import pickle
import sys
from pathlib import Path

sys.path += [folder for folder in {folders!r} if folder not in sys.path]
benchmark = pickle.loads(Path(__file__).with_suffix(".pickle").read_bytes())
"""

_neighbours: set[str] = set()  # the modules that the last declaration imported from beside it
_added: list[str] = []  # the folders that we put in sys.path, the last declaration's first


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report whatever the user's code raises as one line, with the place in their file."""
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"{path.name}, line {error.lineno}: {error.msg}") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


def _run(path: Path) -> list[object]:
    """The file's top-level values. Its neighbours are imported afresh, as another folder may have their names."""
    for name in _neighbours:
        sys.modules.pop(name, None)
    sys.path[:] = [folder for folder in sys.path if folder not in _added]
    _added[:] = [folder for folder in dict.fromkeys([str(path.parent), *_added]) if folder not in sys.path]
    sys.path += _added  # last, so that a file there cannot stand in for a library
    before = set(sys.modules)
    try:
        return list(runpy.run_path(str(path)).values())
    finally:
        homes = {name: path.parent / name.split(".")[0] for name in sys.modules.keys() - before}
        files = {name: str(getattr(sys.modules[name], "__file__", None) or homes[name]) for name in homes}
        _neighbours.clear()
        _neighbours.update(name for name, home in homes.items() if files[name].startswith(str(home)))


@cache
def _declared(path: Path) -> list[Benchmark]:
    with blaming(path):
        items = (item for value in _run(path) for item in (value if isinstance(value, list | tuple) else [value]))
        found = [
            replace(b, folder=b.folder or path.parent)
            for b in {id(item): item for item in items if isinstance(item, Benchmark)}.values()
        ]
        require(len({b.title for b in found}) == len(found), "two benchmarks have the same name and variant")
        for benchmark in found:
            check_fields(benchmark)
    return found


forget = _declared.cache_clear


def load_file(path: Path) -> list[Benchmark]:
    """Every Benchmark at the top level of the file, alone or in a list. Their files are relative to it."""
    require(path.is_file(), f"{path} does not exist; `gpu-harness new NAME` writes a declaration to start from")
    require(_declared(path), f"{path.name}: it declares no Benchmark")
    return _declared(path)


def declarations(path: Path) -> list[Path]:
    """The file, or a folder's files that declare something. A script there that never says Benchmark is not run."""
    if not path.is_dir():
        return [path.resolve()]
    files = [file.resolve() for file in sorted(path.glob("[!.]*.py")) if b"Benchmark" in read_bytes(file)]
    require(found := [file for file in files if _declared(file)], f"the folder {path} has no .py file with a Benchmark")
    return found


def as_file(benchmark: Benchmark, out: Path) -> Path:
    """A declaration that workers, and later commands, can load in the object's place."""
    import cloudpickle

    benchmark = replace(benchmark, folder=benchmark.folder or Path.cwd())
    with blaming(Path(str(benchmark.name))):
        check_fields(benchmark)
        content = cloudpickle.dumps(replace(benchmark))
    path = out / "declared" / hashlib.sha256(content).hexdigest()[:12] / f"{benchmark.name}.py"
    save(path.with_suffix(".pickle"), content)
    save(path, _UNPICKLE.format(folders=[str(Path(folder).resolve()) for folder in sys.path]).encode())
    return path
