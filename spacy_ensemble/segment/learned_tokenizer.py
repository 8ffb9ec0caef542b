"""`spacy_ensemble.Tokenizer.v1`: a spaCy tokenizer that learns a treebank's conventions."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import srsly
from spacy.language import Language, create_tokenizer
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import InputError
from ..types import compute_offsets
from .abbreviations import ABBREVIATION, get_abbreviations
from .augmentation import SentenceEditor, Token
from .boundaries import BoundaryModel, train_boundary_model
from .clitics import CLITIC_LANGUAGE
from .tokenizer import tokenize_pieces

FORMAT_VERSION = 1
_MIN_JOIN_RATE = 0.01
"""If fewer tokens than this lack a following space, the treebank does not record spacing."""
_SUFFICIENT_JOIN_COUNT = 10_000
"""With this many such tokens, a model is trained without being compared with spaCy's rules."""
_ERROR_RATE_SCALE = 0.25
"""Divided by the square root of their count, this is the rules' highest acceptable error rate."""


def _compute_spans(forms: Iterable[str]) -> set[tuple[int, int]]:
    return set(pairwise(compute_offsets([len(form) for form in forms]).tolist()))


def _has_split_abbreviations(sentences: Sequence[list[Token]]) -> bool:
    """Return whether most periods after a word, within `sentences`, are separate tokens."""
    pairs = [pair for tokens in sentences for pair in pairwise(tokens[:-2])]
    split_count = sum(y.form == "." and x.form.isalpha() and not x.has_space for x, y in pairs)
    return split_count > sum(bool(ABBREVIATION.fullmatch(x.form)) for x, _ in pairs)


class LearnedTokenizer:
    """Tokenizes with a `BoundaryModel`, or without one by spaCy's rules for the language of `nlp`.

    Attributes:
        rules: spaCy's rule-based tokenizer.
        model: None before training, and if the training data is too poor to improve on the rules.
        is_trained_with_lexicalizer: Whether the training text was in a lexicalizer's language.
    """

    def __init__(self, nlp: Language) -> None:
        self.nlp, self.vocab = nlp, nlp.vocab
        self.model: BoundaryModel | None = None
        self.is_trained_with_lexicalizer = False
        # Not created on first use, which could be in a memory zone that frees its special cases.
        self.rules = create_tokenizer()(nlp)

    def _has_lexicalizer(self) -> bool:
        factories = (self.nlp.get_pipe_meta(name).factory for name in self.nlp.pipe_names)
        return "translation_lexicalizer" in factories

    def __call__(self, text: str) -> Doc:
        # A lexicalizer that was added after training means that `text` is in another language.
        if self.model is None or self._has_lexicalizer() > self.is_trained_with_lexicalizer:
            return tokenize_pieces(self.vocab, self.rules, text)
        return tokenize_pieces(self.vocab, self._apply_model, text)

    def _apply_model(self, text: str) -> Doc:
        assert self.model is not None
        words, spaces = self.model.split_text(text)
        return Doc(self.vocab, words=words, spaces=spaces)

    def pipe(self, texts: Iterable[str], batch_size: int = 1000) -> Iterable[Doc]:
        """Return a `Doc` for each of `texts`. `batch_size` is ignored, as by spaCy's tokenizer."""
        return map(self, texts)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        pkuseg_model: str | None = None,
        pkuseg_user_dict: str | None = None,
    ) -> None:
        """Train on the references of `get_examples()`.

        The `pkuseg` settings are ignored. spaCy adds them to every Chinese config.
        """
        self.train(example.reference for example in get_examples())

    def _read_sentences(self, doc: Doc) -> list[list[Token]]:
        """Return the sentences of `doc` without whitespace tokens, with forms in NFC."""
        sentences: list[list[Token]] = []
        for token in doc:
            form = normalize("NFC", " ".join(token.text.split()))
            if form and (token.is_sent_start or not sentences):
                sentences.append([])
            if not form and sentences:
                sentences[-1][-1] = sentences[-1][-1]._replace(has_space=True)
            elif form:
                *clitic_hosts, last = self._split_contraction(token, form)
                sentences[-1] += [Token(part, False) for part in clitic_hosts]
                sentences[-1].append(Token(last, bool(token.whitespace_)))
        return sentences

    def _split_contraction(self, token: Any, form: str) -> Sequence[str]:
        """Return the words of an English `token` if they spell its `form`, and else `form`."""
        is_recorded = self.nlp.lang == CLITIC_LANGUAGE and token.doc.user_data
        words = [word.text for word in (is_recorded and token._.syntactic_words) or ()]
        return words if "".join(words) == form else [form]

    def _should_use_rules(self, sentences: Sequence[list[Token]]) -> bool:
        """Return whether `sentences` say too little about tokenization to improve on the rules."""
        token_count = sum(map(len, sentences))
        join_count = sum(not token.has_space for tokens in sentences for token in tokens[:-1])
        if join_count <= _MIN_JOIN_RATE * token_count:
            return True
        if join_count >= _SUFFICIENT_JOIN_COUNT:
            return False
        tokens = [token for sentence in sentences for token in sentence]
        text = "".join(token.form + " " * token.has_space for token in tokens)
        predicted = _compute_spans(x.text for x in tokenize_pieces(self.vocab, self.rules, text))
        gold = _compute_spans(token.form.replace(" ", "") for token in tokens)
        return len(gold - predicted) / len(gold) < _ERROR_RATE_SCALE / join_count**0.5

    def train(self, docs: Iterable[Doc]) -> None:
        """Learn the tokens of `docs`, which are consecutive, in place of any earlier training."""
        sentences = [sentence for doc in docs for sentence in self._read_sentences(doc)]
        self.model, self.is_trained_with_lexicalizer = None, self._has_lexicalizer()
        if self._should_use_rules(sentences):
            return
        abbreviations = get_abbreviations(self.nlp.lang or "xx")
        variants = SentenceEditor(sentences, abbreviations, Random(0)).edit_sentences()
        if _has_split_abbreviations(sentences):
            abbreviations, variants = (), sentences
        rng = np.random.default_rng(0)
        self.model = train_boundary_model(sentences, variants, abbreviations, rng)

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        """Return the serialized tokenizer. `exclude` is ignored, here and in the methods below."""
        state = {
            "format": FORMAT_VERSION,
            "model": self.model and self.model.to_state(),
            "lexicalizer": self.is_trained_with_lexicalizer,
        }
        return srsly.msgpack_dumps(state)

    def from_bytes(
        self, bytes_data: bytes, *, exclude: Sequence[str] = (), source: str = "tokenizer"
    ) -> Self:
        """Load `bytes_data`, a result of `to_bytes`. Errors name it as `source`."""
        try:
            state = srsly.msgpack_loads(bytes_data)
            if (version := state["format"]) == FORMAT_VERSION:
                self.model = state["model"] and BoundaryModel.from_state(state["model"])
                self.is_trained_with_lexicalizer = bool(state["lexicalizer"])
                return self
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            raise InputError(f"{source}: the stored tokenizer is damaged ({error})") from None
        raise InputError(
            f"{source}: the tokenizer is stored in format {version}, and this release of "
            f"spacy_ensemble reads formats up to {FORMAT_VERSION}. Upgrade spacy_ensemble."
        )

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        """Write the tokenizer to the file `path`."""
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> Self:
        """Load the tokenizer from the file `path`."""
        return self.from_bytes(Path(path).read_bytes(), source=str(path))
