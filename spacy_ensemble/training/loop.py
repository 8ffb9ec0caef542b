"""Running training jobs concurrently, each in its own thread.

Nearly all of a step runs without the GIL, so the threads use all cores. They share no mutable
state, so the result does not depend on thread scheduling.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .checkpoint import open_record
from .job import TrainingJob

logger = logging.getLogger(__name__)

_MAX_LOG_LINES = 20
_BAR_FORMAT = "{percentage:3.0f}% [{elapsed}<{remaining}] best on dev: {desc}"


def _poll_jobs(jobs: Sequence[TrainingJob], futures: set[Future[None]]) -> Iterator[float]:
    while futures:
        finished, futures = wait(futures, timeout=1)
        for future in finished:
            future.result()
        yield min(job.step / job.step_count for job in jobs)


@contextmanager
def start_jobs(jobs: Sequence[TrainingJob]) -> Iterator[Iterator[float]]:
    """Run `jobs` in the background, from their checkpoints if any. Leaving the block stops them.

    Yields:
        An iterator over the completed fraction of the slowest job, once a second until all jobs
        have finished. It raises the exception of any job that fails.
    """
    stop = Event()
    job_records = [(job, open_record("job", job.get_inputs)) for job in jobs]
    for job, record in job_records:
        if record and (state := record.read_state()):
            job.restore_state(state)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(jobs)) as pool:
        try:
            futures = {pool.submit(job.run_steps, stop, record) for job, record in job_records}
            yield _poll_jobs(jobs, futures)
        finally:
            stop.set()


def run_jobs(jobs: Sequence[TrainingJob]) -> None:
    """Run `jobs` to completion. An exception in one job stops them all.

    Progress and the best dev scores go to a progress bar if standard error is a terminal, and
    otherwise to the log, once for every 5% of the steps.
    """
    if not jobs:
        return
    start_time, logged_stage = time.monotonic(), 0
    with (
        tqdm(total=1, desc="-", bar_format=_BAR_FORMAT, disable=None) as bar,
        start_jobs(jobs) as fractions,
    ):
        for fraction in fractions:
            scores = [
                f"{job.name} {100 * job.best_accuracy:.1f}"
                for job in jobs
                if job.best_accuracy is not None
            ]
            bar.n, bar.desc = fraction, ", ".join(scores) or "-"
            bar.refresh()
            if bar.disable and (stage := int(_MAX_LOG_LINES * fraction)) > logged_stage:
                logged_stage, elapsed = stage, time.monotonic() - start_time
                logger.info(
                    tqdm.format_meter(fraction, 1, elapsed, prefix=bar.desc, bar_format=_BAR_FORMAT)
                )
