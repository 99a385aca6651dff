"""Work spread over cores, or over whatever backend `joblib.parallel_config` names."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import starmap
from threading import Event
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import MultiprocessingBackend, ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from bayes_contour import progress


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)

    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """A context in which BLAS keeps to one thread: the cores are ours, and sums keep their order."""
    return _pools().limit(limits=1, user_api="blas")


def run[T](
    function: Callable[..., T],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    label: str = "",
    lengthy: bool = False,
) -> list[T]:
    """Call `function(*task)` for each task, in threads by default, since the kernels release the GIL.

    With a `label`, a long run shows its progress. `lengthy` work goes to processes, which take seconds to start
    but do not queue for the GIL.
    """
    results: list[T] = []
    stream(function, list(tasks), lambda _, result: results.append(result), n_jobs, label, lengthy)
    return results


def stream[T](
    function: Callable[..., T],
    tasks: list[tuple[Any, ...]],
    take: Callable[[int, T], None],
    n_jobs: int | None,
    label: str,
    lengthy: bool,
) -> None:
    """As `run`, but give each task's number and result to `take`, in order, and keep none."""
    several = len(tasks) > 1
    prefer = "processes" if lengthy else "threads"
    backend, configured = get_active_backend(prefer=prefer)
    with single_threaded_blas(), progress.step(label, len(tasks)) if label and several else nullcontext() as advance:
        if several and type(backend) is not ThreadingBackend:
            results = _workers(n_jobs, prefer, one_by_one=bool(label))(delayed(function)(*task) for task in tasks)
        else:
            results = in_threads(function, tasks, configured if n_jobs is None else n_jobs)
        for number, result in enumerate(results):
            take(number, result)
            if advance:
                advance()


def in_threads[T](
    function: Callable[..., T], tasks: list[tuple[Any, ...]], n_jobs: int | None, stop: Event | None = None
) -> Iterator[T]:
    """The results in order, from this process whatever the backend.

    joblib's own threads are asked for their results only every 10 ms, which is as long as many of our steps take.
    `stop` is set on Ctrl-C or when any task fails, so that long tasks need not run to their ends.
    """
    count = min(len(tasks), ThreadingBackend().effective_n_jobs(n_jobs)) if len(tasks) > 1 else 1
    if count == 1:
        yield from starmap(function, tasks)
        return
    stop = stop or Event()

    def call(task: tuple[Any, ...]) -> T:
        try:
            return function(*task)
        except BaseException:
            stop.set()  # the error itself is not seen until the earlier tasks return
            raise

    with ThreadPoolExecutor(count) as pool:
        try:
            yield from pool.map(call, tasks)
        finally:
            stop.set()


@contextmanager
def starting_workers(function: Callable[..., Any], n_jobs: int | None) -> Iterator[None]:
    """While the block runs, processes start and import `function`, ready for `lengthy` work."""
    calls = (delayed(callable)(function) for _ in range(effective_n_jobs(n_jobs)))
    started = _workers(n_jobs, "processes", one_by_one=True)(calls)
    try:
        yield
    finally:
        list(started)


def _workers(n_jobs: int | None, prefer: str, one_by_one: bool) -> Parallel:
    """Results come `one_by_one` from the backends that can give them so.

    loky's processes stand in for multiprocessing's, which cannot be sent a closure and are forked among threads.
    """
    backend = get_active_backend(prefer=prefer)[0]
    if isinstance(backend, MultiprocessingBackend):
        return Parallel(n_jobs, backend="loky", return_as="generator" if one_by_one else "list")
    streams = one_by_one and backend.supports_return_generator
    return Parallel(n_jobs, prefer=prefer, return_as="generator" if streams else "list")
