"""Timing functions and child processes."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

BIN_DIRECTORY = Path(sys.executable).parent
CLI_PATH = BIN_DIRECTORY / "spacy-ensemble"

# A child's peak memory starts at its parent's, so a small intermediate process starts the command.
_LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def measure_command(*command: object, **options: object) -> tuple[float, float]:
    """Run `command` with `subprocess` `options`, and return its seconds and peak megabytes."""
    arguments = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    seconds, megabytes = map(float, subprocess.check_output(arguments, **options).split())
    return seconds, megabytes


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock seconds that `function(*arguments)` takes."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start
