import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import spacy

from spacy_ensemble.batching import MAX_SENTENCE_LENGTH
from spacy_ensemble.pipes.examples import read_segmented
from spacy_ensemble.training import labelling
from spacy_ensemble.training.label_store import LabelStore, encode_shard
from spacy_ensemble.training.soft_targets import label_words
from spacy_ensemble.training.text_examples import sample_text_examples

from ..processes import has_exited, wait_until
from ..synthetic_treebank import format_conllu, generate_conllu, generate_treebank
from .helpers import generate_text, read_files, read_stored_labels

CHUNK_CHARACTERS = 500


@pytest.fixture
def run_label(run_cli, model_directory, tmp_path, monkeypatch):
    """Run `label` in `tmp_path`, with small chunks. Returns the labelled and reused word counts."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(labelling, "CHUNK_CHARACTERS", CHUNK_CHARACTERS)
    Path("a.txt").write_text(generate_text(60), "utf-8")

    def run_command(*arguments, teacher=model_directory, labels="labels", jobs=1):
        options = "--teacher", teacher, "--labels", labels, "--jobs", jobs
        status, _, messages = run_cli("label", *arguments, *options)
        assert status == 0, messages
        return tuple(map(int, re.findall(r"\d+", messages.splitlines()[-1].replace(",", ""))))

    return run_command


def test_shard_keeps_words_and_trees_and_rounds_probabilities(nlp, tmp_path):
    labelled = label_words(nlp.get_pipe("ensemble_parser"), *generate_treebank(20, 3))
    store = LabelStore(tmp_path, "teacher")
    store.write_shard("key", encode_shard(labelled))
    words, parse = store.read_treebank(store.find_shard("key"))
    assert words.starts.tolist() == labelled.words.starts.tolist()
    assert words.forms.strings() == labelled.words.forms.strings()
    for name, column in labelled.words.tags.items():
        assert words.tags[name].strings() == column.strings()
    assert parse.heads.tolist() == labelled.gold.heads.tolist()
    assert parse.deps.strings() == labelled.gold.deps.strings()
    for name in "head_options", "dep_options":
        actual, expected = getattr(parse, name), getattr(labelled.gold, name)
        assert np.abs(actual.probabilities - expected.probabilities).max() <= 0.002
        assert (actual.values == expected.values)[actual.probabilities > 0].all()


def test_only_new_content_is_labelled(run_label, model_directory, dev_path):
    word_count, reused_count = run_label(dev_path, "--text", "a.txt")
    assert word_count > 1000 and reused_count == 0
    shutil.copytree(model_directory, "moved")
    Path("moved/README.md").write_text("A model card.")
    Path("a.txt").rename("moved.txt")
    Path("b.txt").write_text("Anna vede il gatto.", "utf-8")
    texts = "--text", "b.txt", "--text", "moved.txt"
    assert run_label(dev_path, *texts, teacher="moved") == (5, word_count)
    Path("b.txt").write_text("Anna vede il cane.", "utf-8")
    assert run_label(dev_path, *texts, teacher="moved") == (5, word_count)


def test_changed_teacher_or_gold_tree_is_labelled_again(run_label, model_directory):
    Path("gold.conllu").write_text(text := generate_conllu(3), "utf-8")
    expected = run_label("gold.conllu")
    Path("gold.conllu").write_text(text.replace("\tnsubj\t", "\tobj\t", 1), "utf-8")
    assert run_label("gold.conllu") == expected
    teacher, _ = labelling.load_pipeline(str(model_directory))
    teacher.get_pipe("ensemble_parser").engine.fitted_combiner = None
    teacher.to_disk("changed")
    assert run_label("gold.conllu", teacher="changed") == expected


def test_text_format_is_part_of_the_key(run_label):
    Path("a.txt").write_text("Anna vede il gatto. Anna vede il cane.\n", "utf-8")
    formats = "lines", "tokens", "text"
    counts = [run_label("--text", "a.txt", "--text-format", name) for name in formats]
    assert counts == [(10, 0), (8, 0), (10, 0)] and run_label("--text", "a.txt") == (0, 10)


def test_damaged_shards_are_recomputed_and_other_files_are_kept(run_label):
    word_count, _ = run_label("--text", "a.txt")
    empty_path, truncated_path, altered_path, *_ = Path("labels").rglob("*.labels")
    empty_path.with_name("notes.txt").write_text("Not a shard.")
    expected = read_files(Path("labels"))
    empty_path.write_bytes(b"")
    truncated_path.write_bytes(truncated_path.read_bytes()[:-1])
    content = bytearray(altered_path.read_bytes())
    content[len(content) // 2] ^= 1
    altered_path.write_bytes(content)
    labelled_count, reused_count = run_label("--text", "a.txt")
    assert reused_count > 0 and labelled_count + reused_count == word_count
    assert read_files(Path("labels")) == expected


def test_surface_reproduces_the_text(run_label, model_directory):
    text = "Anna  vede il gatto\ndel cane.\tAnna vuole vederglielo!\n\n\nAnna vede il cane.\n"
    Path("a.txt").write_text("\n " + text, "utf-8")
    store, _, (shard,) = labels = read_stored_labels(model_directory, "labels", texts=["a.txt"])
    forms, surface = store.read_treebank(shard).words.forms.strings(), store.read_surface(shard)
    columns = forms, surface.multiword_forms.strings(), surface.whitespace.strings(), surface.sizes
    tokens = [(token or form) + space for form, token, space, n in zip(*columns, strict=True) if n]
    assert "".join(tokens) == text
    assert forms[4:6] == ["di", "il"] and surface.sizes[3:7].tolist() == [1, 2, 0, 1]
    data = read_segmented(sample_text_examples(spacy.blank("it"), labels))
    assert data.words.lengths.tolist() == [7, 4, 5] and data.splits[4] == ("di", "il")
    assert data.paragraph_ends.tolist() == [False, True, False]


def test_blank_text_and_overlong_sentences_are_skipped(run_label, caplog):
    rows = (f"{i} gatto _ _ _ _ _ _ _ _" for i in range(1, MAX_SENTENCE_LENGTH + 2))
    Path("long.conllu").write_text(text := format_conllu(*rows), "utf-8")
    Path("mixed.conllu").write_text(text + format_conllu("1 Anna _ _ _ _ _ _ _ _"), "utf-8")
    Path("a.txt").write_text(" \n\n")
    assert run_label("--text", "a.txt", "--text", "long.conllu", "--text", "mixed.conllu") == (1, 0)
    assert f"Skipped {2 * (MAX_SENTENCE_LENGTH + 1):,} words" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to label"),
        (["--text", "a.txt", "--text", "missing.txt"], "missing.txt: No such file"),
        (["--text", "a.txt", "--jobs", 1000], "--jobs is over the limit"),
        (["other.conllu"], "different label schemes"),
    ],
)
@pytest.mark.usefixtures("run_label")
def test_bad_input_fails_before_anything_is_stored(arguments, cause, run_cli, model_directory):
    text = generate_conllu(30).replace("\tnsubj\t", "\tSBJ\t").replace("\tdet\t", "\tNMOD\t")
    Path("other.conllu").write_text(text, "utf-8")
    status, _, error = run_cli("label", *arguments, "--teacher", model_directory, "--labels", "new")
    assert status == 1 and cause in error and not list(Path().rglob("*.labels"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_interrupted_workers_exit_and_leave_the_labels_of_one_process(run_label, model_directory):
    run_label("--text", "a.txt", labels="expected")
    source = (
        f"from spacy_ensemble.training import labelling; labelling.CHUNK_CHARACTERS = "
        f"{CHUNK_CHARACTERS}; from spacy_ensemble.cli.main import main; main()"
    )
    options = "--teacher", model_directory, "--text", "-", "--labels", "labels", "--jobs", "2"
    command = [sys.executable, "-c", source, "label", *options]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        start_new_session=True,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(Path("a.txt").read_bytes() + generate_text(30, 1).encode())
        process.stdin.flush()  # The input stays open, so the command cannot finish.
        wait_until(lambda: len(list(Path("labels").glob("*/*.labels"))) >= 2)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=120) == 130
    assert len(children) >= 2
    wait_until(lambda: all(map(has_exited, children)))
    assert min(run_label("--text", "a.txt")) > 0
    assert read_files(Path("labels")) == read_files(Path("expected"))
