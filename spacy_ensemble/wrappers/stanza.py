"""An in-process wrapper for Stanza, which never downloads anything."""

import json
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import import_extra
from ..types import ABSENT, Column, Parse, Words
from .base import Wrapper, convert_library_errors
from .columns import ColumnUsage, fill_columns, find_missing_columns
from .model_files import ModelFiles, extract_to_temporary_directory, read_files

_RESOURCES = "resources.json"
_TAGGER_STEPS = {"processors": "tokenize,pos,lemma", "tokenize_pretokenized": True}
_FULL_STEPS = {**_TAGGER_STEPS, "processors": "tokenize,pos,lemma,depparse"}
_PARSER_STEPS = {"processors": "depparse", "depparse_pretagged": True}


def resolve_language(lang: str, files: ModelFiles) -> str:
    """Return the code under which Stanza stores `lang`, which may be an alias or a name."""
    code = lang.strip().lower()
    with convert_library_errors(f"read the model's {_RESOURCES}"):
        entry = json.loads(files[_RESOURCES]).get(code)
    return entry.get("alias", code) if isinstance(entry, dict) else code


def _find_input_columns(pipeline: Any) -> list[str]:
    """Return the optional columns that the parser embeds, and saw values of in training."""
    parser = pipeline.processors["depparse"]
    settings, vocabularies = parser.trainer.args, parser.vocab
    is_embedded = {
        "xpos": settings["tag_emb_dim"] and settings.get("use_xpos", True),
        "lemma": settings["word_emb_dim"],
        "feats": settings["tag_emb_dim"] and settings.get("use_ufeats", True),
    }
    return [name for name, flag in is_embedded.items() if flag and _has_values(vocabularies[name])]


def _has_values(vocabulary: Any) -> bool:
    units = vocabulary.state_dict()["_id2unit"]
    if isinstance(units, dict):  # A composite vocabulary has a list for each feature.
        units = [unit for feature_units in units.values() for unit in feature_units]
    return bool(set(units) - {"<PAD>", "<UNK>", "<EMPTY>", "<ROOT>", "_", None})


def _split_forms(words: Words) -> list[list[str]]:
    forms = words.forms.strings()
    return [forms[start:end] for start, end in pairwise(words.starts.tolist())]


class StanzaParser(Wrapper):
    """A member that runs Stanza's tagger, lemmatizer and parser.

    Args:
        lang: The language code or name.
        model: The directory that `stanza.download` fills, by default Stanza's.
        use_tags: Whether the parser receives the input's tags. The tagger and lemmatizer then
            supply only the XPOS, LEMMA and FEATS that the parser reads and the input lacks.
        options: Keyword arguments for `stanza.Pipeline`.
    """

    def __init__(
        self,
        lang: str,
        model: str | None = None,
        use_tags: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(use_tags=use_tags)
        self.lang = lang
        self.model_path = model
        self.options = options or {}

    def find_files(self) -> ModelFiles:
        default_directory = import_extra("stanza", "stanza").resources.common.DEFAULT_MODEL_DIR
        root = Path(self.model_path or default_directory)
        processors = ("depparse", "pos", "lemma", "pretrain", "forward_charlm", "backward_charlm")
        files = read_files(root, [_RESOURCES])
        code = resolve_language(self.lang, files)
        entries = [f"{code}/{name}" for name in processors if os.path.isdir(root / code / name)]
        return files | read_files(root, list(dict.fromkeys([f"{code}/depparse", *entries])))

    def _get_pipeline(self, steps: dict[str, Any], options: dict[str, Any]) -> Any:
        def load_pipeline() -> Any:
            stanza = import_extra("stanza", "stanza")
            code = resolve_language(self.lang, self.files)
            settings = {**steps, "logging_level": "ERROR", **options}
            with (
                extract_to_temporary_directory(self.files) as directory,
                convert_library_errors(f"load the Stanza model for {code!r}"),
            ):
                return stanza.Pipeline(code, str(directory), download_method=None, **settings)

        return self.load_once(steps["processors"], load_pipeline)

    def _fill_columns(self, words: Words, pipeline: Any) -> Words:
        """Predict the columns that the parser in `pipeline` reads and `words` lack."""
        names = self.load_once("columns", lambda: _find_input_columns(pipeline))
        if not (missing := find_missing_columns(words, names)):
            return words
        if not {"pos", "lemma"} <= {Path(path).parent.name for path in self.files}:
            ColumnUsage(required=missing).check_words(words)
            return words
        options = {key: value for key, value in self.options.items() if key not in _TAGGER_STEPS}
        document = self._get_pipeline(_TAGGER_STEPS, options)(_split_forms(words))
        xpos = Column.of(word.xpos or ABSENT for word in document.iter_words())
        lemmas = Column.of(word.lemma or ABSENT for word in document.iter_words())
        feats = Column.of(word.feats or ABSENT for word in document.iter_words())
        return fill_columns(words, replace(words, xpos=xpos, lemmas=lemmas, feats=feats), missing)

    def run_parser(self, words: Words) -> Parse:
        with self._lock:  # Stanza does not document its pipelines as thread-safe.
            if self.use_tags:
                document = self._parse_tagged(words)
            else:
                document = self._get_pipeline(_FULL_STEPS, self.options)(_split_forms(words))
        parsed_words = list(document.iter_words())
        heads = np.array([word.head for word in parsed_words])
        deps = Column.of(word.deprel for word in parsed_words)
        upos = Column.of(word.upos for word in parsed_words)
        feats = Column.of(word.feats or "_" for word in parsed_words)
        return Parse(heads, deps, tags={"upos": upos, "feats": feats})

    def _parse_tagged(self, words: Words) -> Any:
        pipeline = self._get_pipeline(_PARSER_STEPS, self.options)
        if self.adapts_columns:
            words = self._fill_columns(words, pipeline)
        columns = {"text": words.forms, "upos": words.upos, "xpos": words.xpos}
        columns |= {"feats": words.feats, "lemma": words.lemmas or words.forms}
        values = [words.positions.tolist(), *(column.strings() for column in columns.values())]
        keys = ["id", *columns]
        rows = [
            {key: value for key, value in zip(keys, row, strict=True) if value != ABSENT}
            for row in zip(*values, strict=True)
        ]
        sentences = [rows[start:end] for start, end in pairwise(words.starts.tolist())]
        with convert_library_errors("parse the input's tags with Stanza", ValueError):
            return pipeline(import_extra("stanza", "stanza").Document(sentences))
