"""Work spread over cores, or over whatever backend `joblib.parallel_config` names."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from joblib import Parallel, delayed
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
    tasks = list(tasks)
    with single_threaded_blas():
        if len(tasks) <= 1:
            return [function(*task) for task in tasks]
        calls = (delayed(function)(*task) for task in tasks)
        if not label:
            return Parallel(n_jobs=n_jobs, prefer="threads")(calls)
        with progress.step(label, len(tasks)) as advance:
            results = []
            for result in Parallel(n_jobs=n_jobs, prefer="processes" if lengthy else "threads", return_as="generator")(
                calls
            ):
                results.append(result)
                advance()
            return results
