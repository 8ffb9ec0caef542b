"""`parse --use-tags` and `parse --retag`."""

import pytest
from spacy.tokens import Doc, DocBin

from spacy_ensemble.pipes.base import ParserPipe

from ..commands import run_command, run_failing_command
from ..synthetic_treebank import parse_conll_text

WORDS = "# global.columns = FORM UPOS\nAnna\tPROPN\nporta\tNOUN\nlibro\t_\n"


@pytest.fixture
def fixed_tags(monkeypatch):
    """Each parsed batch's fixed UPOS: by token for `Doc`s, and else a list or None."""
    batches, parse_words = [], ParserPipe.parse_words

    def record_tags(self, words, doc_batch=None):
        file_tags = words.fixed_upos and words.fixed_upos.strings()
        batches.append(doc_batch.tokens.fixed_pos if doc_batch else file_tags)
        return parse_words(self, words, doc_batch)

    monkeypatch.setattr(ParserPipe, "parse_words", record_tags)
    return batches


def test_given_tags_are_evidence_only_on_request(run_cli, model_directory, tmp_path, fixed_tags):
    (path := tmp_path / "in.conllu").write_text(WORDS)
    command = "parse", path, "--model", model_directory
    run_command(run_cli, *command)
    (sentence,) = parse_conll_text(run_command(run_cli, *command, "--use-tags", "--retag"))
    assert fixed_tags == [None, ["PROPN", "NOUN", ""]]
    assert sentence.get_column("upos")[:2] == ["PROPN", "NOUN"]
    assert "feats" in sentence.header.columns

    path.write_text(WORDS.replace("NOUN", "NN"))
    assert "in.conllu:3" in run_failing_command(run_cli, *command, "--use-tags")


def test_tags_of_a_docbin_are_evidence_and_do_not_stay_fixed(
    run_cli, nlp, model_directory, tmp_path, fixed_tags
):
    doc = Doc(nlp.vocab, words=["Anna", "porta", "libro"], pos=["PROPN", "NOUN", ""])
    DocBin(docs=[doc]).to_disk(tmp_path / "in.spacy")
    options = "--model", model_directory, "--use-tags", "-o", tmp_path / "out.spacy"
    run_command(run_cli, "parse", tmp_path / "in.spacy", *options)
    (parsed,) = DocBin().from_disk(tmp_path / "out.spacy").get_docs(nlp.vocab)
    assert [token._.fixed_pos for token in parsed] == [None] * 3
    assert fixed_tags == [{0: "PROPN", 1: "NOUN"}]
