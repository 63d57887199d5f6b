"""Running jobs on Dask, a few at a time, where a finished job may bring on more."""

import logging
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any
from uuid import uuid4

from tableleak.errors import InputError
from tableleak.experiments.faults import failure
from tableleak.experiments.store import Record
from tableleak.kernels.scheduler import connect, load_dask
from tableleak.progress import announce

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Job:
    """`work(items)` runs on a worker and gives an outcome for each key of `items`.

    `finish` takes those outcomes on this machine, and gives the jobs that follow from them.
    """

    work: Callable[[dict[str, Any]], dict[str, Any]]
    items: dict[str, Any]
    finish: Callable[[dict[str, Any]], Iterable["Job"]]

    def fail(self, record: Record) -> Iterable["Job"]:
        return self.finish(dict.fromkeys(self.items, record))


def run_jobs(jobs: Iterator[Job], scheduler: str | None, workers: int | None) -> None:
    """Run every job. With none to run, no cluster is started."""
    first = next(jobs, None)
    if first is None:
        return
    with _connect(scheduler, workers) as client:
        killed = _drain(client, chain([first], jobs), alone=False)
        # Dask blames every job on a worker that dies. Alone, only the one at fault dies again.
        while killed:
            parts = (Job(j.work, {k: v}, j.finish) for j in killed for k, v in j.items.items())
            reason = "It killed its worker every time. It may need more memory."
            guilty = _drain(client, parts, alone=True)
            killed = [n for j in guilty for n in j.fail({"status": "failed", "reason": reason})]


def _drain(client: Any, jobs: Iterator[Job], alone: bool) -> list[Job]:
    """Keep the cluster busy until no job is left, and give those whose workers kept dying."""
    dask = load_dask()
    finished = dask.as_completed(loop=client.loop)
    running: dict[Any, Job] = {}
    following: deque[Job] = deque()
    killed: list[Job] = []
    while True:
        threads = sum(client.nthreads().values())
        if not threads:
            announce("Waiting for a worker")
        room = 1 if alone else max(8, 2 * threads)
        while len(running) < room and (
            job := following.popleft() if following else next(jobs, None)
        ):
            future = client.submit(partial(job.work, job.items), key=f"tableleak-{uuid4().hex}")
            running[future] = job
            finished.add(future)
        if not running:
            return killed
        for future in finished.next_batch():
            job = running.pop(future)
            try:
                outcomes = future.result()
            except dask.KilledWorker:
                killed.append(job)
            except CancelledError:
                raise ConnectionError from None
            except Exception as error:
                following.extend(job.fail(failure(error)))
            else:
                following.extend(job.finish(outcomes))


@contextmanager
def _connect(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    dask = load_dask()
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        # Tables travel with their jobs, so that workers need no shared disk.
        warnings.filterwarnings("ignore", "Sending large graph")
        target = scheduler or stack.enter_context(_local_cluster(workers))
        client = stack.enter_context(connect(target))
        try:
            yield client
        except (ConnectionError, dask.comm.CommClosedError):
            raise InputError(
                "The Dask scheduler is gone. Finished cells are kept: run again to resume."
            ) from None


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[Any]:
    import dask.config
    from dask.system import CPU_COUNT

    before = set(os.environ)
    # Dask's eager trimming of the heap makes every large array fault its pages in again.
    untrimmed = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    try:
        with (
            dask.config.set(untrimmed),
            load_dask().LocalCluster(
                n_workers=workers or CPU_COUNT,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                # Near a limit, a worker would pause for good: it holds nothing that it could spill.
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                env={"NUMBA_NUM_THREADS": "1"},
                # Ctrl-C reaches the workers too. Closing the cluster ends them, with no traceback.
                preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
            ) as cluster,
        ):
            yield cluster
    finally:  # Dask sets its workers' thread limits in our own environment
        for name in set(os.environ) - before:
            del os.environ[name]
