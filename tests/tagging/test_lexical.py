"""The tagger for lemmas and XPOS, apart from any parser."""

import random
from dataclasses import replace

import numpy as np
import pytest

from spacy_ensemble.errors import InputError
from spacy_ensemble.layers.encoder import build_encoder
from spacy_ensemble.layers.softmax import MASKED_SCORE
from spacy_ensemble.tagging import dictionary
from spacy_ensemble.tagging.candidates import VECTOR_WIDTH, CandidateClassifier, encode_words
from spacy_ensemble.tagging.dictionary import Dictionary
from spacy_ensemble.tagging.edit_rules import derive_edit
from spacy_ensemble.tagging.lexical import LexicalTagger
from spacy_ensemble.types import ABSENT, Column, Words

WIDTH = 6
ENTRIES = """cats/NOUN/NNS/cat dogs/NOUN/NNS/dog cities/NOUN/NNS/city ladies/NOUN/NNS/lady
saw/NOUN/NN/saw saw/VERB/VBD/see walked/VERB/VBD/walk talked/VERB/VBD/talk s/X/FW/s
Paris/PROPN/NNP/Paris iphone/PROPN/NNP/iPhone"""


def make_tagged_words(text):
    """Return one sentence of the words in `text`, each written as form/UPOS/XPOS/lemma."""
    rows = [[*word.split("/"), ABSENT, ABSENT][:4] for word in text.split()]
    forms, upos, xpos, lemmas = map(Column.of, zip(*rows, strict=True))
    feats = Column.of("_" * len(rows))
    return Words(np.array([0, len(rows)]), forms, upos, xpos, feats, lemmas=lemmas)


def build_tagger(words):
    tagger = LexicalTagger(build_encoder(4, WIDTH // 2, 1))
    tagger.initialize(words)
    return tagger


def predict_strings(tagger, text):
    words = make_tagged_words(text)
    tags = tagger.predict(np.zeros((len(words), WIDTH), np.float32), words)
    return {name: " ".join(column.strings()) for name, column in tags.items()}


def generate_noisy_words(word_count):
    rng, entries = random.Random(0), []
    for _ in range(word_count):
        stem = "".join(rng.choices("ab", k=rng.randint(1, 4)))
        form, lemma = stem + rng.choice(["", "s", "es"]), stem + rng.choice(["", "+e"])
        entries.append(f"{form}/{rng.choice('NV')}/{rng.choice('XYZ')}/{lemma}")
    return make_tagged_words(" ".join(entries))


@pytest.mark.parametrize(
    ("text", "lemmas", "xpos"),
    [
        ("saw/NOUN saw/VERB iphone/PROPN", "saw see iPhone", "NN VBD NNP"),
        ("Parties/NOUN hats/NOUN stalked/VERB", "Party hat stalk", "NNS NNS VBD"),
        ("Cats/NOUN McFly/PROPN paris/PROPN", "cat McFly Paris", "NNS NNP NNP"),
        ("s/NOUN _/NOUN a\0b/NOUN \ud800s/NOUN", "s _ a\0b \ud800", "NNS NNS NNS NNS"),
        ("walked/INTJ hats/INTJ", "walk hats", " "),
    ],
    ids=["known", "unknown", "casing", "odd forms", "unknown UPOS"],
)
def test_dictionary_and_affixes_give_tags_that_fit_the_upos(text, lemmas, xpos):
    tagger = build_tagger(make_tagged_words(ENTRIES))
    assert predict_strings(tagger, text) == {"xpos": xpos, "lemmas": lemmas}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cats/NOUN _/SYM//_", {}),
        ("cats/NOUN/NNS", {"xpos": "NNS"}),
        ("cats/NOUN//cat cats/NOUN cats/NOUN", {"lemmas": "cat"}),
    ],
)
def test_only_annotated_columns_are_predicted(text, expected):
    assert predict_strings(build_tagger(make_tagged_words(text)), "cats/NOUN") == expected


def test_translated_words_are_neither_learned_nor_tagged():
    words = make_tagged_words(ENTRIES)
    translated, X = replace(words, originals=words.forms), np.zeros((len(words), WIDTH), np.float32)
    assert build_tagger(words).predict(X, translated) == {}
    assert build_tagger(words).backprop(X, translated, 1.0) == (0.0, 0.0)
    assert build_tagger(translated).to_state() == {"dictionary": None}


def test_dictionary_keeps_the_most_frequent_entries(monkeypatch):
    monkeypatch.setattr(dictionary, "MAX_ENTRIES", 2)
    words = make_tagged_words(ENTRIES + " saw/VERB/VBD/see" * 2 + " dogs/NOUN/NNS/dog")
    stored = Dictionary.from_bytes(Dictionary.from_words(words).to_bytes())
    assert stored.words.forms.strings() == ["dogs", "saw"] and stored.counts.tolist() == [2, 3]


def test_damaged_dictionary_is_an_input_error():
    data = Dictionary.from_words(make_tagged_words(ENTRIES)).to_bytes()
    with pytest.raises(InputError, match="damaged"):
        Dictionary.from_bytes(data[:-5])


def score_rules(training_words, words, *, leave_one_out):
    """Return the score of each rule for the one word in `words`, with arbitrary weights."""
    entries, classifier = Dictionary.from_words(training_words), CandidateClassifier("rule")
    classifier.set_dictionary(entries, encode_words(entries.words))
    classifier.reset_weights(1)
    weights = classifier.get_param("count_weights")
    weights[:] = np.random.default_rng(0).normal(size=weights.shape)
    rule, _ = derive_edit(*words.forms.strings(), *words.lemmas.strings())
    targets = np.array([entries.rules.index(rule) if leave_one_out else -1])
    zeros = np.zeros((1, VECTOR_WIDTH), np.float32)
    _, classes, scores, _ = classifier.score_candidates(encode_words(words), zeros, zeros, targets)
    is_scored = scores > MASKED_SCORE
    return {entries.rules[i]: x for i, x in zip(classes[is_scored], scores[is_scored], strict=True)}


def test_training_scores_equal_those_of_a_dictionary_without_the_word():
    words = generate_noisy_words(40)
    words, scored_count = replace(words, xpos=Column.make_absent(len(words))), 0
    for row in range(len(words)):
        word = words.take(np.array([row]), np.array([0, 1]))
        others = words.take(np.delete(np.arange(len(words)), row), np.array([0, len(words) - 1]))
        expected = score_rules(others, word, leave_one_out=False)
        assert score_rules(words, word, leave_one_out=True) == pytest.approx(expected, abs=1e-4)
        scored_count += len(expected) > 1
    assert scored_count > 10


def test_gradients_match_finite_differences():
    words, rng = generate_noisy_words(60), np.random.default_rng(0)
    tagger, X = build_tagger(words), rng.normal(size=(60, WIDTH)).astype(np.float32)
    params = [(layer, name) for layer in tagger.layers[0].walk() for name in layer.param_names]
    for layer, name in params:
        layer.get_param(name)[:] += rng.normal(0, 0.2, layer.get_param(name).shape)
    pairs = [(X, tagger.backprop(X, words, 2.0)[1])]
    pairs += [(layer.get_param(name), layer.get_grad(name).copy()) for layer, name in params]
    for array, gradient in pairs:
        step, losses = rng.normal(0, 0.01, array.shape), []
        for factor in 1, -2, 1:
            array += factor * step
            losses.append(tagger.backprop(X, words, 2.0)[0])
        expected = (losses[0] - losses[1]) / 2
        assert (gradient * step).sum() == pytest.approx(expected, rel=0.02, abs=2e-6)
