"""`ParserEngine` without a pipeline, and the types that it passes between its stages."""

from dataclasses import fields, replace

import numpy as np
import pytest
import spacy

from spacy_ensemble.engine import Decoding, ParseContext, ParserEngine
from spacy_ensemble.errors import InputError
from spacy_ensemble.parsers.group import MemberGroup
from spacy_ensemble.types import Column, Parse, Treebank, Words

from .helpers import make_parse


class ChainParser:
    """Attaches each word to the previous one, and predicts upper-case forms as lemmas."""

    def parse(self, words):
        tags = {"upos": words.forms.map(lambda form: "X"), "lemmas": words.forms.map(str.upper)}
        return replace(make_parse((words.positions - 1).tolist()), tags=tags)


class FailingParser:
    def __init__(self, error):
        self.error = error

    def parse(self, words):
        raise self.error


spacy.registry.misc.register("tests.ChainParser.v1", func=ChainParser)
WORDS = Words.from_forms([["a", "b", "c"], ["d"]])


def test_engine_combines_embedded_and_external_members():
    engine = ParserEngine(MemberGroup({"chain": ChainParser()}), member_names=["chain", "x", "y"])
    context = ParseContext(run_external_member=lambda name, words: make_parse([2, 0, 2, 0]))
    parse, member_parses = engine.parse(WORDS, context, Decoding("vote"))
    assert parse.heads.tolist() == [2, 0, 2, 0]
    assert member_parses["chain"].heads.tolist() == [0, 1, 2, 0]
    assert parse.tags["lemmas"].strings() == ["A", "B", "C", "D"]


def test_any_predicted_tag_column_reaches_doc_and_conllu(run_cli, tmp_path):
    nlp = spacy.blank("xx")
    members = {"chain": {"@misc": "tests.ChainParser.v1"}}
    nlp.add_pipe("ensemble_parser", config={"members": members})
    assert [token.lemma_ for token in nlp("a b")] == ["A", "B"]

    nlp.to_disk(tmp_path / "model")
    (tmp_path / "input.conllu").write_text("1\ta" + "\t_" * 8 + "\n\n")
    status, output, _ = run_cli("parse", tmp_path / "input.conllu", "--model", tmp_path / "model")
    assert status == 0 and "1\ta\tA\tX\t" in output


def test_member_programming_error_keeps_type_and_traceback():
    engine = ParserEngine(MemberGroup({"broken": FailingParser(KeyError("bug"))}))
    with pytest.raises(KeyError, match="member 'broken'") as caught:
        engine.run_members(WORDS, ParseContext())
    assert caught.traceback[-1].name == "parse"


def test_member_input_error_names_the_member():
    engine = ParserEngine(MemberGroup({"strict": FailingParser(InputError("bad input"))}))
    with pytest.raises(InputError, match=r"^Member 'strict': bad input$"):
        engine.run_members(WORDS, ParseContext())


def test_words_take_keeps_every_field():
    words = replace(
        WORDS,
        spaces=np.array([True, True, True, False]),
        vectors=np.eye(4),
        lemmas=WORDS.forms,
        originals=WORDS.forms,
        context=np.arange(8).reshape(4, 2),
        fixed=Parse(np.array([-1, -1, -1, 0]), Column.make_absent(4)),
        fixed_upos=WORDS.forms,
    )
    selected = words.select_sentences(np.array([1]))
    assert all(vars(selected)[field.name] is not None for field in fields(Words))
    assert selected.context.tolist() == [[6, 7]] and selected.fixed.heads.tolist() == [0]


def test_confidence_does_not_mask_training_arcs():
    gold = replace(make_parse([0, 1, 2, 0]), confidence=np.zeros(4))
    masked = replace(gold, loss_mask=np.array([True, False, True, False]))
    treebank = Treebank.from_parts([Treebank(WORDS, gold), Treebank(WORDS, masked)])
    assert treebank.loss_mask.tolist() == [True] * 4 + [True, False, True, False]
