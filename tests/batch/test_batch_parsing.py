"""Parsing many files on several workers, and resuming interrupted runs."""

import errno
import gzip
import json
import lzma
import os
import shutil
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import DocBin

from spacy_ensemble.batch import worker
from spacy_ensemble.batch.checkpoint import CheckpointStore
from spacy_ensemble.errors import InputError
from spacy_ensemble.pipes import base
from spacy_ensemble.runtime import pools

from ..commands import run_command, run_failing_command
from ..helpers import run_module
from ..processes import has_exited, wait_until
from ..synthetic_treebank import generate_conllu, parse_conll_text

TEXT = "Anna vede il gatto al mare. Luca apre la porta!\n\n"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(base, "BATCH_TOKENS", 100)


@pytest.fixture
def run_parse(run_cli, model_directory):
    return partial(run_command, run_cli, "parse", "--model", model_directory)


@pytest.fixture(scope="module")
def stdin_job(model_directory):
    """A command that parses standard input, an input of many chunks, and the expected output.

    The command cannot finish before the test closes standard input. The input has no comments, so
    its sentences must be numbered across chunks.
    """
    lines = generate_conllu(1000).splitlines(True)
    corpus = "".join(line for line in lines if line[0] != "#") * 40
    arguments = "spacy_ensemble", "parse", "-", "--format", "conllu", "--model", model_directory
    return [sys.executable, "-m", *arguments], corpus, run_module(*arguments, input=corpus)


