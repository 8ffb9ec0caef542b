import numpy as np
import pytest

from spacy_ensemble.evaluation import analysis
from spacy_ensemble.types import Treebank

from ..helpers import make_parse, make_words

TREEBANK = Treebank(make_words(4), make_parse([0, 1, 1, 1], ["root", "obj", "obl:x", "punct"]))
MEMBERS = {
    "a": make_parse([0, 1, 1, 3], ["root", "obj", "obl", "punct"]),
    "b": make_parse([0, 1, 2, 2], ["root", "obl", "obl", "punct"]),
    "c": make_parse([0, 1, 2, 4], ["root", "obj", "obl", "punct"]),
}


def test_detailed_scores_match_worked_example():
    a, b, c = analysis.compute_detailed_scores(TREEBANK, MEMBERS, {"obj", "obl"}).values()
    assert (a["las"], a["las_full"], a["las_no_punct"], a["non_trees"]) == (0.75, 0.5, 1, 0)
    assert (b["uas"], b["las"], c["non_trees"]) == (0.5, 0.25, 1)
    assert b["by_label"]["obl"] == {"words": 1, "precision": 0, "recall": 0, "f": 0}
    las_by_arc_length = {bucket: row["las"] for bucket, row in a["by_arc_length"].items()}
    assert las_by_arc_length == {"root": 1, "1": 1, "2": 1, "3-6": 0}
    assert c["by_sentence_length"] == {"1-10": {"words": 4, "las": 0.5}}
    assert (a["triples"]["f"], c["triples"]["f"]) == (1, 0.5)


def test_agreement_patterns_partition_members():
    patterns = analysis.compute_agreement_patterns(TREEBANK.gold, MEMBERS)
    rows = {str(row["groups"]): row for row in patterns}
    assert [row["share"] for row in patterns] == [0.25] * 4
    assert rows["[['a'], ['b', 'c']]"]["las"] == {"a": 1, "b": 0, "c": 0}
    assert rows["[['a', 'c'], ['b']]"]["las"] == {"a": 1, "b": 0, "c": 1}


def test_oracle_counts_words_that_any_member_parses_correctly():
    scores = analysis.compute_oracle_scores(TREEBANK.gold, list(MEMBERS.values()))
    assert scores == {"uas": 0.75, "las": 0.75}


def test_bootstrap_interval_matches_explicit_resampling():
    rng = np.random.default_rng(1)
    words = make_words(*rng.integers(1, 20, 300))
    gold = make_parse((words.positions - 1).tolist())
    is_correct = rng.random((2, len(words))) < [[0.9], [0.85]]
    parse, baseline = map(make_parse, np.where(is_correct, gold.heads, words.positions).tolist())
    deltas = np.add.reduceat(is_correct[0].astype(int) - is_correct[1], words.starts[:-1])
    samples = rng.integers(300, size=(4000, 300))
    expected = np.percentile(deltas[samples].sum(1) / words.lengths[samples].sum(1), [2.5, 97.5])
    actual = analysis.bootstrap_las_delta(Treebank(words, gold), parse, baseline)
    assert [actual["low"], actual["high"]] == pytest.approx(expected, abs=0.0015)
    assert actual["las"] == pytest.approx(deltas.sum() / len(words))
