"""Kill `parse` repeatedly at random times, and compare its output with an uninterrupted run's.

python benchmarks/crash_recovery.py KILLS INPUT [OPTIONS OF parse...]
"""

import filecmp
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import CLI_PATH, measure_command


def main(max_kills: int, *arguments: str) -> None:
    """Kill and resume `parse` with `arguments` `max_kills` times, and check each output."""
    command, rng = [CLI_PATH, "parse", *arguments, "-o"], random.Random(0)
    kill_count = output_count = 0
    with tempfile.TemporaryDirectory() as directory:
        expected, actual = Path(directory, "expected.conllu"), Path(directory, "actual.conllu")
        max_timeout = measure_command(*command, expected)[0] / 3
        # A hidden entry is the checkpoint of an unfinished run.
        while kill_count < max_kills or not output_count or list(Path(directory).glob(".*")):
            with subprocess.Popen([*command, actual], stderr=subprocess.DEVNULL) as process:
                try:
                    process.wait(rng.uniform(0, max_timeout) if kill_count < max_kills else None)
                except subprocess.TimeoutExpired:
                    process.kill()
                    kill_count += 1
            if process.returncode > 0:
                sys.exit(f"after {kill_count} kills, parse exited with status {process.returncode}")
            if actual.exists():
                if not filecmp.cmp(expected, actual, shallow=False):
                    sys.exit(f"after {kill_count} kills, the output differs")
                output_count += 1
                actual.unlink()
    print(f"{kill_count} kills; all {output_count} finished output(s) have the same bytes")


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
