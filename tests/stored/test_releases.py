"""Each archive has a narrow pipeline that a release trained on assets/sample, and its `Doc`s."""

import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


def get_token_annotations(docs):
    return [(t.head.i, t.dep_, t.pos_, t.lemma_) for doc in docs for t in doc]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda x: x.stem)
def test_released_pipeline_loads_and_reproduces_its_parses(archive, tmp_path):
    if "transformer" in archive.stem:
        pytest.importorskip("transformers")
    shutil.unpack_archive(archive, tmp_path)
    nlp = spacy.load(tmp_path)
    stored = DocBin(store_user_data=True).from_disk(tmp_path / "parsed.spacy")
    expected = list(stored.get_docs(nlp.vocab))
    assert all(len(doc[:]._.nbest) == 2 for doc in expected)
    starts = ([token.is_sent_start for token in doc] for doc in expected)
    actual = [
        nlp(
            Doc(
                nlp.vocab, [t.text for t in doc], sent_starts=sent_starts, pos=[t.pos_ for t in doc]
            )
        )
        for doc, sent_starts in zip(expected, starts, strict=True)
    ]
    assert get_token_annotations(actual) == get_token_annotations(expected)
    confidence = [[t._.dep_confidence for doc in docs for t in doc] for docs in (actual, expected)]
    assert confidence[0] == pytest.approx(confidence[1], abs=0.02)


def test_released_tokenizer_reproduces_its_tokens(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "0.3.0.zip", tmp_path)
    nlp = spacy.load(tmp_path)
    assert nlp.tokenizer.model is not None
    for doc in DocBin().from_disk(tmp_path / "parsed.spacy").get_docs(nlp.vocab):
        assert [token.text for token in nlp.make_doc(doc.text)] == [token.text for token in doc]
