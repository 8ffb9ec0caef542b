import numpy as np

from spacy_ensemble.formats.layouts import CONLL09, CONLLU
from spacy_ensemble.formats.writer import format_conll, iter_rows
from spacy_ensemble.types import Column, Parse, Words

WORDS = Words.from_forms([["a\tb", "c"], ["d"]])
PARSE = Parse(np.array([2, 0, 0]), Column.of(["dep", "root", "root"]))


def test_format_conll_fills_gold_and_predicted_columns():
    assert list(format_conll(WORDS, CONLL09, PARSE))[1] == (
        "1 d _ _ _ _ _ _ 0 0 root root _ _\n\n".replace(" ", "\t")
    )


def test_iter_rows_escapes_forms_and_omits_masked_arcs():
    rows = iter_rows(WORDS, CONLLU, PARSE, np.array([True, True, False]))
    assert [row[:2] + row[6:8] for row in rows] == [
        ["1", "a b", "2", "dep"],
        ["2", "c", "0", "root"],
        ["1", "d", "_", "_"],
    ]
