from collections import Counter

import numpy as np
import pytest

from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.embed import Embedding
from spacy_ensemble.layers.embedding_table import add_features, filter_embedded_forms
from spacy_ensemble.layers.weights import from_state, to_state
from spacy_ensemble.types import Words

COUNTS = {"a": 2, "b": 6, "c": 300}  # A single letter has no affixes.


def build_embedding(alpha):
    return Embedding(8, 100, word_dropout_alpha=alpha)


def build_initialized_embedding(alpha):
    np.random.seed(0)
    model = build_embedding(alpha)
    model.initialize(X=Words.from_forms([list(Counter(COUNTS).elements())]))
    return model


def measure_dropout_rate(model, form):
    words = Words.from_forms([[form] * 4000])
    Y, _ = model((words, Dropout(1e-9, np.random.default_rng(0))), True)
    return (model((words, Dropout()), True)[0] != Y).any(axis=1).mean()


def test_word_dropout_rate_follows_stored_frequency():
    loaded = build_embedding(3)
    from_state(loaded, to_state(build_initialized_embedding(3)))
    for form, count in COUNTS.items():
        assert measure_dropout_rate(loaded, form) == pytest.approx(3 / (3 + count), abs=0.025)
        assert measure_dropout_rate(build_initialized_embedding(0), form) == 0


@pytest.mark.parametrize("alpha", [0, 3])
def test_add_features_preserves_outputs(alpha):
    model = build_initialized_embedding(alpha)
    text = Words.from_forms([["a", "gatto", "gatti", "Gatto", "7", "unico"]])
    all_words = Words.from_forms([[*COUNTS, *text.forms.strings(), "gattino"]])
    before = model.predict((all_words, None))
    add_features([model], text)
    assert filter_embedded_forms(model, ["b", "gatto", "unico"]) == ["b", "gatto"]
    assert (model.predict((all_words, None)) == before).all()
    assert measure_dropout_rate(model, "b") == pytest.approx(alpha / (alpha + 6), abs=0.025)
