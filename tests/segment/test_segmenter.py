import random
from dataclasses import replace
from itertools import pairwise
from threading import Event

import numpy as np
import pytest
import spacy

from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.encoder import build_encoder
from spacy_ensemble.layers.recurrent_encoder import build_recurrent_encoder
from spacy_ensemble.pipes.doc_reader import read_docs
from spacy_ensemble.segment.segmenter import SegmentationData, Segmenter
from spacy_ensemble.training.job import TrainingJob
from spacy_ensemble.training.optimizer import make_lazy_adam, trapezoid
from spacy_ensemble.types import Words

PARTS = ("de", "les")


def make_spaced_tokens(sentences):
    words = Words.from_forms(sentences)
    return replace(words, spaces=np.ones(len(words), bool))


def test_segmenter_disambiguates_split_by_context():
    """French "des" is "de les" after a noun, and an article after a verb."""
    rng, nouns, verbs = random.Random(0), ["prix", "nom", "bruit"], ["mange", "voit", "vend"]
    sentences, splits = [], []
    for _ in range(80):
        previous_word = rng.choice(nouns + verbs)
        sentences.append(["le", previous_word, "des", rng.choice(["pommes", "chats"]), "."])
        splits += [None, None, PARTS if previous_word in nouns else None, None, None]
    data = SegmentationData(make_spaced_tokens(sentences), np.fromiter(splits, object))
    np.random.seed(0)
    segmenter = Segmenter(build_encoder(16, 16, 1))
    optimizer, dropout = make_lazy_adam(0.01), Dropout()
    segmenter.initialize(data)
    for _ in range(100):
        segmenter.backprop(data, dropout)
        segmenter.model.finish_update(optimizer)

    tokens = make_spaced_tokens(
        [["le", "prix", "des", "pommes", "."], ["le", "mange", "des", "pommes", "."]]
    )
    assert segmenter.segment_tokens(tokens, np.zeros(10, bool), np.ones(10, bool))[1] == {2: PARTS}


@pytest.fixture(scope="module")
def split_sentences():
    """A segmenter whose treebank has no abbreviations, lists or headings, and its tokenizer."""
    rng, names = random.Random(0), "Smith Brown Miller Davis Wilson Taylor Moore".split()
    nouns, verbs = "report garden window letter plan".split(), "opened wanted visited saw".split()
    sentences = []
    for _ in range(300):
        subject = rng.choice([["We"], ["They"], ["The", rng.choice(nouns)]])
        clause = [rng.choice(verbs), rng.choice(names), "when", rng.choice(["we", "they"])]
        verb_phrase = [rng.choice(verbs), "the", rng.choice(nouns), "."]
        sentences.append([*subject, *clause[: rng.choice([0, 4])], *verb_phrase])
    words = make_spaced_tokens(sentences)
    words.spaces[words.starts[1:] - 2] = False
    data = SegmentationData(words, np.full(len(words), None), "en")
    np.random.seed(0)
    segmenter, step_count = Segmenter(build_recurrent_encoder(32, 32, 2)), 600
    segmenter.initialize(data)
    optimizer = make_lazy_adam(trapezoid(0.01, step_count))
    job = TrainingJob("segmenter", segmenter, data, None, optimizer, Dropout(0.1), step_count, 300)
    job.run_steps(Event())
    tokenizer = spacy.blank("en").tokenizer

    def split_text(text):
        doc = tokenizer(text)
        bounds = read_docs([doc], segmenter.segment_tokens).bounds.tolist()
        return [doc[start:end].text.strip() for start, end in pairwise(bounds)]

    return split_text


@pytest.mark.parametrize(
    "text",
    [
        "We visited the Smith. |Brown opened the letter.",
        "We wanted the plan B. |They opened the window.",
        "We visited Taylor B. Moore when they saw the garden.",
        "We saw Fig. 3 when they opened the report.",
        "- We saw the garden\n|- They opened the letter\n|- We wanted the plan",
        "1. We saw the garden.\n|2. They opened the letter.",
        "The garden\n|We visited Smith when they opened the window.",
        "The report wanted\nSmith when they\nsaw the plan. |We\nopened the letter.",
    ],
)
def test_augmentation_teaches_what_the_treebank_lacks(split_sentences, text):
    expected = [sentence.strip() for sentence in text.split("|")]
    assert split_sentences(text.replace("|", "")) == expected
