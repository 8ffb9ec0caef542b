"""Confidence in MISC applies only to the arc that it was computed for."""

import json
import re
from contextlib import chdir

import numpy as np
import pytest

from spacy_ensemble.formats.confidence import add_confidence, drop_confidence, read_confidence

from ..synthetic_treebank import format_conllu, generate_conllu, parse_conll_text


@pytest.fixture
def sentence():
    rows = "1 a _ _ _ _ 2 nsubj", "2 b _ _ _ _ 0 root", "3 b _ _ _ _ 2 obj", "4 c _ _ _ _ 3 amod"
    (parsed,) = parse_conll_text(format_conllu(*rows))
    add_confidence(parsed, [0.2, 0.4, 0.6, 0.8], [0.1, 0.3, 0.5, 0.7])
    return parsed


def insert_word(sentence, heads):
    """Insert an unannotated second word, renumber the words, and set HEAD to `heads`."""
    sentence.words.insert(1, ["2", "new", *"_" * 8])
    sentence.rows = sentence.words
    sentence.set_column("id", "12345")
    sentence.set_column("head", heads)


def get_validity(sentence):
    return [np.isfinite(values).astype(int).tolist() for values in read_confidence([sentence])[:2]]


@pytest.mark.parametrize(
    ("column", "value", "is_head_valid", "is_dep_valid"),
    [(6, "3", 0, 0), (6, "0", 0, 0), (6, "_", 0, 0), (7, "obj", 1, 0), (7, "nsubj:pass", 1, 1)],
)
def test_edit_invalidates_only_its_arc(sentence, column, value, is_head_valid, is_dep_valid):
    sentence.words[0][column] = value
    assert get_validity(sentence) == [[is_head_valid, 1, 1, 1], [is_dep_valid, 1, 1, 1]]


@pytest.mark.parametrize(
    ("heads", "expected"), [("3_034", [1, 0, 1, 1, 1]), ("2_023", [0, 0, 1, 0, 0])]
)
def test_validity_depends_on_words_and_not_on_ids(sentence, heads, expected):
    insert_word(sentence, heads)
    assert get_validity(sentence) == [expected, expected]


def test_sentence_split_keeps_unchanged_arcs(sentence):
    sentence.rows = sentence.words = sentence.words[2:]
    sentence.set_column("head", "01")
    assert get_validity(sentence) == [[0, 1], [0, 1]]


def test_drop_confidence_removes_arc_identity(sentence):
    drop_confidence(sentence)
    assert set(sentence.get_column("misc")) == {"_"}


def test_review_skips_corrected_and_unannotated_words(run_cli, sentence, tmp_path):
    insert_word(sentence, "4_034")
    path = tmp_path / "edited.conllu"
    path.write_text(generate_conllu(1) + str(sentence), "utf-8")
    status, output, messages = run_cli("review", path, "--json", "--html", tmp_path / "page.html")
    assert status == 0 and "Not ranked" in messages and "Cross-validating" not in messages
    assert [json.loads(line)["probability"] for line in output.splitlines()] == [0.3, 0.5, 0.7]


def test_review_reads_confidence_without_arc_identity(run_cli, sentence, tmp_path):
    path = tmp_path / "unverifiable.conllu"
    path.write_text(re.sub(r"\|ConfidenceArc=\S+", "", str(sentence)))
    status, output, messages = run_cli("review", path, "--json")
    assert (
        status == 0 and len(output.splitlines()) == 4 and "4 arcs have no ConfidenceArc" in messages
    )


@pytest.mark.parametrize("option", ["--scores-only", "--details"])
def test_calibration_excludes_corrected_arcs(run_cli, sentence, tmp_path, option):
    sentence.words[0][6], sentence.words[3][7] = "3", "nmod"
    path = tmp_path / "edited.conllu"
    path.write_text(str(sentence))
    status, output, messages = run_cli("evaluate", path, path, option, "--json")
    assert status == 0, messages
    scores = json.loads(output)["systems"][str(path)]
    confidences = {
        kind: [row["confidence"] for row in metrics["reliability"]]
        for kind, metrics in scores["confidence"].items()
    }
    assert confidences == {"head": [0.4, 0.6, 0.8], "dep": [0.3, 0.5]}


def test_json_scores_are_percentages_for_file_named_confidence(run_cli, sentence, tmp_path):
    with chdir(tmp_path):
        (tmp_path / "confidence").write_text(str(sentence))
        status, output, messages = run_cli(
            "evaluate", *["confidence"] * 2, "--format=conllu", "--json"
        )
    assert status == 0, messages
    scores = json.loads(output)["systems"]["confidence"]
    assert scores["las"] == 100
    assert scores["confidence"]["dep"]["calibration_error"] == pytest.approx(0.6)
