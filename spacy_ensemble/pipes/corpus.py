"""Treebank sentences as `Doc`s and `Example`s, with their multiword tokens."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab

from ..errors import InputError
from ..formats.arrays import batch_sentences, read_gold, read_words
from ..formats.reader import read_conll
from ..formats.sentence import EMPTY, Sentence, Token
from ..segment.characters import is_unspaced_script
from ..trees.validity import are_trees
from ..types import Parse, Words, compute_offsets
from .doc_reader import DocBatch
from .doc_writer import write_records, write_tokens
from .examples import PARAGRAPH_END_KEY
from .tokens import TokenBatch


def infer_spacing(sentence: Sentence) -> list[Token]:
    """Return the tokens of `sentence`, with the spacing of its text even if MISC lacks it.

    The spacing then comes from `# text`. If that has none either, a script without spaces between
    words keeps them only between alphanumeric characters of other scripts.
    """
    tokens = sentence.tokens
    if not all(token.space_after for token in tokens):
        return tokens
    forms = [token.form for token in tokens]
    chunks = (sentence.metadata.get("text") or "").split()
    solid_forms = ["".join(form.split()) for form in forms]
    if "".join(chunks) == "".join(solid_forms) and len(chunks) < len(forms):
        chunk_ends = set(accumulate(map(len, chunks)))
        spaces = [end in chunk_ends for end in accumulate(map(len, solid_forms))]
    elif is_unspaced_script("".join(form[:1] for form in forms)):
        edges = [form[-1:] + next_form[:1] for form, next_form in pairwise([*forms, "."])]
        spaces = [edge.isalnum() and not any(map(is_unspaced_script, edge)) for edge in edges]
    else:
        return tokens
    return [x._replace(space_after=space) for x, space in zip(tokens, spaces, strict=True)]


def _build_surface_docs(
    vocab: Vocab, sentences: Sequence[Sentence], words: Words, *, should_infer_spacing: bool = False
) -> DocBatch:
    """Return an unannotated `Doc` of surface tokens for each sentence, as a batch."""
    sentence_tokens = [infer_spacing(x) if should_infer_spacing else x.tokens for x in sentences]
    docs = [
        Doc(
            vocab,
            words=[token.form for token in tokens],
            spaces=[token.space_after for token in tokens],
            sent_starts=[i == 0 for i in range(len(tokens))],
        )
        for tokens in sentence_tokens
    ]
    tokens = TokenBatch(docs)
    sizes = np.array([token.size for entries in sentence_tokens for token in entries])
    whitespace_rows = np.flatnonzero(tokens.is_whitespace)[:1]
    for row, index in zip(whitespace_rows, tokens.get_doc_indices(whitespace_rows), strict=True):
        word = sizes[tokens.doc_starts[index] : row].sum()
        raise sentences[index].make_error("FORM is only whitespace", word)
    return DocBatch(tokens, tokens.doc_starts, sizes, words, {})


def build_input_docs(vocab: Vocab, sentences: Sequence[Sentence], words: Words) -> list[Doc]:
    """Return a `Doc` to parse for each of `sentences`, whose record has its `words` and tags."""
    doc_batch = _build_surface_docs(vocab, sentences, words)
    write_records(doc_batch, None, {})
    return doc_batch.tokens.docs


def build_annotated_docs(
    vocab: Vocab,
    sentences: Sequence[Sentence],
    words: Words,
    parse: Parse | None,
    members: Mapping[str, Parse] | None = None,
    *,
    should_infer_spacing: bool = False,
) -> list[Doc]:
    """Return a `Doc` for each sentence, with all the annotation that spaCy can hold.

    Args:
        vocab: The vocabulary of the `Doc`s.
        sentences: The sentences of a file.
        words: Their words.
        parse: Their trees, if they have any.
        members: The members' parses to record, by name.
        should_infer_spacing: Whether the text's spacing comes from `infer_spacing`.
    """
    doc_batch = _build_surface_docs(
        vocab, sentences, words, should_infer_spacing=should_infer_spacing
    )
    if parse is not None:
        parse = replace(parse, tags={"upos": words.upos, "feats": words.feats, **parse.tags})
        write_tokens(doc_batch, parse)
    write_records(doc_batch, parse, members or {})
    for doc, sentence in zip(doc_batch.tokens.docs, sentences, strict=True):
        _add_lemmas_and_tags(doc, sentence)
    return doc_batch.tokens.docs


def _add_lemmas_and_tags(doc: Doc, sentence: Sentence) -> None:
    """Copy LEMMA and XPOS to the tokens that are one word."""
    lemmas, tags = sentence.get_annotation("lemma"), sentence.get_annotation("xpos")
    offsets = compute_offsets([token.size for token in sentence.tokens]).tolist()
    for token, start, end in zip(doc, offsets, offsets[1:], strict=False):
        if end - start == 1:
            token.lemma_ = lemmas[start] if lemmas[start] != EMPTY or token.text == EMPTY else ""
            token.tag_ = tags[start] if tags[start] != EMPTY else ""


def batch_single_root_sentences(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Yield batches of those `sentences` that have one root. Other invalid trees are errors."""
    skipped = []
    for batch in batch_sentences(sentences):
        is_tree = are_trees(read_gold(batch).heads, compute_offsets([len(s.words) for s in batch]))
        skipped += [f"{batch[i].source}:{batch[i].line}" for i in np.flatnonzero(~is_tree)]
        if is_tree.any():
            yield [batch[i] for i in np.flatnonzero(is_tree)]
    if skipped:
        message = f"Left out {len(skipped)} sentence(s) with several roots, first at {skipped[0]}"
        warnings.warn(message, stacklevel=2)


