"""Where tasks run: on threads, on a Dask cluster, or alone in a process that may crash."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import loky
import psutil
from threadpoolctl import threadpool_limits

from wellscope.core.memory import configure_allocator
from wellscope.errors import InputError, SettingsError, require_extra
from wellscope.pipeline.tasks import Task
from wellscope.plates.fields import Field
from wellscope.results.serialization import SerializedFieldResult

_USABLE_MEMORY_FRACTION = 0.7
_WORKER_BASE_BYTES = 100_000_000
_BYTES_PER_VOXEL = 90
"""For label images and intermediate arrays, as measured on the cells assay."""
_BYTES_PER_VOXEL_AND_CHANNEL = 16
_CONTAINER_MEMORY_LIMIT_FILE = Path("/sys/fs/cgroup/memory.max")
_CONNECTION_TIMEOUT_S = 15
_MIN_CLUSTER_QUEUE_LENGTH = 8
_QUEUED_TASKS_PER_CLUSTER_THREAD = 3


def estimate_worker_count(field: Field, *, loads_whole_stacks: bool) -> int:
    """Return as many workers as this process has cores, and memory for fields like `field`.

    A container's limits count. Unless `loads_whole_stacks`, a worker holds one plane of each channel.
    """
    if not field.channels:
        return 1
    available_bytes = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # psutil reports the host. The file is absent, or "max", without a limit.
        available_bytes = min(available_bytes, int(_CONTAINER_MEMORY_LIMIT_FILE.read_text()))
    voxel_count = field.shape[0] * field.shape[1] * (field.depth if loads_whole_stacks else 1)
    bytes_per_voxel = _BYTES_PER_VOXEL + _BYTES_PER_VOXEL_AND_CHANNEL * len(field.channels)
    worker_bytes = _WORKER_BASE_BYTES + voxel_count * bytes_per_voxel
    return max(1, min(int(loky.cpu_count()), int(_USABLE_MEMORY_FRACTION * available_bytes / worker_bytes)))


def run_in_subprocess(task: Task) -> list[SerializedFieldResult]:
    """Run `task` in a process of its own, so that a crash fails only its fields."""
    with loky.ProcessPoolExecutor(max_workers=1) as executor:
        try:
            return list(executor.submit(task.run).result())
        except loky.BrokenProcessPool:
            return task.report_failure("It crashed the program twice.")


@dataclass(frozen=True)
class TaskExecutor:
    """Runs calibration on local threads, and tasks on those threads or on a cluster."""

    _threads: ThreadPoolExecutor
    _executor: Executor
    _max_pending_count: int

    def map[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item], /) -> list[Result]:
        """Return `function` of each of `items`, computed on the local threads."""
        return list(self._threads.map(function, items))

    def run_tasks(self, tasks: Iterable[Task]) -> Iterator[list[SerializedFieldResult]]:
        """Yield each task's results as it finishes. `tasks` is consumed only as far as there is capacity."""
        remaining_tasks = iter(tasks)
        pending_futures: dict[Future[list[SerializedFieldResult]], Task] = {}
        try:
            while True:
                for task in islice(remaining_tasks, self._max_pending_count - len(pending_futures)):
                    pending_futures[self._executor.submit(task.run)] = task
                if not pending_futures:
                    return
                for future in wait(pending_futures, return_when=FIRST_COMPLETED).done:
                    task = pending_futures.pop(future)
                    # The class belongs to the optional `distributed` package.
                    if type(future.exception()).__name__ == "KilledWorker":
                        yield task.report_failure("Every worker that tried it died.")
                    else:
                        yield future.result()
        finally:
            for future in pending_futures:
                future.cancel()


@contextmanager
def create_executor(worker_count: int, scheduler: Any = None) -> Iterator[TaskExecutor]:
    """Yield an executor with `worker_count` threads. Libraries are limited to one thread each meanwhile.

    `scheduler` is a Dask client or a scheduler's address, on which the tasks then run.
    """
    if worker_count < 1:
        raise SettingsError(f"workers must be 1 or more, not {worker_count}.")
    configure_allocator()
    with ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        stack.enter_context(threadpool_limits(1))
        threads = stack.enter_context(ThreadPoolExecutor(worker_count))
        if scheduler is None:
            # One more task than threads lets writing overlap computing.
            yield TaskExecutor(threads, threads, worker_count + 1)
            return
        client = _connect_client(scheduler, stack)
        queue_length = _QUEUED_TASKS_PER_CLUSTER_THREAD * sum(client.nthreads().values())
        yield TaskExecutor(threads, client.get_executor(pure=False), max(_MIN_CLUSTER_QUEUE_LENGTH, queue_length))


def _connect_client(scheduler: Any, stack: ExitStack) -> Any:
    with require_extra("dask"):
        from distributed import Client
    if isinstance(scheduler, Client):
        return scheduler
    try:
        return stack.enter_context(Client(scheduler, timeout=_CONNECTION_TIMEOUT_S, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Start one with: dask scheduler") from error
