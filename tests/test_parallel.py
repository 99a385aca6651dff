import os
import threading
import time

import joblib
import pytest
from joblib.parallel import ThreadingBackend

from bayes_contour import parallel


class AllAtOnce(ThreadingBackend):
    supports_return_generator = False


@pytest.mark.parametrize("backend", ["multiprocessing", AllAtOnce()])
def test_backends_that_cannot_stream_results(backend):
    with joblib.parallel_config(backend, n_jobs=2), parallel.starting_workers(abs, None):
        found = parallel.run(lambda x: (2 * x, os.getpid()), [(1,), (2,), (3,)], None, "Doubling")
    assert [value for value, _ in found] == [2, 4, 6]
    assert (found[0][1] != os.getpid()) == (backend == "multiprocessing")


def test_threads_give_results_in_order_and_stop_at_a_fault():
    met = threading.Barrier(2, timeout=30)  # which one thread alone would never pass
    assert parallel.run(lambda x: (met.wait(), x)[1], [(x,) for x in range(6)], 2) == list(range(6))
    begun = []
    with pytest.raises(ZeroDivisionError):
        parallel.run(lambda x: (begun.append(1 / x), time.sleep(0.01)), [(x,) for x in range(1000)], 2)
    assert len(begun) < 900


@pytest.mark.parametrize("failing", [0, 1])
def test_a_task_that_fails_stops_the_others(failing):
    started, stop = threading.Barrier(2, timeout=30), threading.Event()
    stopped = []

    def task(number):
        started.wait()
        if number == failing:
            raise ArithmeticError
        stopped.append(stop.wait(timeout=10))

    with pytest.raises(ArithmeticError):
        list(parallel.in_threads(task, [(0,), (1,)], 2, stop))
    assert stopped == [True]
