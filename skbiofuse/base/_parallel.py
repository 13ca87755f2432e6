"""Process batches on threads, processes or the active joblib backend."""

import operator
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, suppress
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_MIN_PROCESS_SECONDS = 3  # of remaining work on threads; starting workers takes about as long
_MAX_THREAD_UTILIZATION = 0.9  # of the cores; below it, threads wait for the interpreter lock
_MAX_PICKLE_BYTES_PER_SECOND = 1e8  # of an item's duration, so that sending takes a tenth of it


def make_batch_slices(n_items: int, size: int) -> list[slice]:
    """Split ``range(n_items)`` into slices of at most ``size``.

    Parameters
    ----------
    n_items : int
        The number of items.
    size : int
        The maximum number of items in a slice.

    Returns
    -------
    list of slice
        Consecutive slices that cover all items.
    """
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]


def sample_indices(n_items: int, max_count: int) -> np.ndarray:
    """Select at most ``max_count`` indices, evenly spaced over ``range(n_items)``.

    Parameters
    ----------
    n_items : int
        The number of items.
    max_count : int
        The maximum number of indices.

    Returns
    -------
    ndarray of int
        Increasing indices, which start with the first item and end with the last.
    """
    return np.linspace(0, n_items - 1, min(n_items, max_count)).round().astype(np.intp)


def progress[T](items: Iterable[T], label: str | None, total: int | None = None) -> Iterable[T]:
    """Show a progress bar on a terminal, once the work has taken a second.

    Parameters
    ----------
    items : iterable
        The units of work.
    label : str or None
        The text before the bar. With None there is no bar.
    total : int, optional
        The number of items, if ``items`` has no length.

    Returns
    -------
    iterable
        The same items.
    """
    if label is None or total == 1:
        return items
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None)


def parallel_map[T](
    function: Callable[[Any], T],
    items: Sequence[Any],
    n_jobs: int | None = None,
    label: str | None = None,
    local: bool = False,
    allow_processes: bool = False,
) -> Iterator[T]:
    """Yield ``function(item)`` for each item, in order.

    Threads run the jobs unless ``joblib.parallel_config`` names another backend, such as Dask.
    BLAS is limited to one thread meanwhile, so that the jobs do not compete for cores.

    Parameters
    ----------
    function : callable
        Processes one item.
    items : sequence
        The items.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    label : str, optional
        The text of a progress bar.
    local : bool, default=False
        Whether to use threads under any backend, for work whose data would take longer to send than
        to process.
    allow_processes : bool, default=False
        Whether long work may move to processes, if threads leave cores idle and no backend is
        named. ``function`` must have no side effects, as it may be called twice on an item.

    Yields
    ------
    object
        The result for each item.
    """
    # Imported here, so that `skbiofuse metrics` can use this module without importing them.
    from joblib import effective_n_jobs

    results: Iterable[T]
    if len(items) < 2 or effective_n_jobs(n_jobs) == 1:
        results = map(function, items)
    elif allow_processes and _is_backend_unset():
        results = _map_adaptively(function, items, n_jobs)
    else:
        require = "sharedmem" if local else None
        results = _map_jobs(function, items, n_jobs, prefer="threads", require=require)
    yield from progress(results, label, len(items))


def _map_jobs[T](
    function: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None, **hints: Any
) -> Iterator[T]:
    from joblib import effective_n_jobs, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend
    from sklearn.utils.parallel import Parallel, delayed

    supports_generator = get_active_backend(**hints)[0].supports_return_generator
    if not supports_generator:  # the multiprocessing backend, which cannot pickle closures either
        function = partial(operator.call, wrap_non_picklable_objects(function))
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        parallel = Parallel(
            n_jobs=n_jobs,
            # A batch pickles the function once.
            batch_size=min(1 + len(items) // (16 * effective_n_jobs(n_jobs)), 8),
            return_as="generator" if supports_generator else "list",
            **hints,
            # Processes receive arrays through pipes: memory mapping would write templates to disk.
            **({"max_nbytes": None} if hints["prefer"] == "processes" else {}),
        )
        yield from parallel(delayed(function)(item) for item in items)


def _map_adaptively[T](
    function: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None
) -> Iterator[T]:
    """Time the first items on threads, and move the rest to processes if that should be faster."""
    import multiprocessing

    from joblib import cpu_count, effective_n_jobs

    worker_count = effective_n_jobs(n_jobs)
    done_count = len(items) if len(items) < 8 * worker_count else worker_count
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    results = list(_map_jobs(function, items[:done_count], n_jobs, prefer="threads"))
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    yield from results
    if (
        seconds * (len(items) / done_count - 1) > _MIN_PROCESS_SECONDS
        and cpu_seconds < _MAX_THREAD_UTILIZATION * seconds * min(worker_count, cpu_count())
        and not multiprocessing.current_process().daemon  # which may have no children
        and _can_pickle(function, max_bytes=_MAX_PICKLE_BYTES_PER_SECOND * seconds)
    ):
        # Workers are reused, and keep the working directory that they started with.
        task = partial(_call_in_directory, os.getcwd(), function)
        # Whatever fails in a worker is repeated on threads, which raise any error of its own.
        with suppress(Exception):
            for result in _map_jobs(task, items[done_count:], n_jobs, prefer="processes"):
                done_count += 1
                yield result
    yield from _map_jobs(function, items[done_count:], n_jobs, prefer="threads")


def _is_backend_unset() -> bool:
    """Return whether joblib follows ``prefer``, as no ``parallel_config`` or outer job has one."""
    from joblib.parallel import get_active_backend

    threads, processes = (get_active_backend(prefer)[0] for prefer in ("threads", "processes"))
    return type(threads) is not type(processes) and not threads.nesting_level


def _can_pickle(function: Callable[..., Any], max_bytes: float) -> bool:
    """Return whether the function, with the arrays that it holds, pickles to ``max_bytes``."""
    buffers: list[pickle.PickleBuffer] = []  # out of band, so that a large gallery is not copied
    try:
        byte_count = len(pickle.dumps(function, protocol=5, buffer_callback=buffers.append))
    except pickle.PicklingError, TypeError, AttributeError:
        return False
    return byte_count + sum(buffer.raw().nbytes for buffer in buffers) <= max_bytes


def _call_in_directory[T](directory: str, function: Callable[[Any], T], item: Any) -> T:
    with chdir(directory):
        return function(item)


def run_on_cluster[T](work: Callable[[], T], n_jobs: int | None = None) -> T:
    """Run ``work`` on one worker of a cluster, or in this process if no cluster is in use.

    That worker distributes any `parallel_map` within ``work`` to the other workers. Their results
    are collected on it, and the calling process receives only what ``work`` returns.

    Parameters
    ----------
    work : callable
        Takes no arguments.
    n_jobs : int, optional
        Workers of the active joblib backend.

    Returns
    -------
    object
        The result of ``work``.
    """
    from joblib import effective_n_jobs
    from joblib.parallel import get_active_backend
    from sklearn.utils.parallel import Parallel, delayed

    backend = get_active_backend()[0]
    # Only a cluster lets its workers submit jobs; joblib's own processes nest threads.
    supports_nesting = type(backend.get_nested_backend()[0]) is type(backend)
    if (
        not supports_nesting
        or getattr(backend, "uses_threads", False)
        or effective_n_jobs(n_jobs) == 1
    ):
        return work()
    return Parallel(n_jobs=n_jobs)([delayed(work)()])[0]


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
