import textwrap

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.pipes.doc_reader import read_docs
from spacy_ensemble.segment.layout import classify_line_breaks, join_markers

PARAGRAPH = (
    "Yesterday the committee finally met with John Smith and Ann Lee in New York. They talked "
    "for 3 hours - or so - about the budget of 1999. Nobody from the press was invited."
)


@pytest.fixture(scope="module")
def tokenize():
    return spacy.blank("en").tokenizer


def get_line_starts(doc):
    """Return the first tokens of the lines that are not wrapped, and of the list items."""
    results = [[], []]

    def record_lines(tokens, may_start, may_split, line_starts):
        if line_starts is not None:
            rows = classify_line_breaks(tokens, line_starts, uses_spaces=True)
            results[:] = [tokens.forms.take(np.array(x, int)).strings() for x in rows]
        return np.zeros(len(tokens), bool), {}

    read_docs([doc], record_lines)
    return results


@given(st.integers(25, 170))
def test_hard_wrapping_is_hidden(tokenize, width):
    assert get_line_starts(tokenize(textwrap.fill(PARAGRAPH, width))) == [[], []]


@pytest.mark.parametrize(
    ("text", "line_starts", "items"),
    [
        ("Summary\n" + textwrap.fill(PARAGRAPH, 60), ["Yesterday"], []),
        ("Apples\r\nBananas\r\n\r\nCherries", ["Bananas"], []),
        ("Buy:\n- milk that is very\n  fresh\n- eggs", ["-", "-"], ["-", "-"]),
        ("1. Open the very large box\n2. close it\n3) Leave", ["2", "3"], ["2", "3"]),
        ("It fell to\n-5 degrees", ["-5"], []),
    ],
)
def test_intended_line_breaks_are_detected(tokenize, text, line_starts, items):
    assert get_line_starts(tokenize(text)) == [line_starts, items]


@pytest.mark.parametrize("marker", ["-", "•", "1.", "(a)", "2.1."])
def test_marker_is_not_a_sentence(tokenize, marker):
    def split_everywhere(tokens, may_start, may_split, line_starts):
        is_start = may_start.copy()
        join_markers(tokens, is_start)
        return is_start, {}

    doc = tokenize(f"{marker} Go home")
    assert read_docs([doc], split_everywhere).bounds.tolist() == [0, len(doc) - 1, len(doc)]
