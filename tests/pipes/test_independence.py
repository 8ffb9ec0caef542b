"""A `Doc`'s result depends neither on its batch nor on other threads."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import spacy
from spacy.tokens import Doc

from ..helpers import get_token_arcs

THREAD_COUNT = 8


def test_first_calls_from_threads_match_serial_calls():
    texts = [f"Ann saw {count} men with hats. They left." for count in range(THREAD_COUNT)]
    for _ in range(3):
        nlp = spacy.blank("en")
        nlp.add_pipe("ensemble_parser")
        barrier = Barrier(THREAD_COUNT)

        def parse_text(text, nlp=nlp, barrier=barrier):
            barrier.wait()
            return nlp(text)

        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            docs = list(pool.map(parse_text, texts))
        assert [doc.user_data for doc in docs] == [nlp(text).user_data for text in texts]


@pytest.mark.parametrize("translated_index", [0, 1])
def test_only_lexicalized_docs_of_a_batch_are_translated(
    model_directory, tmp_path, translated_index
):
    (tmp_path / "words.tsv").write_text("sieht\tvede\nder\til\nKater\tgatto\n")
    nlp = spacy.load(model_directory)
    config = {"lexicon": str(tmp_path / "words.tsv")}
    lexicalizer = nlp.add_pipe("translation_lexicalizer", first=True, config=config)
    parser = nlp.get_pipe("ensemble_parser")

    def make_docs():
        docs = [nlp.make_doc("Anna sieht der Kater della casa.") for _ in range(2)]
        lexicalizer(docs[translated_index])
        return docs

    batch = list(parser.pipe(make_docs()))
    assert [doc.user_data for doc in batch] == [parser(doc).user_data for doc in make_docs()]
    assert batch[translated_index][1]._.translated_form == "vede"
    assert batch[1 - translated_index][1]._.translated_form is None


def test_earlier_tree_is_recorded_whatever_else_the_batch_holds(nlp):
    def make_docs():
        words = ["Anna", "dorme", "."]
        parsed = Doc(nlp.vocab, words=words, heads=[0, 0, 0], deps=["ROOT", "dep", "dep"])
        return [parsed, Doc(nlp.vocab, words=words), nlp(Doc(nlp.vocab, words=words))]

    batch, separate = list(nlp.pipe(make_docs())), list(map(nlp, make_docs()))
    assert [doc.user_data for doc in batch] == [doc.user_data for doc in separate]
    assert list(map(get_token_arcs, batch)) == list(map(get_token_arcs, separate))
