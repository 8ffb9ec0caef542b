"""Shi and Chen's search, probabilities and models, against brute force where possible."""

import itertools
import random
from dataclasses import replace
from functools import cache

import catalogue
import numpy as np
import pytest
import srsly
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.parsers.member import run_member
from spacy_ensemble.parsers.shi_chen import queue
from spacy_ensemble.parsers.shi_chen.batch import Batch
from spacy_ensemble.parsers.shi_chen.functions import Function, attributes, models
from spacy_ensemble.parsers.shi_chen.parser import MAX_BEAM_SIZE, ShiChenParser
from spacy_ensemble.parsers.shi_chen.relabel import Valency
from spacy_ensemble.parsers.shi_chen.weights import BeamHistory, fit_weights
from spacy_ensemble.relations import match_labeled_arcs
from spacy_ensemble.trees.validity import are_trees, find_non_projective_arcs
from spacy_ensemble.types import Column, Parse, Treebank, Words, compute_offsets

from ..helpers import enumerate_trees, make_parse, tree_strategy
from ..synthetic_treebank import generate_treebank

TAGS = {"他": "PRON", "看": "VERB", "走": "VERB", "書": "NOUN", "的": "PART", "把": "ADP"}
TAGS |= {"三": "NUM", "本": "NOUN", "嗎": "PART", "被": "AUX", "。": "PUNCT"}
LABELS = "nsubj", "dobj"
sentence_strategy = st.lists(st.sampled_from(list(TAGS)), min_size=1, max_size=14)


def make_tagged_words(*sentences):
    words = Words.from_forms(sentences)
    return replace(words, upos=words.forms.map(TAGS.get))


@cache
def enumerate_projective_trees(length):
    starts = compute_offsets([length])
    return [
        x
        for x in enumerate_trees(length)
        if not find_non_projective_arcs(np.array(x), starts).any()
    ]


def train_parser(treebank, **settings):
    parser = ShiChenParser(**settings)
    parser.train(treebank)
    return parser


@pytest.fixture(scope="module")
def random_parser():
    """A parser trained on random trees, for which every arc and label is uncertain."""
    rng = random.Random(0)
    forms = [rng.choices(list(TAGS), k=rng.randint(1, 5)) for _ in range(1500)]
    heads = [
        head for sentence in forms for head in rng.choice(enumerate_projective_trees(len(sentence)))
    ]
    deps = [rng.choice(LABELS) if head else "root" for head in heads]
    return train_parser(Treebank(make_tagged_words(*forms), make_parse(heads, deps)), language="zh")


@pytest.fixture(scope="module")
def italian_parser():
    return train_parser(generate_treebank(300), language="it")


@pytest.fixture
def isolated_registries(monkeypatch):
    """Discard what a test registers."""
    monkeypatch.setattr(catalogue, "REGISTRY", dict(catalogue.REGISTRY))


def compute_tree_scores(parser, words, trees):
    copies = words.select_sentences(np.zeros(len(trees.scores), np.int64))
    parse = Parse(trees.heads.ravel(), Column(parser.labels, trees.deps.ravel()))
    assert not find_non_projective_arcs(parse.heads, copies.starts).any()
    return parser.model_scores(copies, parse).sum(axis=1)


@given(sentence_strategy, st.sampled_from([1, 2, 7, 50]))
def test_nbest_trees_are_distinct_and_exactly_scored(random_parser, forms, n):
    random_parser.n, words = n, make_tagged_words(forms)
    (trees,) = random_parser.nbest(words)
    assert 1 <= len(trees.scores) <= n
    assert len(np.unique(np.hstack([trees.heads, trees.deps]), axis=0)) == len(trees.scores)
    assert (np.diff(trees.scores) <= 0).all()
    assert trees.scores == pytest.approx(compute_tree_scores(random_parser, words, trees))


