"""`Doc`s for the passages of plain-text files."""

import numpy as np
from spacy.attrs import SENT_START
from spacy.language import Language
from spacy.tokens import Doc

from ..formats.texts import split_tokens
from ..segment.tokenizer import tokenize_text


def tokenize_passage(nlp: Language, passage: str, text_format: str | None) -> Doc:
    """Return the `Doc` of a non-blank `passage`, with what its format says about its boundaries.

    Args:
        nlp: Supplies the tokenizer and the vocabulary.
        passage: A result of `read_passages`, with `\\n` as its line end.
        text_format: With `lines`, the `Doc` is one sentence. With `tokens`, it also has the
            passage's tokens. With any other value, its sentences are unknown.
    """
    if text_format == "tokens":
        tokens = split_tokens(passage)
        doc = Doc(nlp.vocab, words=tokens, spaces=[True] * (len(tokens) - 1) + [False])
    elif text_format == "lines":
        doc = tokenize_text(nlp, passage.strip())
    else:
        return tokenize_text(nlp, passage)
    flags = np.where(np.arange(len(doc)) == 0, 1, -1).astype(np.uint64)
    return doc.from_array([SENT_START], flags)  # type: ignore[arg-type]
