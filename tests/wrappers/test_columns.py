"""The XPOS, LEMMA and FEATS that command-line parsers receive."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import srsly

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.writer import format_conll
from spacy_ensemble.types import Column, Words
from spacy_ensemble.wrappers import command
from spacy_ensemble.wrappers.columns import ColumnUsage
from spacy_ensemble.wrappers.tools import DesrParser, MaltParser, MateParser

from ..synthetic_treebank import generate_treebank
from .test_commands import FAKE_PARSER_COMMAND

TREEBANK = generate_treebank(8)
WORDS = TREEBANK.words
"""These have UPOS and FEATS, and no XPOS or LEMMA."""
ANNOTATED = replace(WORDS, xpos=WORDS.upos.map(str.lower), lemmas=WORDS.forms)
UPOS, XPOS, NO_XPOS = WORDS.upos.strings(), ANNOTATED.xpos.strings(), [""] * len(WORDS)


@pytest.fixture
def sent_xpos(monkeypatch):
    """The XPOS column of each file that is written for a command."""
    columns = []

    def record_words(words, *arguments):
        columns.append(words.xpos.strings())
        return format_conll(words, *arguments)

    monkeypatch.setattr(command, "format_conll", record_words)
    return columns


def load_parser(parser_class, state):
    parser = parser_class(jar=FAKE_PARSER_COMMAND[1], java=FAKE_PARSER_COMMAND)
    parser.from_state(srsly.msgpack_loads(srsly.msgpack_dumps(state)))
    parser.consent.mark_granted()
    return parser


def train_parser(parser_class, words, **settings):
    parser = parser_class(jar=FAKE_PARSER_COMMAND[1], java=FAKE_PARSER_COMMAND, **settings)
    parser.train(TREEBANK._replace(words=words))
    return load_parser(parser_class, parser.to_state())


@pytest.mark.parametrize(("words", "ignored"), [(WORDS, []), (ANNOTATED, ["xpos", "lemma"])])
def test_model_trained_without_xpos_always_gets_upos(sent_xpos, words, ignored):
    parser = train_parser(MaltParser, words, ignored_columns=ignored)
    parser.parse(WORDS)
    parser.parse(ANNOTATED)
    assert sent_xpos == [UPOS] * 3


@pytest.mark.parametrize(
    ("parser_class", "names"), [(MaltParser, "XPOS and LEMMA"), (MateParser, "LEMMA")]
)
def test_missing_training_columns_raise(parser_class, names):
    parser = train_parser(parser_class, ANNOTATED)
    assert len(parser.parse(ANNOTATED).heads) == len(WORDS)
    for words in WORDS, Words.from_parts([ANNOTATED, WORDS]):
        with pytest.raises(InputError, match=f"reads {names}, which the input lacks"):
            parser.parse(words)


def test_partly_annotated_column_is_optional():
    usage = ColumnUsage.from_training_words(Words.from_parts([ANNOTATED, WORDS]))
    assert list(usage.required) == ["feats"]
    assert usage.convert_words(Words.from_parts([ANNOTATED, WORDS])).xpos.strings() == XPOS + UPOS


def test_empty_feats_are_missing_only_in_a_large_batch():
    words = generate_treebank(30).words
    words = replace(words, feats=Column.of(["_"] * len(words)))
    ColumnUsage(["feats"]).check_words(words.select_sentences(np.array([0])))
    with pytest.raises(InputError, match="reads FEATS"):
        ColumnUsage(["feats"]).check_words(words)


def test_conllx_gets_upos_as_xpos_unless_saved_with_version_1(sent_xpos, tmp_path):
    (tmp_path / "model").write_text("dep")
    parser = DesrParser(str(tmp_path / "model"), FAKE_PARSER_COMMAND)
    parser.parse(WORDS)
    parser.parse(ANNOTATED)
    parser.from_state({"version": 1, "files": parser.files})
    parser.from_state(parser.to_state())
    parser.consent.mark_granted()
    parser.parse(WORDS)
    assert sent_xpos == [UPOS, XPOS, NO_XPOS]


@pytest.mark.parametrize(
    ("fine_tag", "expected"),
    [
        ("S", ColumnUsage(["xpos"])),
        ("NOUN", ColumnUsage([], ["xpos"], fills_xpos=True)),
        ("_", ColumnUsage([])),
    ],
)
def test_malt_column_usage_is_read_from_model_file(fine_tag, expected):
    model = io.BytesIO()
    with zipfile.ZipFile(model, "w") as archive:
        archive.writestr("m/features.xml", "<feature>InputColumn(POSTAG, Stack[0])</feature>")
        tables = f"CPOSTAG\n1\tNOUN\n\nPOSTAG\n1\t{fine_tag}\n\nLEMMA\n1\tcasa\n\n"
        archive.writestr("m/symboltables.sym", f"\tPOSTAG\t1\tone\n\n{tables}")
    parser = load_parser(MaltParser, {"version": 1, "files": {"model/m.mco": model.getvalue()}})
    assert parser.get_column_usage() == expected


def test_invalid_setting_and_state_version_raise():
    with pytest.raises(InputError, match="ignored_columns"):
        MaltParser(ignored_columns=["upos"])
    with pytest.raises(InputError, match="version 3"):
        load_parser(MaltParser, {"version": 3, "files": {}})
