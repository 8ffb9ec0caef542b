"""A wrapper for any spaCy pipeline, which keeps a separate vocabulary and separate `Doc`s."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import spacy
from spacy import attrs
from spacy.language import Language
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from thinc.api import Model

from ..errors import InputError
from ..relations import normalize_root_label
from ..types import Column, Parse, Words
from .base import Wrapper, convert_library_errors
from .columns import ColumnUsage
from .model_files import ModelFiles, extract_to_temporary_directory, read_files

_BATCH_SENTENCES = 128
_MAX_CACHED_STRINGS = 50_000
"""After the wrapped vocabulary has grown by this many strings, each call frees its new ones."""
_COLUMN_ATTRIBUTES = {"xpos": "TAG", "lemma": "LEMMA", "feats": "MORPH"}


class SpacyParser(Wrapper):
    """A member that runs a spaCy pipeline up to its last parser.

    Args:
        pipeline: The name of an installed pipeline, or a directory.
        use_tags: Whether the pipeline receives the input's tags.
    """

    def __init__(self, pipeline: str, use_tags: bool = False) -> None:
        super().__init__(use_tags=use_tags)
        self.pipeline = pipeline

    def _get_pipeline(self) -> Language:
        return self.load_once("pipeline", self._load_pipeline)

    def _load_pipeline(self) -> Language:
        with convert_library_errors(f"load the pipeline {self.pipeline!r}"):
            if self._files is not None:
                with extract_to_temporary_directory(self._files) as directory:
                    return spacy.load(directory)
            if not spacy.util.is_package(self.pipeline) and not Path(self.pipeline).is_dir():
                raise InputError(f"cannot find the pipeline {self.pipeline!r}")
            return spacy.load(self.pipeline)

    def find_files(self) -> ModelFiles:
        path = self._get_pipeline().path
        return read_files(Path(str(path)), ["."])

    def _find_parser_name(self, nlp: Language) -> str:
        parser_names = [x for x in nlp.pipe_names if "token.dep" in nlp.get_pipe_meta(x).assigns]
        if not parser_names:
            raise InputError(f"the pipeline {self.pipeline!r} has no parser")
        return parser_names[-1]

    def load_labels(self) -> tuple[str, ...]:
        """Return the labels of the pipeline's last parser, or none if it does not list them."""
        nlp = self._get_pipeline()
        parser = nlp.get_pipe(self._find_parser_name(nlp))
        return tuple(parser.labels) if isinstance(parser, TrainablePipe) else ()

    def run_parser(self, words: Words) -> Parse:
        nlp = self._get_pipeline()
        parser_name = self._find_parser_name(nlp)
        if self.adapts_columns:
            required = self.load_once("columns", lambda: _find_required_columns(nlp, parser_name))
            ColumnUsage(required).check_words(words)
        else:
            words = replace(words, lemmas=None)
        # The end of a memory zone frees the strings of every thread, so calls must not overlap.
        with self._lock:
            initial_count = self.load_once("string_count", lambda: len(nlp.vocab.strings))
            is_full = len(nlp.vocab.strings) > initial_count + _MAX_CACHED_STRINGS
            with nlp.memory_zone() if is_full else nullcontext():
                return run_pipeline(nlp, parser_name, words, use_tags=self.use_tags)


def _find_required_columns(nlp: Language, parser_name: str) -> list[str]:
    """Return the optional columns that the parser embeds, and no earlier component sets."""
    earlier_names = nlp.pipe_names[: nlp.pipe_names.index(parser_name)]
    metas = [nlp.get_pipe_meta(name) for name in earlier_names]
    if any(meta.factory == "attribute_ruler" for meta in metas):  # It may set any attribute.
        return []
    assigned = {attribute for meta in metas for attribute in meta.assigns}
    components = [nlp.get_pipe(parser_name)] + [
        component
        for _, component in nlp.pipeline
        if parser_name in getattr(component, "listening_components", ())
    ]
    models = [x.model for x in components if isinstance(getattr(x, "model", None), Model)]  # type: ignore[attr-defined]
    embedded = {
        attrs.intify_attr(attribute)
        for model in models
        for layer in model.walk()
        if layer.name == "extract_features"
        for attribute in layer.attrs["columns"]
    }
    return [
        name
        for name, attribute in _COLUMN_ATTRIBUTES.items()
        if attrs.IDS[attribute] in embedded and f"token.{attribute.lower()}" not in assigned
    ]


def _build_docs(nlp: Language, words: Words, use_tags: bool) -> Iterable[Doc]:
    columns = {"words": words.forms}
    if use_tags:
        columns["pos"] = words.upos.map(lambda tag: tag if tag in POS_IDS else "")
        columns |= {"tags": words.xpos, "morphs": words.feats}
        if words.lemmas is not None:
            columns["lemmas"] = words.lemmas
    strings = {name: column.strings() for name, column in columns.items()}
    for start, end in pairwise(words.starts.tolist()):
        annotations = {name: values[start:end] for name, values in strings.items()}
        sent_starts = [i == start for i in range(start, end)]
        with convert_library_errors("convert the input to a spaCy Doc", ValueError):
            doc = Doc(nlp.vocab, sent_starts=sent_starts, **annotations)  # type: ignore[arg-type]
        yield doc


def run_pipeline(nlp: Language, parser_name: str, words: Words, *, use_tags: bool) -> Parse:
    """Return the parse of `words` by the components of `nlp` up to `parser_name`, inclusive.

    It opens no memory zone: `nlp` may be the caller's pipeline, and zones cannot be nested.

    Args:
        use_tags: Whether the `Doc`s get the tags and lemmas of `words`.
    """
    later_names = nlp.pipe_names[nlp.pipe_names.index(parser_name) + 1 :]
    unparsed_docs = _build_docs(nlp, words, use_tags)
    docs = nlp.pipe(unparsed_docs, disable=later_names, batch_size=_BATCH_SENTENCES)
    arcs = np.concatenate([doc.to_array([attrs.HEAD, attrs.DEP]) for doc in docs])
    if len(arcs) != len(words):
        raise InputError("the wrapped pipeline merges or splits tokens before parsing")
    distances = arcs[:, 0].astype(np.int64)
    label_hashes, label_ids = np.unique(arcs[:, 1], return_inverse=True)
    labels = Column([nlp.vocab.strings[key] for key in label_hashes.tolist()], label_ids)
    heads = np.where(distances, words.positions + distances, 0)
    return Parse(heads, labels.map(normalize_root_label))
