"""What the benchmarks share: the public data, timing and tables."""

import os
import resource
import runpy
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
RELEASE = "028cf23"  # version 0.2, which times are set beside
DATA = Path(os.environ.get("BAYES_CONTOUR_DATA", ROOT.parent / "shared" / "data"))
QUICK = "--quick" in sys.argv  # a tiny simulated input, to check that the script runs


def tool(name: str) -> SimpleNamespace:
    """One of the scorers that come with the public data."""
    return SimpleNamespace(**runpy.run_path(str(DATA.parent / "tools" / f"{name}.py")))


def parts_asked[T: Callable[..., Any]](simulated: Sequence[T], public: Sequence[T]) -> list[T]:
    """Those named on the command line, or else all; with --quick, none that needs the public data or a peer."""
    parts = [*simulated] if QUICK else [*simulated, *public]
    return [part for part in parts if part.__name__ in sys.argv] or parts


@contextmanager
def released() -> Iterator[Path]:
    """A folder that holds the package as it was at the last release."""
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "bayes_contour"], cwd=ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


def python(package: Path, *arguments: object) -> str:
    """Run Python with the package that is in the given folder."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(package), str(ROOT / "benchmarks")])}
    return subprocess.check_output([sys.executable, "-P", *map(str, arguments)], env=environment, text=True)


def timed[T](work: Callable[[], T]) -> tuple[T, float, float]:
    """The result, and the CPU and wall seconds that it took."""
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, time.process_time() - cpu, time.perf_counter() - wall


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def least_cpu(work: Callable[[], Any], repeats: int, warm: bool = True) -> float:
    """The least CPU time of several runs on one thread, after one to load the kernels."""
    with threadpool_limits(1):
        if warm:
            work()
        return min(timed(work)[1] for _ in range(repeats))


def apart[T](function: Callable[..., T], *arguments: Any) -> T:
    """Run in a new process, so that the peak memory is the function's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
