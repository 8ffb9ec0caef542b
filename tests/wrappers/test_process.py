"""Windows behavior, with the platform check and the subprocess module mocked."""

import os
import subprocess
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.wrappers import process
from spacy_ensemble.wrappers.command import CommandParser


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(process, "_is_windows", lambda: True)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\tools\p.exe  -i {input}", [r"C:\tools\p.exe", "-i", "{input}"]),
        (r'"C:\Program Files\p.exe" --m="a b" ""', [r"C:\Program Files\p.exe", "--m=a b", ""]),
        (r"\\server\share\p.exe C:\models\ #1", [r"\\server\share\p.exe", "C:\\models\\", "#1"]),
        (r"C:\O'Brien\p.exe C:\O'Brien\m", [r"C:\O'Brien\p.exe", r"C:\O'Brien\m"]),
        (r"'C:\my tools\p.exe' --m='a b'", [r"C:\my tools\p.exe", "--m=a b"]),
        ("""p "a 'b' c" """, ["p", "a 'b' c"]),
    ],
)
def test_windows_command_keeps_backslashes(windows, command, expected):
    assert CommandParser(command).command == expected


@given(st.lists(st.text('a \\"=')))
def test_windows_split_inverts_list2cmdline(arguments):
    assert process._split_windows_command(subprocess.list2cmdline(arguments)) == arguments


@pytest.mark.parametrize("is_windows", [True, False])
def test_unclosed_quote_raises_input_error(monkeypatch, is_windows):
    monkeypatch.setattr(process, "_is_windows", lambda: is_windows)
    with pytest.raises(InputError, match=r"Cannot split .*No closing quotation"):
        CommandParser('parser "model')


def test_windows_timeout_kills_descendants_before_parent(windows, monkeypatch, tmp_path):
    mock = MagicMock()
    child = mock.Popen.return_value
    child.poll.return_value, child.pid = None, "child-pid"
    child.wait.side_effect = [subprocess.TimeoutExpired("parser", 1), 1]
    monkeypatch.setattr(subprocess, "Popen", mock.Popen)
    monkeypatch.setattr(subprocess, "run", mock.run)
    monkeypatch.delattr(os, "killpg", raising=False)
    monkeypatch.setenv("SYSTEMROOT", "Windows")
    log = tmp_path / "log"
    with pytest.raises(InputError, match="timeout"):
        process.run_program(
            ["parser"], stdin=Path(os.devnull), stdout=log, log=log, timeout=1, cwd=None
        )
    taskkill = os.path.join("Windows", "System32", "taskkill.exe")
    assert mock.run.call_args.args == ([taskkill, "/F", "/T", "/PID", "child-pid"],)
    names = [call[0] for call in mock.mock_calls]
    assert names.index("run") < names.index("Popen().kill")