def as_examples(
    nlp: Language, sentences: Sequence[Sentence], *, use_tokenizer: bool, tags: bool = False
) -> Iterator[Example]:
    """Return an `Example` of `nlp` for each of `sentences`, as `TreebankCorpus` describes.

    `use_tokenizer` and `tags` are its `raw` and `tags`.
    """
    words = read_words(sentences)
    references = build_annotated_docs(
        nlp.vocab, sentences, words, read_gold(sentences), should_infer_spacing=use_tokenizer
    )
    if use_tokenizer:
        for reference, next_sentence in zip(references, sentences[1:], strict=False):
            if any(x.startswith(("# newpar", "# newdoc")) for x in next_sentence.comments):
                reference.user_data[PARAGRAPH_END_KEY] = True
        return map(Example, [nlp.make_doc(x.text) for x in references], references, strict=True)
    if not tags:
        words = words.remove_tags()
    return map(Example, build_input_docs(nlp.vocab, sentences, words), references, strict=True)


@dataclass
class TreebankCorpus:
    """A reader for `[corpora]`: called with a pipeline, it yields an `Example` per sentence.

    Attributes:
        path: A CoNLL file.
        format: Its format. By default, the extension decides.
        encoding: Its text encoding.
        raw: Whether the pipeline gets its tokenizer's tokens, which the segmenter should learn
            from, and not the gold words and sentences.
        tags: Whether the pipeline gets the gold words' tags.
        limit: The maximum number of sentences, or 0 for all.
    """

    path: str | Path | None
    format: str | None = None
    encoding: str = "utf-8"
    raw: bool = False
    tags: bool = False
    limit: int = 0

    def __call__(self, nlp: Language) -> Iterator[Example]:
        if self.path is None:
            raise InputError("The corpus has no path: set it, as in --paths.train train.conllu")
        sentences = islice(read_conll(self.path, self.format, self.encoding), self.limit or None)
        for batch in batch_single_root_sentences(sentences):
            yield from as_examples(nlp, batch, use_tokenizer=self.raw, tags=self.tags)