@pytest.mark.parametrize("forms", ["看", "他走", "看的書", "把書看嗎", "三本的。"])
def test_large_beam_finds_all_trees_in_order(random_parser, forms):
    random_parser.n, heads, deps = MAX_BEAM_SIZE, [], []
    for tree in enumerate_projective_trees(len(forms)):
        for labels in itertools.product(*(LABELS if head else ["root"] for head in tree)):
            heads += tree
            deps += labels
    copies = make_tagged_words(*[forms] * (len(heads) // len(forms)))
    scores = random_parser.model_scores(copies, make_parse(heads, deps)).sum(axis=1)
    (trees,) = random_parser.nbest(make_tagged_words(forms))
    assert trees.scores == pytest.approx(np.sort(scores)[::-1])


@given(tree_strategy(8), st.randoms())
def test_collected_beams_are_ordered_by_search_score(random_parser, heads, rng):
    words = make_tagged_words(rng.choices(list(TAGS), k=len(heads)))
    grammar = random_parser.grammar
    gold = grammar.encode_trees(words, make_parse(heads, ["dobj"] * len(heads)))
    (beams,) = Batch(grammar, words).collect_beams(5, gold)
    scores = beams.values @ np.append(grammar.weights, grammar.unattached_bias)
    assert len(beams.sizes) == len(heads)
    for beam_scores in np.split(scores, compute_offsets(beams.sizes)[1:-1]):  # Worst first.
        assert (np.diff(beam_scores) > -1e-9).all()


def test_final_beam_errors_match_nbest_trees(random_parser):
    words, gold = (
        make_tagged_words("他看書。"),
        make_parse([2, 0, 2, 2], ["nsubj", "root", "dobj", "dobj"]),
    )
    random_parser.n = MAX_BEAM_SIZE
    (beams,) = Batch(random_parser.grammar, words).collect_beams(
        MAX_BEAM_SIZE, random_parser.grammar.encode_trees(words, gold)
    )
    (trees,) = random_parser.nbest(words)
    is_error = (trees.heads != gold.heads) | (
        trees.deps != gold.deps.get_ids_in(random_parser.labels)
    )
    assert sorted(beams.errors[-beams.sizes[-1] :]) == sorted(is_error.sum(axis=1))


def test_label_probabilities_sum_to_one(random_parser):
    """Function 0 is P(label | both words). The sum lacks only the floor and the root label."""
    words = make_tagged_words(*["他看"] * len(LABELS))
    deps = [x for label in LABELS for x in (label, "root")]
    arcs = random_parser.function_values(words, make_parse([2, 0] * len(LABELS), deps))[:, 0]
    assert np.exp(arcs).sum() == pytest.approx(1, abs=0.02)


@given(tree_strategy(10))
def test_any_tree_has_finite_scores(random_parser, heads):
    scores = random_parser.model_scores(make_tagged_words("看" * len(heads)), make_parse(heads))
    assert scores.shape == (1, len(random_parser.model_names)) and np.isfinite(scores).all()


@given(st.lists(st.floats(-9, 9)), st.integers(1, 6))
def test_queue_keeps_best_entries(scores, capacity):
    heap = np.empty((capacity + 1, 2))
    queue.clear_queue(heap, capacity)
    for i, score in enumerate(scores):
        queue.push_candidate(heap, score, i)
    entries = [queue.pop_worst(heap) for _ in scores[:capacity]]
    assert [x for x, _ in entries] == [scores[i] for _, i in entries] == sorted(scores)[-capacity:]


def test_fit_weights_recovers_generating_weights():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, 2))
    errors = rng.gumbel(size=len(values)) * -1 - values[:, 0]  # The true weights are 1 and 0.
    prior = np.full(2, 0.5)
    weights = fit_weights([BeamHistory(np.full(4000, 5), errors, values)], prior, prior)
    assert weights == pytest.approx([1, 0], abs=0.1)


def test_parser_is_accurate_and_independent_of_batching(italian_parser):
    words, gold = generate_treebank(40, seed=1)
    parse = italian_parser.parse(words)
    is_projective = ~find_non_projective_arcs(gold.heads, words.starts)
    assert match_labeled_arcs(gold, parse)[is_projective].mean() > 0.97
    unbatched = Parse.from_parts(
        [italian_parser.parse(words.select_sentences(np.array([i]))) for i in range(40)]
    )
    assert (unbatched.heads == parse.heads).all() and (
        unbatched.confidence == parse.confidence
    ).all()
    assert ((parse.confidence > 0) & (parse.confidence < 1.0001)).all()
    assert (parse.head_options.values[:, 0] == parse.heads).mean() > 0.97


def test_models_without_file_or_language_are_omitted(italian_parser, random_parser):
    assert italian_parser.model_names == ["parsing_cost", "P1", "P2'", "P2"]
    assert random_parser.model_names == [*italian_parser.model_names, "P5"]


def test_each_chinese_function_scores_its_construction(random_parser):
    grammar, heads = random_parser.grammar, [2, 0, 2, 2]
    baseline = random_parser.function_values(make_tagged_words("他看書。"), make_parse(heads))[0]
    for forms, term in {
        "他看嗎。": "particle",
        "三本書。": "classifier",
        "看的書。": "de",
        "把看書。": "coverb",
        "被看書。": "coverb",
    }.items():
        is_selected = [function.when == f"dep.zh_{term}" for function in grammar.functions]
        values = random_parser.function_values(make_tagged_words(forms), make_parse(heads))[0]
        assert (
            any(is_selected)
            and (values[is_selected] < 0).all()
            and (baseline[is_selected] == 0).all()
        )


def test_refinements_are_learned_and_stripped(random_parser):
    assert "dobj\tVERB" in random_parser.grammar.labels
    assert sorted(random_parser.labels) == sorted(["root", *LABELS])
    tags = Batch(random_parser.grammar, make_tagged_words("看的書的")).tags.strings()
    assert tags[1] != tags[3] and tags[0].endswith(("transitive", "clausal"))


