"""A teacher's segmentation of plain text, as `Example`s for a student's tokenizer and segmenter."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import InputError
from ..formats.layouts import CONLLU
from ..formats.sentence import EMPTY, Row, Sentence
from ..pipes.corpus import build_input_docs
from ..pipes.examples import PARAGRAPH_END_KEY
from ..types import Words
from .label_store import Surface
from .labelling import StoredLabels

SAMPLE_WORDS = 300_000
"""The approximate maximum size of the sample."""


def _build_row(form: str, whitespace: str) -> Row:
    cells = {"form": form, "misc": EMPTY if whitespace else "SpaceAfter=No"}
    return [cells.get(name, EMPTY) for name in CONLLU.columns]


def _iter_sentences(words: Words, surface: Surface) -> Iterator[Sentence]:
    """Yield the sentences of `words`, with no other annotation than their surface tokens."""
    whitespace, multiword_forms = surface.whitespace.strings(), surface.multiword_forms.strings()
    rows = list(map(_build_row, words.forms.strings(), whitespace, strict=True))
    sizes = surface.sizes.tolist()
    for start, end in pairwise(words.starts.tolist()):
        ranges = {
            i - start: (sizes[i], _build_row(multiword_forms[i], whitespace[i]))
            for i in range(start, end)
            if sizes[i] > 1
        }
        yield Sentence(CONLLU, [], rows[start:end], rows[start:end], ranges=ranges)


def _build_references(nlp: Language, words: Words, surface: Surface) -> list[Doc]:
    """Return a `Doc` for each sentence of `words`. One before a blank line ends its paragraph."""
    references = build_input_docs(nlp.vocab, list(_iter_sentences(words, surface)), words)
    token_rows = np.flatnonzero(surface.sizes)
    last_tokens = token_rows[token_rows.searchsorted(words.starts[1:]) - 1]
    separators = surface.whitespace.take(last_tokens).strings()
    for reference, separator in zip(references, separators, strict=True):
        if separator.count("\n") > 1:
            reference.user_data[PARAGRAPH_END_KEY] = True
    return references


def sample_text_examples(nlp: Language, labels: StoredLabels) -> list[Example]:
    """Return an `Example` without a tree for the first sentences of each shard of plain text.

    Raises:
        InputError: If no shard of `labels` has its original text.
    """
    shards = [shard for shard in labels.text_shards if shard.has_surface]
    if not shards:
        raise InputError(
            "--teach-segmentation needs plain text in --text, and a teacher that has a segmenter"
        )
    fraction = min(SAMPLE_WORDS / sum(shard.word_count for shard in shards), 1)
    references = []
    for shard in shards:
        indices = np.arange(math.ceil(fraction * shard.sentence_count))
        words = labels.store.read_treebank(shard).words.select_sentences(indices)
        surface = labels.store.read_surface(shard).take(np.arange(len(words)))
        references += _build_references(nlp, words, surface)
    return [Example(nlp.make_doc(reference.text), reference) for reference in references]
