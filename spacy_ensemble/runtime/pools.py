"""Worker pools that run tasks in this process, in child processes, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import Thread
from typing import Any

from ..errors import InputError, import_extra
from ..limits import GC_THRESHOLD

MAX_JOBS = 256
_MAX_WINDOWS_JOBS = 61  # `ProcessPoolExecutor` raises ValueError above this on Windows.
_MAX_CONSECUTIVE_RESTARTS = 3


class WorkerPool:
    """A pool that runs tasks synchronously in this process. Subclasses run them elsewhere."""

    worker_lost_errors: tuple[type[BaseException], ...] = ()
    """The errors that a task raises if its worker has died."""

    @property
    def prefetch_count(self) -> int:
        """The number of further tasks that may be pending while a result is awaited."""
        return 0

    def submit_task(self, task: Callable[[], Any]) -> Any:
        """Start `task`, and return a future for its result."""
        future: Future[Any] = Future()
        future.set_result(task())
        return future

    def reset_workers(self) -> None:
        """Replace the workers after one has died."""

    def close(self) -> None:
        """Stop the pool without waiting for pending tasks."""

    def map_ordered[Key, Result](
        self, tasks: Iterable[tuple[Key, Callable[[], Result]]]
    ) -> Iterator[tuple[Key, Result]]:
        """Yield (key, result) for each (key, task) of `tasks`, in order, with bounded prefetching.

        Pending tasks are resubmitted if a worker dies. An input error from iterating over `tasks`
        is raised after the results that precede it.
        """
        pending: deque[tuple[Key, Callable[[], Result], Any]] = deque()
        remaining, input_error, restart_count = iter(tasks), None, 0
        while True:
            try:
                while len(pending) <= self.prefetch_count and (entry := next(remaining, None)):
                    pending.append((*entry, self.submit_task(entry[1])))
            except (InputError, OSError) as error:
                input_error, remaining = error, iter(())
            if not pending:
                break
            try:
                result = pending[0][2].result()
            except self.worker_lost_errors as error:
                if (restart_count := restart_count + 1) > _MAX_CONSECUTIVE_RESTARTS:
                    raise InputError(
                        f"the worker pool failed after {_MAX_CONSECUTIVE_RESTARTS} consecutive "
                        f"restarts ({type(error).__name__}); check available memory or lower --jobs"
                    ) from None
                self.reset_workers()
                pending = deque((key, task, self.submit_task(task)) for key, task, _ in pending)
            else:
                restart_count = 0
                yield pending.popleft()[0], result
        if input_error:
            raise input_error


def _initialize_worker() -> None:
    """Leave SIGINT to the parent process, and exit when the parent does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    gc.set_threshold(GC_THRESHOLD)
    parent = multiprocessing.parent_process()

    def wait_for_parent_exit() -> None:
        assert parent is not None
        parent.join()
        os._exit(1)

    Thread(target=wait_for_parent_exit, daemon=True).start()


class ProcessPool(WorkerPool):
    """A pool of `jobs` spawned child processes."""

    worker_lost_errors = (BrokenProcessPool,)

    def __init__(self, jobs: int) -> None:
        self.jobs = min(jobs, _MAX_WINDOWS_JOBS) if sys.platform == "win32" else jobs
        self.reset_workers()

    @property
    def prefetch_count(self) -> int:
        return 2 * self.jobs

    def reset_workers(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.executor = ProcessPoolExecutor(self.jobs, context, _initialize_worker)

    def submit_task(self, task: Callable[[], Any]) -> Any:
        try:
            return self.executor.submit(task)
        except BrokenProcessPool as error:
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.terminate()
        self.executor.shutdown(cancel_futures=True)


class DaskPool(WorkerPool):
    """The Dask cluster at `address`, whose scheduler itself reassigns a lost worker's tasks."""

    def __init__(self, address: str) -> None:
        self._distributed = import_extra("distributed", "dask")
        self.worker_lost_errors = (self._distributed.KilledWorker,)
        self.client = self._distributed.Client(address, set_as_default=False)

    @property
    def prefetch_count(self) -> int:
        return 2 * max(1, len(self.client.nthreads()))

    def submit_task(self, task: Callable[[], Any]) -> Any:
        # Arguments that are bound in `task` are opaque to Dask, which would search them for keys.
        return self.client.submit(task, pure=False)

    def map_ordered(self, tasks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        try:
            yield from super().map_ordered(tasks)
        except CancelledError, self._distributed.client.FutureCancelledError:
            raise InputError("the connection to the scheduler was lost") from None

    def close(self) -> None:
        self.client.close()
