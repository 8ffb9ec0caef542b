"""Reading text, JSON Lines, DocBins and CoNLL as `Doc`s, and writing `Doc`s in any format."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, BinaryIO, TypedDict
from unicodedata import normalize

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..enhanced.conllu import add_graphs
from ..enhanced.graph import Conventions
from ..formats.arrays import batch_by_size, batch_sentences, read_gold, read_words
from ..formats.confidence import add_confidence
from ..formats.files import normalize_lines
from ..formats.layouts import CONLLU, LAYOUTS
from ..formats.nbest import iter_nbest_sentences
from ..formats.offsets import OffsetWriter
from ..formats.sentence import EMPTY, Sentence, as_cell
from ..formats.texts import Fields, ends_paragraph, read_json_lines
from ..pipes.corpus import build_annotated_docs
from ..pipes.enhanced import store_graphs
from ..pipes.export import to_json, to_sentences
from ..pipes.plain_text import tokenize_passage
from ..segment.tokenizer import tokenize_text
from .docbins import deserialize_docs, make_docbin
from .fields import (
    FIELDS_KEY,
    decode_for_docbin,
    encode_json,
    encode_user_data,
    format_id,
    get_stored_fields,
    remove_superseded,
)
from .long_texts import join_docs, split_text
from .sources import Chunk

_MAX_BATCH_DOCS = 200
_MAX_BATCH_TOKENS = 5000


class Context(TypedDict, total=False):
    """What a `Doc` needs for its output, besides its annotation."""

    location: str
    """The file and line, for error messages."""
    fields: Fields
    """The other fields of a JSON Lines record. Absent for a `Doc` that is read with `user_data`."""
    is_continued: bool
    """Whether the next `Doc` is a further part of the same text."""
    starts_document: bool
    """Whether the text's first CoNLL-U sentence has a `newdoc` comment, with the text's `id`."""
    comments: list[str]
    """The other comments of that sentence."""
    offset_writer: OffsetWriter | None
    """Adds the positions of the text's tokens to CoNLL-U. All parts of a text share it."""


Document = tuple[Doc, Context]


def read_documents(nlp: Language, chunk: Chunk, *, offsets: bool = False) -> Iterator[Document]:
    """Yield the unparsed `Doc`s of a chunk of plain text, JSON Lines or a DocBin.

    A long text gives several, which `write_documents` writes as one. With `offsets`, it writes the
    tokens' positions in the text.
    """
    if isinstance(chunk.parts, bytes):
        for doc in deserialize_docs(chunk.parts, nlp.vocab):
            location = f"{chunk.source}: {_describe_doc(doc)}"
            writer = OffsetWriter(doc.text, 0, location) if offsets else None
            yield doc, Context(location=location, starts_document=True, offset_writer=writer)
    elif chunk.format == "jsonl":
        for line_number, line in enumerate(chunk.parts, chunk.line):
            for text, fields in read_json_lines([line], chunk.source, line_number):
                location = f"{chunk.source}:{line_number}"
                context = Context(location=location, fields=fields, starts_document=True)
                context["offset_writer"] = OffsetWriter(text, 0, location) if offsets else None
                yield from _tokenize_parts(nlp, text, context)
    else:
        yield from _read_plain_text(nlp, chunk, chunk.parts, offsets=offsets)


def _read_plain_text(
    nlp: Language, chunk: Chunk, passages: Sequence[str], *, offsets: bool
) -> Iterator[Document]:
    offset, starts_paragraph = chunk.offset, chunk.starts_paragraph
    for passage in passages:
        context = Context(fields={}, comments=["# newpar"] if starts_paragraph else [])
        if offsets:
            is_last = chunk.is_last_source
            context["offset_writer"] = OffsetWriter(passage, offset, chunk.source, is_last=is_last)
            if not offset:
                context["comments"].insert(0, f"# newdoc id = {as_cell(chunk.source)}")
        offset += len(passage)
        text = normalize_lines(passage)
        if chunk.format == "text":
            yield from _tokenize_parts(nlp, text, context)
        elif text.strip():
            starts_paragraph = ends_paragraph(passage)
            yield tokenize_passage(nlp, text, chunk.format), context


def build_documents(sentences: Iterable[Sentence]) -> Iterator[Document]:
    """Yield `Doc`s with the annotation of `sentences`. An invalid tree raises `InputError`."""
    vocab = spacy.blank("xx").vocab
    for batch in batch_sentences(sentences):
        has_arcs = any(set(sentence.get_column("head")) != {EMPTY} for sentence in batch)
        for sentence in batch:
            if sentence.get_column("head").count("0") > 1:
                raise sentence.make_error("the sentence has several roots; a Doc allows only one")
        words, gold = read_words(batch), read_gold(batch) if has_arcs else None
        yield from ((doc, Context()) for doc in build_annotated_docs(vocab, batch, words, gold))


def _describe_doc(doc: Doc) -> str:
    return f"the Doc that starts with {doc[:8].text[:60]!r}"


def _tokenize_parts(nlp: Language, text: str, context: Context) -> Iterator[Document]:
    for part, next_part in pairwise(chain(split_text(nlp, text), [None])):
        assert part is not None
        yield tokenize_text(nlp, part), {**context, "is_continued": next_part is not None}


