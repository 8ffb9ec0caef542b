"""Parsing chunks in a worker, with a pipeline that is loaded once."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, count, starmap
from pathlib import Path
from typing import BinaryIO

from spacy.language import Language
from spacy.tokens import Doc, Token
from threadpoolctl import ThreadpoolController

from .. import __version__
from ..combine import constraints
from ..errors import InputError
from ..formats.arrays import batch_sentences, find_word, write_parse
from ..formats.layouts import CONLL09, LAYOUTS
from ..formats.nbest import read_fixed_arcs
from ..formats.sentence import Sentence
from ..formats.stale import clear_tags
from ..pipes.base import ParserPipe
from ..pipes.corpus import build_annotated_docs
from ..pipes.english import MODEL_DIRECTORY
from ..pipes.ensemble import EnsembleParser
from ..pipes.lexicalizer import use_lexicon
from ..pipes.loading import as_ensemble, load_pipeline, read_input_words
from ..transfer.lexicon import Lexicon
from ..types import Parse, Words
from .documents import Context, Document, read_documents, write_documents
from .job import SENTENCE_NUMBER_TEMPLATE, ChunkResult, JobSettings, WorkerInfo
from .sources import Chunk
from .streams import write_parsed

_MAX_NEW_STRINGS = 50_000
"""After the vocabulary has grown by this many strings, each chunk frees its new ones."""
_MIN_CHUNK_WORDS = 100
_TAG_KEYS = {"lemma": "lemmas", "upos": "upos", "xpos": "xpos", "feats": "feats"}
"""The key in `Parse.tags` of each CoNLL-U column."""


def _compute_model_digest(directory: Path, lexicon_paths: Iterable[str]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for path in *sorted(directory.rglob("*")), *map(Path, lexicon_paths):
        if path.is_file() and path.suffix != ".pyc":
            with open(path, "rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _parse_under_tags(nlp: Language, documents: Iterable[Document]) -> Iterator[Document]:
    """Parse `documents` with each token's `pos_` as its `fixed_pos`, which is not saved."""

    def fix_tags(doc: Doc, context: Context) -> tuple[Doc, tuple[Context, list[Token]]]:
        tokens = [x for x in doc if x.pos_ not in ("", "SPACE") and not x.is_space]
        tokens = [token for token in tokens if token._.fixed_pos is None]
        for token in tokens:
            token._.fixed_pos = token.pos_
        return doc, (context, tokens)

    for doc, (context, tokens) in nlp.pipe(starmap(fix_tags, documents), as_tuples=True):
        for token in tokens:
            token._.fixed_pos = None
        yield doc, context