def start_job(command, corpus):
    """Start `command`, and write `corpus` to its standard input without closing it."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stdin.write(corpus)
    process.stdin.flush()
    return process


def wait_for_first_chunk(output):
    journal = output.with_name(f".{output.name}.parsing") / "journal"
    wait_until(lambda: journal.exists() and journal.read_text().count("\n") > 1)


def test_directory_with_compressed_files_gives_one_file_or_a_directory(
    run_cli, run_parse, tmp_path, small_chunks
):
    source, output_directory = tmp_path / "in", tmp_path / "out"
    (source / "sub").mkdir(parents=True)
    (source / "a.txt").write_text(TEXT * 30)
    (source / "sub" / "b.txt.xz").write_bytes(lzma.compress(TEXT.encode()))
    (source / "sub" / "empty.txt").touch()
    (source / ".hidden.txt").write_text(TEXT)
    for _ in range(2):  # The second run must not read the first one's output.
        run_parse(source, "-o", source / "all.conllu.gz")
    sentences = parse_conll_text(gzip.decompress((source / "all.conllu.gz").read_bytes()).decode())
    assert [x.metadata["sent_id"] for x in sentences] == [str(i) for i in range(1, 63)]
    assert "choose with --format" in run_failing_command(run_cli, "parse", source)

    run_parse(source, "--format", "text", "-o", f"{output_directory}/")
    names = sorted(str(x.relative_to(output_directory)) for x in output_directory.rglob("*.*"))
    assert names == ["a.conllu", "sub/b.conllu.xz", "sub/empty.conllu"]
    text = lzma.decompress((output_directory / names[1]).read_bytes()).decode()
    assert len(parse_conll_text(text)) == 2
    error = run_failing_command(run_cli, "parse", output_directory, "-o", output_directory)
    assert "would overwrite" in error

    run_parse(source / "a.txt", "-o", tmp_path / "a.spacy")
    docs = DocBin().from_disk(tmp_path / "a.spacy").get_docs(spacy.blank("xx").vocab)
    assert "".join(doc.text for doc in docs) == TEXT * 30


def test_truncated_gzip_error_names_the_file(run_cli, tmp_path):
    (tmp_path / "x.conllu.gz").write_bytes(gzip.compress(generate_conllu(50).encode())[:-30])
    error = run_failing_command(run_cli, "convert", tmp_path / "x.conllu.gz")
    assert "x.conllu.gz:" in error and "cannot read the file" in error


@pytest.mark.parametrize("output_format", ["conllu", "jsonl"])
def test_memory_zone_preserves_parse_output(
    run_parse, tmp_path, small_chunks, monkeypatch, output_format
):
    lines = (json.dumps({"text": f"Anna vede il gatto{i} al mare{i}."}) + "\n" for i in range(100))
    (tmp_path / "in.jsonl").write_text("".join(lines))
    expected = run_parse(tmp_path / "in.jsonl", "--to", output_format)
    assert "gatto0" in expected and "gatto99" in expected
    monkeypatch.setattr(worker, "_MAX_NEW_STRINGS", -1)
    with patch.object(
        Language, "memory_zone", autospec=True, side_effect=Language.memory_zone
    ) as memory_zone:
        assert run_parse(tmp_path / "in.jsonl", "--to", output_format) == expected
    assert memory_zone.call_count > 1


@pytest.mark.parametrize("change", ["nothing", "input", "model", "settings", "checkpoint"])
def test_resume_after_full_disk_detects_changes(
    run_cli, model_directory, tmp_path, small_chunks, monkeypatch, change
):
    source, output, model_copy = tmp_path / "in.conllu", tmp_path / "out.conllu", tmp_path / "model"
    source.write_text(generate_conllu(100))
    output.write_text("old")
    shutil.copytree(model_directory, model_copy)
    arguments, add_chunk = ["parse", source, "--model", model_copy], CheckpointStore.add_chunk

    def raise_on_fourth_chunk(store, output_index, digest, sentence_count, data):
        if store.chunk_count == 3:
            with open(store.directory / "0", "ab") as file:
                file.write(data[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        add_chunk(store, output_index, digest, sentence_count, data)

    with monkeypatch.context() as context:
        context.setattr(CheckpointStore, "add_chunk", raise_on_fourth_chunk)
        status, _, error = run_cli(*arguments, "-o", output)
    assert status == 1 and "No space" in error and output.read_text() == "old"
    if change == "input":
        source.write_text(source.read_text().replace("gatto", "topos", 1))
    elif change == "model":
        (model_copy / "config.cfg").write_text(
            (model_copy / "config.cfg").read_text().replace("reparse", "vote")
        )
    elif change == "settings":
        arguments.append("--confidence")
    elif change == "checkpoint":
        data_path = tmp_path / ".out.conllu.parsing" / "0"
        data_path.write_bytes(data_path.read_bytes().replace(b"nsubj", b"\0\0\0\0\0", 1))
    status, _, messages = run_cli(*arguments, "-o", output)
    assert status == 0, messages
    assert ("after 3 chunk(s)" in messages) == (change == "nothing")
    assert ("changed" in messages) == (change in ("input", "model", "settings"))
    assert output.read_text() == run_command(run_cli, *arguments)
    assert not list(tmp_path.glob(".*"))


def test_error_in_later_chunk_has_its_line_number(run_cli, model_directory, tmp_path, small_chunks):
    text = generate_conllu(100)
    (tmp_path / "in.conllu").write_text(text + "1\tbroken\n")
    error = run_failing_command(
        run_cli, "parse", tmp_path / "in.conllu", "--model", model_directory
    )
    assert f"in.conllu:{text.count(chr(10)) + 1}: CoNLL-U has 10 columns" in error


def test_jobs_resume_after_sigkill_and_replace_dead_worker(stdin_job, tmp_path):
    psutil = pytest.importorskip("psutil")
    (command, corpus, expected), output = stdin_job, tmp_path / "out.conllu"
    command = [*command, "--jobs", "2", "-o", output]
    with start_job(command, corpus) as process:
        wait_for_first_chunk(output)
        children = psutil.Process(process.pid).children()
        process.kill()
        process.wait()
    assert not output.exists()
    wait_until(lambda: all(has_exited(child.pid) for child in children))
    with start_job(command, corpus) as process:
        child = max(psutil.Process(process.pid).children(), key=lambda x: x.memory_info().rss)
        child.kill()
        wait_until(lambda: has_exited(child.pid))
        _, messages = process.communicate()
    assert process.returncode == 0 and "Resuming after" in messages, messages
    assert output.read_text() == expected


def test_dask_job_completes_after_worker_dies(stdin_job, tmp_path):
    distributed = pytest.importorskip("distributed")
    (command, corpus, expected), output = stdin_job, tmp_path / "out.conllu"
    scheduler_file = tmp_path / "scheduler.json"
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as processes:

        def start_dask(name, *options):
            arguments = [sys.executable, "-m", f"distributed.cli.dask_{name}", *loopback, *options]
            process = processes.enter_context(subprocess.Popen(arguments, cwd=tmp_path))
            processes.callback(process.kill)
            return process

        start_dask("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        workers = [start_dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        with start_job([*command, "--scheduler", address, "-o", output], corpus) as process:
            wait_for_first_chunk(output)
            workers[0].kill()
            assert not output.exists()
            _, messages = process.communicate()
        assert process.returncode == 0, messages
        assert output.read_text() == expected


def test_parent_of_jobs_does_not_import_spacy(model_directory, tmp_path):
    (tmp_path / "in.txt").write_text(TEXT)
    code = "import sys; from spacy_ensemble.cli.main import main; main(); print(*sys.modules)"
    options = "--model", model_directory, "--jobs", "2", "-o", tmp_path / "out.conllu"
    command = [sys.executable, "-c", code, "parse", tmp_path / "in.txt", *options]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"spacy", "numba", "spacy_ensemble.batch.runner"}.intersection(modules) == {
        "spacy_ensemble.batch.runner"
    }


@pytest.mark.parametrize("failure_count", [3, 4])
def test_pool_fails_after_three_consecutive_restarts(failure_count):
    pool, failed, succeeded = pools.WorkerPool(), Future(), Future()
    failed.set_exception(ChildProcessError())
    succeeded.set_result("result")
    pool.worker_lost_errors = (ChildProcessError,)
    pool.submit_task = Mock(side_effect=[*[failed] * failure_count, succeeded])
    results = pool.map_ordered([("key", Mock())])
    if failure_count == 3:
        assert list(results) == [("key", "result")]
    else:
        with pytest.raises(InputError, match="after 3 consecutive restarts"):
            list(results)


def test_skipped_files_are_counted_by_cause(run_cli, model_directory, tmp_path):
    for name in "a.txt", "b.md", "c.md", "d.jsonl", ".e.txt":
        (tmp_path / name).write_text(TEXT)
    status, output, error = run_cli(
        "parse", tmp_path, "--format", "text", "--model", model_directory
    )
    assert status == 0 and len(parse_conll_text(output)) == 2
    assert error == (
        f"Skipped 4 file(s) in {tmp_path}: 1 hidden; 2 with an extension that names no format "
        "(.md); 1 in the format jsonl, not --format text.\n"
    )


@pytest.mark.parametrize(("platform", "expected"), [("win32", 61), ("linux", 100)])
def test_worker_count_is_within_the_platform_limit(monkeypatch, platform, expected):
    executor_class = Mock()
    monkeypatch.setattr(pools, "ProcessPoolExecutor", executor_class)
    monkeypatch.setattr(pools, "sys", SimpleNamespace(platform=platform))
    pools.ProcessPool(100)
    assert executor_class.call_args.args[0] == expected
