"""Checks and strategies that several test modules use."""

import itertools
import subprocess
import sys
from pathlib import Path

import networkx
import numpy as np
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ensemble.types import Column, Parse, Words

PROJECT_ROOT = Path(__file__).parent.parent


def is_tree(heads):
    graph = networkx.DiGraph((head, word) for word, head in enumerate(heads, 1))
    return list(heads).count(0) == 1 and networkx.is_arborescence(graph)


def enumerate_trees(length):
    return filter(is_tree, itertools.product(range(length + 1), repeat=length))


@st.composite
def tree_strategy(draw, max_length=12):
    """The heads of any tree, projective or not."""
    order = draw(st.permutations(range(1, draw(st.integers(1, max_length)) + 1)))
    heads = [0] * len(order)
    for i, word in enumerate(order[1:], 1):
        heads[word - 1] = order[draw(st.integers(0, i - 1))]
    return heads


def make_words(*lengths):
    return Words.from_forms([[f"w{i}" for i in range(length)] for length in lengths])


def make_parse(heads, deps=None):
    deps = deps or ["dep" if head else "root" for head in heads]
    return Parse(np.array(heads), Column.of(deps))


def get_token_arcs(doc):
    return [(token.head.i, token.dep_) for token in doc]


def assert_valid_trees(doc):
    """One tree per sentence, in which whitespace has no children."""
    for sentence in doc.sents:
        assert all(sentence.start <= token.head.i < sentence.end for token in sentence)
        assert is_tree([0 if t.head == t else t.head.i - sentence.start + 1 for t in sentence])
    for token in doc:
        assert token.dep_ and (token.dep_ == "ROOT") == (token.head == token)
        assert token.head == token or not token.head.is_space


def make_sentence_doc(nlp, words, **annotations):
    return Doc(
        nlp.vocab, words=words, sent_starts=[True] + [False] * (len(words) - 1), **annotations
    )


def run_module(*arguments, **options):
    """Run `python -m ...` and give its standard output. It must succeed."""
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def assert_passes_udvalidate(path):
    validate = Path(sys.executable).parent / "udvalidate"
    process = subprocess.run(
        [validate, "--lang", "ud", "--level", "2", path], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
