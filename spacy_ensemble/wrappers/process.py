"""Running a program without a shell, with a timeout, and killing its descendants."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import InputError

_LOG_TAIL_BYTES = 600
_WINDOWS_TOKEN = re.compile(r"""(?P<backslashes>\\*)"|(?<![^\s=])'(?P<literal>[^']*)'|.""", re.S)


def _is_windows() -> bool:
    return sys.platform == "win32"


def _split_windows_command(command: str) -> list[str]:
    """Split as the C runtime does: backslashes are literal, except before a double quote.

    Single quotes also group, at the start of an argument or after `=`.
    """
    arguments: list[list[str]] = [[]]
    is_quoted, index = False, 0
    while match := _WINDOWS_TOKEN.match(command, index):
        text, index = match[0], match.end()
        if match["backslashes"] is not None:
            pair_count, is_escaped = divmod(len(match["backslashes"]), 2)
            text = "\\" * pair_count + '"' * is_escaped
            is_quoted ^= not is_escaped
        elif is_quoted:
            text, index = text[0], match.start() + 1
        elif match["literal"] is not None:
            text = match["literal"]
        elif text.isspace():
            arguments.append([])
            continue
        arguments[-1].append(text)
    if is_quoted:
        raise ValueError("No closing quotation")
    return ["".join(parts) for parts in arguments if parts]


def split_command(command: str) -> list[str]:
    """Split `command` into arguments by the platform's quoting rules."""
    try:
        return _split_windows_command(command) if _is_windows() else shlex.split(command)
    except ValueError as error:
        raise InputError(f"Cannot split the command {command!r}: {error}") from None


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill `process` and its descendants. Windows finds them only while `process` is running."""
    if not _is_windows():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        # By absolute path, as Windows would search the current directory first.
        taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    process.kill()
    process.wait()


def read_log_tail(log: Path) -> str:
    """Return the end of the file `log` as one line of printable characters."""
    with open(log, "rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        text = file.read().decode(errors="replace")
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    return "".join(filter(str.isprintable, " | ".join(lines)))


def run_program(
    arguments: Sequence[str],
    *,
    stdin: Path,
    stdout: Path,
    log: Path,
    timeout: float,
    cwd: Path | None,
) -> None:
    """Run the command line `arguments` in the directory `cwd`, and wait for it to exit.

    Args:
        stdin: The file that the program reads.
        stdout: The file to which its standard output is appended.
        log: The file to which its standard error is appended. It may equal `stdout`.
        timeout: The time limit in seconds.

    Raises:
        InputError: If the program cannot start, exceeds `timeout` or exits with a nonzero status.
    """
    with open(stdin, "rb") as source, open(stdout, "ab") as sink, open(log, "ab") as log_file:
        try:
            process = subprocess.Popen(
                arguments,
                stdin=source,
                stdout=sink,
                stderr=log_file,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"cannot run {arguments[0]!r}: {error.strerror}") from None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise InputError(
                f"the command {arguments[0]!r} exceeded the timeout of {timeout:g} seconds"
            ) from None
        finally:
            _kill_process_tree(process)
    if status:
        raise InputError(f"the command {arguments[0]!r} exited with status {status}")
