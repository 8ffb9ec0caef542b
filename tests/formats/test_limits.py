"""Input that exceeds a limit is rejected, in a process with capped memory and CPU time."""

import gzip
import re
import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")
ROW = "{}\tx\t_\t_\t_\t_\t0\troot\t_\t_\n"


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def run_failing_command(*arguments):
    command = [sys.executable, "-m", "spacy_ensemble", *map(str, arguments)]
    process = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=set_resource_limits
    )
    assert process.returncode == 1 and process.stderr.count("\n") == 1, process.stderr
    return process.stderr


@pytest.mark.parametrize("name", ["bomb.conllu.gz", "bomb.txt.gz", "bomb.jsonl.gz"])
def test_ten_gigabyte_line_is_rejected(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"a" * 10_000_000) * 1000)
    assert "limit of 10,000,000 characters" in run_failing_command("parse", tmp_path / name)


@pytest.mark.parametrize("command", ["parse", "convert"])
@pytest.mark.parametrize("line", ["# comment\n", "#" * 5000 + "\n", None])
def test_unterminated_sentence_is_rejected(tmp_path, command, line):
    if line:
        data = gzip.compress(line.encode() * (5_000_000 // len(line))) * 1000
    else:
        data = gzip.compress("".join(map(ROW.format, range(1, 1_000_100))).encode(), 1)
    (tmp_path / "long.conllu.gz").write_bytes(data)
    assert "limit of" in run_failing_command(command, tmp_path / "long.conllu.gz")


@pytest.mark.parametrize(("option", "limit"), [("--nbest", "1,000"), ("--jobs", "256")])
def test_count_over_limit_is_rejected(option, limit):
    assert re.search(rf" {limit}(?!,?\d)", run_failing_command("parse", "-", option, 10**9))


@pytest.mark.parametrize("prefix", ["", "1-", "0."])
def test_id_with_thousands_of_digits_is_rejected(run_cli, tmp_path, prefix):
    (tmp_path / "a.conllu").write_text(ROW.format(prefix + "9" * 5000))
    status, _, error = run_cli("convert", tmp_path / "a.conllu")
    assert status == 1 and "a.conllu:1: the ID" in error
