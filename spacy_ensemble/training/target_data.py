"""The data of a target language that has no treebank: text, parallel text and a few trees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from spacy.language import Language

from ..formats.arrays import read_words
from ..formats.sentence import Sentence
from ..pipes.doc_reader import read_docs
from ..pipes.tokens import TokenBatch
from ..segment.contractions import expand_contractions, lookup_contraction
from ..segment.segmenter import SegmentationData, segment_by_punctuation
from ..segment.tokenizer import tokenize_text
from ..transfer.alignment import align
from ..transfer.contractions import find_contractions
from ..transfer.lexicon import Lexicon
from ..transfer.projection import find_aligned_rows
from ..transfer.punctuation import attach_punctuation, has_ud_punctuation
from ..transfer.tokenizer import split_into_tokens
from ..types import ABSENT, Ints, Treebank, Words

MAX_SELF_TRAINING_LENGTH = 80
"""Longer sentences are rarely parsed accurately enough to train on."""


def is_tagged(words: Words) -> bool:
    """Return whether all `words` have a UPOS tag."""
    return not words.upos.match_value(ABSENT).any()


@dataclass
class TargetLanguageData:
    """Sentences of the target language.

    Attributes:
        trees: Gold trees to train on.
        dev: Gold trees to fit the combiner to.
        pairs: Sentences, each with its translation into the source language.
        words: The words of each CoNLL file, with any tags.
        sentences: The sentences of the plain-text files.
    """

    trees: Treebank | None
    dev: Treebank | None
    pairs: list[tuple[str, str]]
    words: list[Words] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)

    @property
    def raw_sentences(self) -> list[str]:
        """All untokenized target sentences: `sentences`, then those of `pairs`."""
        return [*self.sentences, *(sentence for sentence, _ in self.pairs)]

    def add_paragraphs(self, nlp: Language, paragraphs: Iterable[str]) -> None:
        """Tokenize `paragraphs` with `nlp`, split them at punctuation, and extend `sentences`."""
        for doc in (tokenize_text(nlp, text) for text in paragraphs if text.strip()):
            bounds = read_docs([doc], segment_by_punctuation).bounds.tolist()
            texts = (" ".join(doc[start:end].text.split()) for start, end in pairwise(bounds))
            self.sentences += filter(None, texts)

    def add_lines(self, lines: Iterable[str]) -> None:
        """Extend `sentences` by each of `lines` that is not blank."""
        self.sentences += filter(None, (" ".join(line.split()) for line in lines))

    def add_conll_sentences(self, sentences: Iterable[Sentence]) -> None:
        """Append the words and tags of `sentences`, if there are any, to `words`."""
        if sentences := list(sentences):
            self.words.append(read_words(sentences))

    def normalize_punctuation(self, treebank: Treebank) -> Treebank:
        """Return `treebank` with UD's punctuation attachment, unless the target trees differ."""
        if all(map(has_ud_punctuation, filter(None, (self.trees, self.dev)))):
            return attach_punctuation(treebank)
        return treebank


class AlignedWords(NamedTuple):
    """Tokenized parallel text.

    Attributes:
        words: The target sentences.
        translations: The source sentences.
        links: (word_count,) the aligned row of `translations` for each of `words`, or -1.
    """

    words: Words
    translations: Words
    links: Ints


def tokenize_sentences(sentences: Iterable[str], *, split_contractions: bool) -> list[list[str]]:
    """Return the forms of each of `sentences`, with contractions split if `split_contractions`."""
    tokenized = list(map(split_into_tokens, sentences))
    contractions = find_contractions(tokenized) if split_contractions else {}
    return [expand_contractions(tokens, contractions)[0] for tokens in tokenized]


def align_sentence_pairs(
    pairs: Sequence[tuple[str, str]], lexicon: Lexicon, *, split_contractions: bool
) -> AlignedWords | None:
    """Tokenize `pairs` as `tokenize_sentences` does, and align their words with `lexicon`.

    Returns:
        The pairs whose sides have 1 to `MAX_SELF_TRAINING_LENGTH` words, or None if none has.
    """
    sides = (
        tokenize_sentences(side, split_contractions=split_contractions)
        for side in zip(*pairs, strict=True)
    )
    tokenized_pairs = [
        pair
        for pair in zip(*sides, strict=True)
        if all(0 < len(forms) <= MAX_SELF_TRAINING_LENGTH for forms in pair)
    ]
    if not tokenized_pairs:
        return None
    words, translations = map(Words.from_forms, zip(*tokenized_pairs, strict=True))
    links = find_aligned_rows(words, translations, align(tokenized_pairs, lexicon))
    return AlignedWords(words, translations, links)


def build_segmentation_data(
    nlp: Language, sentences: Sequence[str], *, split_contractions: bool
) -> SegmentationData:
    """Return `sentences`, tokenized by `nlp`, as training data for a segmenter.

    With `split_contractions`, the contractions found in `sentences` are multiword tokens.
    """
    tokens = TokenBatch([tokenize_text(nlp, sentence + " ") for sentence in sentences])
    words = tokens.as_words(tokens.doc_starts)
    tokenized = list(map(split_into_tokens, sentences))
    contractions = find_contractions(tokenized) if split_contractions else {}
    splits = (lookup_contraction(form, contractions) for form in words.forms.values)
    return SegmentationData(words, np.fromiter(splits, object)[words.forms.ids])