def test_valency_prediction_excludes_verbs_gold_tree():
    words = make_tagged_words(*["看書"] * 5, *["走書"] * 5)
    deps = ["root", "dobj"] * 5 + ["root", "nsubj"] * 4 + ["root", "dobj"]
    gold = make_parse([0, 1] * 10, deps)
    valency = Valency.train(Treebank(words, gold))
    for training_parse in None, gold:
        tags = valency.refine_tags(words, training_parse).xpos.strings()
        assert tags[::2] == ["/transitive"] * 5 + ["/intransitive"] * 5 and not any(tags[1::2])
    # A single verb has no other verb to be predicted from, so it gets the first valency.
    words, gold = make_tagged_words("看書"), make_parse([0, 1], ["root", "dobj"])
    valency = Valency.train(Treebank(words, gold))
    assert valency.refine_tags(words).xpos.strings()[0] == "/transitive"
    assert valency.refine_tags(words, gold).xpos.strings()[0] == "/intransitive"


def test_parser_accepts_missing_or_extra_tags(italian_parser):
    def with_xpos(words):
        return replace(words, xpos=words.upos.map(str.lower))

    train, (words, _) = generate_treebank(300), generate_treebank(20, seed=1)
    parser = train_parser(train._replace(words=with_xpos(train.words)))
    without_feats = replace(words, feats=Column.make_absent(len(words)))
    assert (parser.parse(without_feats).heads == parser.parse(with_xpos(words)).heads).all()
    assert (italian_parser.parse(with_xpos(words)).heads == italian_parser.parse(words).heads).all()


def test_long_sentences_become_trees(random_parser):
    random_parser.n, words = 20, make_tagged_words("書" * 1100, "他看的書" * 125)
    assert are_trees(run_member(random_parser, words).heads, words.starts).all()
    with pytest.raises(InputError, match="more than 500 words"):
        next(random_parser.nbest(words))


@pytest.mark.parametrize("forms", [["看"], ["他看"], ["看的", "看"]])
def test_training_succeeds_on_minimal_treebanks(forms):
    heads = [head for sentence in forms for head in range(len(sentence))]
    parser = train_parser(Treebank(make_tagged_words(*forms), make_parse(heads)), language="zh")
    words = make_tagged_words("他看的書。")
    assert are_trees(parser.parse(words).heads, words.starts).all()


def test_state_round_trips_through_msgpack(random_parser):
    loaded, words = ShiChenParser(n=9), make_tagged_words("他把三本書看的嗎。")
    loaded.from_state(srsly.msgpack_loads(srsly.msgpack_dumps(random_parser.to_state())))
    random_parser.n = 9
    for expected, actual in zip(
        next(random_parser.nbest(words)), next(loaded.nbest(words)), strict=True
    ):
        assert (expected == actual).all()


def test_registered_models_and_attributes_are_used(isolated_registries):
    attributes.register(
        "test_title", func=lambda words: words.forms.map(lambda x: "T" * x.istitle())
    )
    models.register("test", func=lambda: [Function("arc", "dep.test_title", "label, head-1.upos")])
    models.register(
        "P5.test.names", func=lambda: [Function("stop", "count", "side", "head.test_title")]
    )
    parser = train_parser(generate_treebank(100), models=["test", "P5"], language="test")
    assert parser.model_names == ["parsing_cost", "test", "P5"]
    assert parser.model_scores(*generate_treebank(5, seed=1)).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (Function("arc move", "label", ""), "events must be"),
        (Function("arc", "", "side"), "needs an outcome"),
        (Function("arc", "label", "parent.tag"), "unknown term 'parent.tag'"),
        (Function("arc", "label", "head.colour"), "No word attribute 'colour'"),
        ("P(label)", "must return a list of Functions"),
    ],
)
def test_invalid_function_is_rejected(isolated_registries, function, message):
    models.register("test_faulty", func=lambda: [function])
    with pytest.raises(InputError, match=message):
        train_parser(generate_treebank(5), models=["test_faulty"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n": MAX_BEAM_SIZE + 1}, "from 1 to 1000"),
        ({"n": 0}, "from 1 to 1000"),
        ({"models": "P1"}, "must be a list"),
        ({"relabel": ["ba"]}, "Unknown relabelling"),
        ({"parsing_cost": "model"}, "needs held_out"),
    ],
)
def test_invalid_settings_are_rejected_at_construction(settings, message):
    with pytest.raises(InputError, match=message):
        ShiChenParser(**settings)


def test_invalid_input_is_rejected(random_parser):
    with pytest.raises(InputError, match="Unknown model 'P6'"):
        train_parser(generate_treebank(5), models=["P6"])
    with pytest.raises(InputError, match="untrained"):
        ShiChenParser().parse(make_tagged_words("看"))
    with pytest.raises(InputError, match="needs a UPOS tag"):
        random_parser.parse(Words.from_forms(["看"]))
    with pytest.raises(InputError, match="Only trees"):
        random_parser.model_scores(make_tagged_words("他看"), make_parse([2, 1]))
