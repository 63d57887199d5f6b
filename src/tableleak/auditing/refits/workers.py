"""Running one job for each refit, on threads or on a Dask cluster, with the time that is left."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

import numba

from tableleak.errors import InputError
from tableleak.kernels.blocks import working_client
from tableleak.kernels.scheduler import load_dask
from tableleak.progress import announce

T = TypeVar("T")
_TURN = threading.Lock()


def cores() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


def run_all(
    step: str,
    jobs: Mapping[int, Callable[[], T]],
    threads: int,
    scheduler: str | None,
    most: int | None = None,
) -> Iterator[tuple[int, T]]:
    """Yield each job's number and result as it ends. The first error stops the rest.

    A cluster runs at `most` so many at once, or else as many as it has threads.
    """
    if not jobs:
        return
    start, count = time.monotonic(), len(jobs)
    announce(f"{step}: 0 of {count}", 0)
    ending = _on_threads(jobs, threads) if scheduler is None else _on_cluster(jobs, scheduler, most)
    for done, result in enumerate(ending, 1):
        yield result
        left = (time.monotonic() - start) * (count - done) / done
        announce(f"{step}: {done} of {count}, about {_duration(left)} left", done / count)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"


def _on_threads(jobs: Mapping[int, Callable[[], T]], threads: int) -> Iterator[tuple[int, T]]:
    """Use threads that do not hold up an exit, as those of an executor would."""
    waiting = list(reversed(jobs))
    ended: queue.SimpleQueue[tuple[int, Any, BaseException | None]] = queue.SimpleQueue()

    def work(number: int) -> None:
        try:
            ended.put((number, jobs[number](), None))
        except BaseException as error:
            ended.put((number, None, error))

    def start_next() -> None:
        if waiting:
            threading.Thread(target=work, args=[waiting.pop()], name="refit", daemon=True).start()

    for _ in range(threads):
        start_next()
    for _ in jobs:
        number, result, error = ended.get()
        if error is not None:
            raise error
        yield number, result
        start_next()


def _on_cluster(
    jobs: Mapping[int, Callable[[], T]], scheduler: str, most: int | None
) -> Iterator[tuple[int, T]]:
    dask = load_dask()
    with working_client(scheduler) as client:
        try:
            futures: dict[Any, int] = {}
            waiting, ended = [*jobs][::-1], dask.as_completed(loop=client.loop)
            while waiting or futures:
                while waiting and len(futures) < (most or len(jobs)):
                    future = client.submit(partial(_caught, jobs[waiting[-1]]), pure=False)
                    futures[future] = waiting.pop()
                    ended.add(future)
                future = next(ended)
                if isinstance(result := future.result(), InputError):
                    raise result
                yield futures.pop(future), result
        except dask.KilledWorker:
            raise InputError("A refit killed its Dask worker. It may need more memory.") from None
        except (CancelledError, ConnectionError, dask.comm.CommClosedError):
            raise InputError("The Dask scheduler is gone.") from None


def in_turn(job: Callable[[], T]) -> T:
    """Run a job while no other such job runs in this process, whose random state they share."""
    with _TURN:
        return job()


def _caught(job: Callable[[], T]) -> T | InputError:
    """Return an error of the user's, since a worker would log the job's arguments with it."""
    try:
        return job()
    except InputError as error:
        return error