def write_documents(
    documents: Iterable[Document],
    output_format: str,
    file: BinaryIO,
    sent_id_template: str | None = None,
    *,
    confidence: bool = False,
    nbest: bool = False,
    conventions: Conventions | None = None,
) -> int:
    """Write `documents` to `file`, and return the number of CoNLL sentences written.

    CoNLL output is in NFC. Other formats preserve the text exactly.

    Args:
        output_format: One of `OUTPUT_FORMATS`.
        sent_id_template: Formats a sentence's 0-based index as its ID. By default, IDs start at 1.
        confidence: Write each arc's confidence.
        nbest: Write each CoNLL-U sentence once for each tree of its n-best list.
        conventions: Write the enhanced graphs by these conventions.
    """
    if output_format == "spacy":
        # No `Doc` is referenced during `to_bytes`, which copies the DocBin's arrays several times.
        file.write(make_docbin(_iter_joined_docs(documents, conventions)).to_bytes())
        return 0
    if output_format == "jsonl":
        _write_json_lines(documents, file, conventions, confidence=confidence)
        return 0
    sentence_count, text_index, marked_index = 0, 0, -1
    for batch in _batch_documents(documents):
        text_indices, continued = [], set()
        for index, (_, context) in enumerate(batch):
            text_indices.append(text_index)
            if context.get("is_continued"):
                continued.add(index)
            else:
                text_index += 1
        for doc_index, _, sentence, record in to_sentences([doc for doc, _ in batch], continued):
            doc, context = batch[doc_index]
            if text_indices[doc_index] != marked_index:
                if context.get("starts_document"):
                    suffix = f" id = {text_id}" if (text_id := _get_id(doc, context)) else ""
                    sentence.comments.append(f"# newdoc{suffix}")
                sentence.comments += context.get("comments", ())
            marked_index = text_indices[doc_index]
            sent_id = sent_id_template and sent_id_template.format(sentence_count)
            sentence.add_required_comments(sent_id or sentence_count + 1)
            sentence_count += 1
            if offset_writer := context.get("offset_writer"):
                offset_writer.add_offsets(sentence)
            if confidence:
                add_confidence(sentence, record["head_confidence"], record["dep_confidence"])
            sentence = sentence.to_layout(LAYOUTS.get(output_format, CONLLU))
            trees = iter_nbest_sentences(sentence, record["nbest"]) if nbest else [sentence]
            for output in add_graphs(trees, conventions):
                file.write(normalize("NFC", str(output)).encode(errors="surrogateescape"))
    return sentence_count


def _get_id(doc: Doc, context: Context) -> str:
    if "fields" in context:
        return format_id(context["fields"].get("id", "null"))
    identifier = (get_stored_fields(doc) or {}).get("id")
    return "" if identifier is None else " ".join(str(identifier).split())


def _batch_documents(documents: Iterable[Document]) -> Iterator[list[Document]]:
    return batch_by_size(documents, lambda pair: len(pair[0]), _MAX_BATCH_TOKENS, _MAX_BATCH_DOCS)


def _iter_joined_docs(
    documents: Iterable[Document], conventions: Conventions | None
) -> Iterator[Doc]:
    """Yield one `Doc` for each text, with the record's fields in its `user_data`."""
    parts = []
    for doc, context in documents:
        if conventions is not None and len(doc):
            store_graphs(doc, conventions)
        parts.append(doc)
        if not context.get("is_continued"):
            doc, parts = join_docs(parts), []
            if fields := context.get("fields"):
                doc.user_data[FIELDS_KEY] = decode_for_docbin(fields, context["location"])
            yield doc


def _write_json_lines(
    documents: Iterable[Document],
    file: BinaryIO,
    conventions: Conventions | None,
    *,
    confidence: bool,
) -> None:
    record = _JsonRecord()
    for batch in _batch_documents(documents):
        json_docs = to_json(
            [doc for doc, _ in batch], confidence=confidence, conventions=conventions
        )
        for (doc, context), json_doc in zip(batch, json_docs, strict=True):
            record.append_part(json_doc)
            if not context.get("is_continued"):
                location = context.get("location") or _describe_doc(doc)
                if (fields := context.get("fields")) is None:
                    fields = encode_user_data(doc, location)
                record.write_line(fields, location, file)
                record = _JsonRecord()


class _JsonRecord:
    """One output line. The tokens of a text's later parts are compressed, to save memory."""

    def __init__(self) -> None:
        self._json_doc: dict[str, Any] = {}
        self._texts: list[str] = []
        self._compressed_tokens: list[bytes] = []
        self._character_count = self._token_count = 0

    def append_part(self, json_doc: dict[str, Any]) -> None:
        if not self._json_doc:
            self._json_doc = json_doc
        else:
            for span in *json_doc["sents"], *json_doc["tokens"]:
                span["start"] += self._character_count
                span["end"] += self._character_count
            for token in json_doc["tokens"]:
                for key in token.keys() & {"id", "head"}:
                    token[key] += self._token_count
            self._json_doc["sents"] += json_doc["sents"]
            encoded = f", {encode_json(json_doc['tokens'])[1:-1]}".encode()
            self._compressed_tokens.append(zlib.compress(encoded, level=1))
        self._texts.append(json_doc["text"])
        self._character_count += len(json_doc["text"])
        self._token_count += len(json_doc["tokens"])

    def write_line(self, fields: Fields, location: str, file: BinaryIO) -> None:
        json_doc = self._json_doc | {"text": "".join(self._texts)}
        fields = remove_superseded(fields, json_doc, location)
        members = "".join(f"{encode_json(key)}: {source}, " for key, source in fields.items())
        line = f"{{{members}{encode_json(json_doc)[1:]}\n".encode()
        if self._compressed_tokens:
            # Only this package's components ran, so `tokens` is the last key.
            file.write(line.removesuffix(b"]}\n"))
            file.writelines(map(zlib.decompress, self._compressed_tokens))
            line = b"]}\n"
        file.write(line)