class ChunkParser:
    """The pipeline that `settings` name, configured to turn chunks into serialized output."""

    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings
        self.nlp, parser = load_pipeline(
            settings.model, should_allow_commands=settings.allow_commands
        )
        self._conventions = parser.engine.enhanced_conventions if settings.enhanced else None
        if self._conventions and not settings.case_markers:
            self._conventions = self._conventions._replace(relations=frozenset())
        if settings.method or settings.confidence or settings.nbest:
            parser = as_ensemble(parser)
        if isinstance(parser, EnsembleParser):
            is_docbin = settings.output_format == "spacy"
            parser.method = settings.method or parser.method
            parser.nbest = settings.nbest or (parser.nbest if is_docbin else None)
            if not (settings.confidence or is_docbin):
                parser.disable_confidence()
        self._should_retag = settings.retag is not None and not parser.engine.embedded.use_tags
        if settings.retag == "required" and not self._should_retag:
            raise InputError(
                "--retag needs a model that predicts tags, but this model reads them from its "
                "input (train --use-tags); omit --retag"
            )
        if settings.lexicon:
            use_lexicon(self.nlp, Lexicon.read(settings.lexicon))
        self.parser: ParserPipe = parser
        self._max_string_count = len(self.nlp.vocab.strings) + _MAX_NEW_STRINGS
        self._thread_controller = ThreadpoolController()

        # A chunk's n-best lists are serialized in full, so its size shrinks as they grow.
        chunk_words = parser.batch_words // max(1, (settings.nbest or 1) // 5)
        digest = _compute_model_digest(self.nlp.path or MODEL_DIRECTORY, settings.lexicon)
        self.info = WorkerInfo(digest, max(chunk_words, _MIN_CHUNK_WORDS))

    def _get_coverage(self) -> Counter[str]:
        return Counter(self.parser.lexicalizer.coverage if self.parser.lexicalizer else {})

    def parse(self, chunk: Chunk) -> ChunkResult:
        """Parse `chunk`, and return it serialized in the output format."""
        file, initial_coverage = io.BytesIO(), self._get_coverage()
        is_conll = chunk.format in LAYOUTS and self.settings.output_format in LAYOUTS
        is_vocab_full = len(self.nlp.vocab.strings) > self._max_string_count
        with (
            self._thread_controller.limit(limits=1, user_api="blas"),
            self.nlp.memory_zone() if is_vocab_full else nullcontext(),
        ):
            sentence_count = (self._write_conll if is_conll else self._write_docs)(chunk, file)
        coverage = self._get_coverage() - initial_coverage
        return ChunkResult(file.getvalue(), sentence_count, self.info.model_digest, coverage)

    def _write_conll(self, chunk: Chunk, file: BinaryIO) -> int:
        """Parse CoNLL to CoNLL without building `Doc`s, and return the sentence count."""
        settings, sentence_count = self.settings, 0
        layout = LAYOUTS[settings.output_format]
        for batch, words, parse, member_parses in self._parse_sentences(chunk):
            if settings.member and settings.member not in member_parses:
                names = ", ".join(member_parses)
                raise InputError(f"the model has no member {settings.member!r}, only {names}")
            parse = member_parses[settings.member] if settings.member else parse
            if self._should_retag:
                columns = [name for name, key in _TAG_KEYS.items() if key in parse.tags]
                for sentence in batch:
                    sentence.require_columns(columns)
            write_parse(batch, parse, words, keep_deps=chunk.keep_deps)
            sent_ids = map(SENTENCE_NUMBER_TEMPLATE.format, count(sentence_count))
            write_parsed(
                batch,
                parse,
                layout,
                file,
                sent_ids,
                confidence=settings.confidence,
                conventions=self._conventions,
            )
            sentence_count += len(batch)
        return sentence_count

    def _write_docs(self, chunk: Chunk, file: BinaryIO) -> int:
        """Parse and write `chunk` as `Doc`s, and return the number of CoNLL sentences written."""
        documents: Iterable[Document]
        if chunk.format in LAYOUTS:
            documents = (
                (doc, {})
                for batch in self._parse_sentences(chunk)
                for doc in build_annotated_docs(self.nlp.vocab, *batch)
            )
        else:
            documents = read_documents(self.nlp, chunk, offsets=self.settings.offsets)
            if self.settings.use_tags:
                documents = _parse_under_tags(self.nlp, documents)
            else:
                documents = self.nlp.pipe(documents, as_tuples=True)
        return write_documents(
            documents,
            self.settings.output_format,
            file,
            SENTENCE_NUMBER_TEMPLATE,
            confidence=self.settings.confidence,
            nbest=bool(self.settings.nbest),
            conventions=self._conventions,
        )

    def _parse_sentences(
        self, chunk: Chunk
    ) -> Iterator[tuple[list[Sentence], Words, Parse, dict[str, Parse]]]:
        """Yield each batch of CoNLL sentences with its words, parse and member parses."""
        for batch in batch_sentences(chunk.read_sentences(), 2 * self.parser.batch_words):
            words = read_input_words(self.parser, batch)
            errors: Iterable[tuple[int, str]] = ()
            if self.settings.use_tags:
                words = replace(words, fixed_upos=words.upos)
                errors = constraints.find_unknown_tags(words.upos, self.parser.engine.known_tags)
            if self._should_retag:
                words = self._remove_tags(batch, words)
            fixed = None
            if self.settings.keep_arcs:
                fixed = constraints.normalize_constraints(read_fixed_arcs(batch))
                conflicts = constraints.find_constraint_conflicts(words, fixed)
                unknown_labels = constraints.find_unknown_labels(fixed, self.parser.known_labels)
                errors = chain(errors, conflicts, unknown_labels)
            for row, cause in errors:
                sentence, word_index = find_word(batch, row)
                raise sentence.make_error(cause, word_index)
            yield batch, words, *self.parser.parse_words(replace(words, fixed=fixed))

    def _remove_tags(self, sentences: list[Sentence], words: Words) -> Words:
        """Clear the tags and lemmas of `sentences`, and return `words` without them."""
        for sentence in sentences:
            clear_tags(sentence, keep_gold=self.settings.output_format == CONLL09.name)
        return words.remove_tags()
