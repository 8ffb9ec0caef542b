import numpy as np
import spacy
from spacy.tokens import Doc

from spacy_ensemble.pipes.doc_reader import DocBatch
from spacy_ensemble.pipes.doc_writer import write_tokens
from spacy_ensemble.pipes.tokens import TokenBatch
from spacy_ensemble.types import Column, Parse, Words


def test_multiword_token_gets_all_lemmas_and_the_other_tags_of_its_anchor_word():
    doc = Doc(spacy.blank("it").vocab, words=["della", "\n", "casa"], lemmas=["", "", "given"])
    tokens, words = TokenBatch([doc]), Words.from_forms([["di", "la", "casa"]])
    tags = {
        "upos": Column.of(["ADP", "DET", "NOUN"]),
        "feats": Column.of(["_", "Definite=Def", "Number=Sing"]),
        "xpos": Column.of(["E", "RD", "S"]),
        "lemmas": Column.of(["di", "il", "casa"]),
    }
    parse = Parse(np.array([3, 3, 0]), Column.of(["case", "det", "root"]), tags=tags)
    write_tokens(DocBatch(tokens, tokens.doc_starts, np.array([2, 0, 1]), words, {}), parse)
    assert [(x.head.i, x.dep_, x.pos_, str(x.morph), x.tag_, x.lemma_) for x in doc] == [
        (2, "case", "ADP", "", "E", "di il"),
        (0, "dep", "SPACE", "", "", ""),
        (2, "ROOT", "NOUN", "Number=Sing", "S", "given"),
    ]
