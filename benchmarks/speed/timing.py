"""Timing of functions and processes. The baselines' Python imports this module, so it must not import wellscope."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
CLI_COMMAND = [sys.executable, "-m", "wellscope"]
_SINGLE_THREAD_VARIABLES = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "NUMBA")}
_MEMORY_POLL_INTERVAL_S = 0.01


class ProcessUsage(NamedTuple):
    """The wall time of a process, and its peak resident memory without its children."""

    seconds: float
    peak_megabytes: float


def time_call(function):
    """Return the wall time of one call of `function`, in seconds."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_wall_time(function, repeat_count=5, warm_up=True):
    """Return the median seconds of `repeat_count` calls, after one untimed call if `warm_up` is true."""
    if warm_up:
        function()
    return median(time_call(function) for _ in range(repeat_count))


def time_interleaved(*functions, repeat_count=9):
    """Return the median seconds of each function, after one untimed call. Calls alternate, so load affects all."""
    for function in functions:
        function()
    rounds = [[time_call(function) for function in functions] for _ in range(repeat_count)]
    return [median(durations) for durations in zip(*rounds, strict=True)]


def measure_process(*arguments, environment=None):
    """Run a command and return its `ProcessUsage`. Raises `CalledProcessError` if it fails."""
    import psutil

    command = [str(argument) for argument in arguments]
    peak_bytes = 0
    start_time = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    while process.poll() is None:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(_MEMORY_POLL_INTERVAL_S)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ProcessUsage(time.perf_counter() - start_time, peak_bytes / 1e6)


def measure_cli(*arguments, environment=None):
    """Run `wellscope` with `arguments` and return its `ProcessUsage`."""
    return measure_process(*CLI_COMMAND, *arguments, environment=environment)


def time_baseline(python, name, *arguments):
    """Return the result of `baselines.BASELINES[name](*arguments)`, run by `python` on one thread."""
    command = [python, "-m", "benchmarks.speed.baselines", name, *map(str, arguments)]
    environment = os.environ | _SINGLE_THREAD_VARIABLES
    output = subprocess.check_output(command, env=environment, cwd=PROJECT_DIRECTORY)
    return json.loads(output.splitlines()[-1])
