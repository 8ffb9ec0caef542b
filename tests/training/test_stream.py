from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.training import stream as stream_module
from spacy_ensemble.training.distill import WORD_BUDGET
from spacy_ensemble.training.job import build_schedule
from spacy_ensemble.training.label_store import LabelStore, encode_shard
from spacy_ensemble.training.soft_targets import GOLD_WEIGHT, build_soft_targets
from spacy_ensemble.training.stream import TreebankStream, choose_gold_repeats
from spacy_ensemble.types import ABSENT, Column, Options, Parse, Treebank, Words

WINDOW_WORDS = 100


@pytest.fixture(autouse=True, scope="module")
def small_windows():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(stream_module, "WINDOW_WORDS", WINDOW_WORDS)
        yield


def make_labelled(name, sentence_count):
    """Return one-word sentences, whose forms are `name`, a colon and an index."""
    words = Words.from_forms([[f"{name}:{i}"] for i in range(sentence_count)])
    zeros = np.zeros(sentence_count, np.int64)
    options = Options(zeros[:, None], np.ones((sentence_count, 1), np.float32))
    return Treebank(words, Parse(zeros, Column(["root"], zeros), None, options, options))


def make_stream(directory, shard_sizes, gold_size, gold_repeats):
    store, keys = LabelStore(directory, "teacher"), list(map(str, range(len(shard_sizes))))
    for key, size in zip(keys, shard_sizes, strict=True):
        store.write_shard(key, encode_shard(make_labelled(key, size)))
    words, parse = build_soft_targets(make_labelled("gold", gold_size), GOLD_WEIGHT)
    gold, shards = Treebank(replace(words, lemmas=words.forms), parse), map(store.find_shard, keys)
    return TreebankStream(gold, list(shards), gold_repeats, 0, store, lambda treebank: treebank)


def get_forms(treebank):
    return treebank.words.forms.strings()


@settings(max_examples=15)
@given(st.lists(st.integers(1, 40), max_size=8), st.integers(5, 80), st.integers(1, 3))
def test_epoch_has_text_once_and_gold_repeatedly(tmp_path_factory, sizes, gold_size, repeats):
    stream = make_stream(tmp_path_factory.mktemp("labels"), sizes, gold_size, repeats)
    expected = {f"{key}:{i}": 1 for key, size in enumerate(sizes) for i in range(size)}
    expected |= {f"gold:{i}": repeats for i in range(gold_size)}
    indices = range(stream.windows_per_epoch, 2 * stream.windows_per_epoch)
    assert Counter(form for i in indices for form in get_forms(stream.load_window(i))) == expected


def test_windows_are_bounded_mixtures_that_change_with_the_epoch_and_the_seed(tmp_path):
    stream = make_stream(tmp_path, [20] * 40, 50, 4)
    windows = [get_forms(stream.load_window(i)) for i in range(11)]
    for forms in windows:
        sources = Counter(form.partition(":")[0] for form in forms)
        assert len(forms) == WINDOW_WORDS and sources["gold"] == 20 and len(sources) > 10
    assert windows[3] == get_forms(stream.load_window(3))
    assert set(windows[0]) != set(windows[10])
    assert set(windows[0]) != set(get_forms(replace(stream, seed=1).load_window(0)))


def test_sample_has_all_gold_columns_and_a_bounded_part_of_the_text(tmp_path):
    words, _ = make_stream(tmp_path, [20] * 40, 50, 4).load_sample()
    assert words.lemmas.strings() == [f"gold:{i}" for i in range(50)] + [ABSENT] * WINDOW_WORDS


def test_shard_that_is_deleted_during_training_is_reported(tmp_path):
    stream = make_stream(tmp_path, [5], 5, 1)
    next(tmp_path.rglob("*.labels")).unlink()
    with pytest.raises(InputError, match=r"0\.labels: the shard was deleted"):
        stream.load_window(0)


def test_gold_repeats_grow_with_the_text_up_to_a_limit():
    assert [choose_gold_repeats(1000, size) for size in (0, 12_000, 10**8)] == [1, 3, 10]


@pytest.mark.parametrize(("word_count", "epochs"), [(280_000, 36), (7 * 10**6, 6), (7 * 10**8, 1)])
def test_default_epochs_fit_the_word_budget(word_count, epochs):
    step_count, batch_words = build_schedule(spacy.blank("xx"), word_count, None, WORD_BUDGET)
    assert step_count * batch_words == epochs * word_count
