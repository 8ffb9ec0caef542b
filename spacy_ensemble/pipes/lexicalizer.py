"""The `translation_lexicalizer` component."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from spacy.language import Language
from spacy.tokens import Doc

from ..consent import Consent
from ..engine import ParserEngine
from ..errors import InputError
from ..storage.migrations import FORMAT_VERSION
from ..storage.state import SerializationMixin
from ..transfer.lexicon import Lexicon, WordList
from ..transfer.relexicalize import COVERAGE_CATEGORIES, Relexicalizer
from ..transfer.translator import Translator
from ..types import Words

FACTORY = "translation_lexicalizer"
_lexicalizers: WeakKeyDictionary[Doc, TranslationLexicalizer] = WeakKeyDictionary()
"""An attribute of each `Doc`. It is not in `user_data`, because it must not be serialized."""


def get_lexicalizer(doc: Doc) -> TranslationLexicalizer | None:
    """Return the last lexicalizer that `doc` went through."""
    return _lexicalizers.get(doc)


class TranslationLexicalizer(SerializationMixin):
    """Makes the parsers after it see each word's translation.

    It only marks the `Doc`s. A parser requests the translations once it has found the words.

    Args:
        nlp: The pipeline.
        name: The component's name.
        lexicon: The paths of one or more word lists.
        translator: A translator, instead of `lexicon`.
    """

    def __init__(
        self,
        nlp: Language,
        name: str,
        *,
        lexicon: str | Sequence[str] | None = None,
        translator: Translator | None = None,
    ) -> None:
        if lexicon and translator:
            raise InputError(f"Give {name!r} a lexicon or a translator, not both.")
        self.name = name
        self.consent = Consent(nlp, name)
        self._translator = translator
        self._relexicalizers: dict[str, Relexicalizer] = {}
        if lexicon:
            self._translator = WordList([lexicon] if isinstance(lexicon, str) else list(lexicon))

    @property
    def translator(self) -> Translator:
        """The source of translations. Word lists are read on first use."""
        if self._translator is None:
            raise InputError(f'{self.name!r} needs words: add it with config={{"lexicon": FILE}}.')
        translator = self._translator
        return translator.lexicon if isinstance(translator, WordList) else translator

    @translator.setter
    def translator(self, translator: Translator) -> None:
        self._translator, self._relexicalizers = translator, {}
        self.consent = Consent()  # The user chose this one, but not the one in the config.

    def __call__(self, doc: Doc) -> Doc:
        _lexicalizers[doc] = self
        return doc

    def translate_words(self, words: Words, parser_name: str, engine: ParserEngine) -> Words:
        """Return `words` with translated `forms` and with `originals`, unless they have those.

        Args:
            words: The sentences to translate.
            parser_name: The name of the component that asks.
            engine: That component's engine, whose vocabulary decides between translations.
        """
        if words.originals is not None:
            return words
        translator = self.translator
        if translator.remote:
            self.consent.require_granted(f"{self.name!r} would send your words to a service")
        if parser_name not in self._relexicalizers:
            relexicalizer = Relexicalizer(translator, engine.get_vocabulary(translator))
            self._relexicalizers.setdefault(parser_name, relexicalizer)
        return self._relexicalizers[parser_name](words, use_tags=engine.embedded.use_tags)

    @property
    def coverage(self) -> dict[str, int]:
        """The number of words translated so far, by the way in which they were translated."""
        if not self._relexicalizers:
            return {}
        counts = next(reversed(self._relexicalizers.values())).coverage.tolist()
        return dict(zip(COVERAGE_CATEGORIES, counts, strict=True))

    def to_state(self) -> dict[str, Any]:
        translator = self._translator is not None and self.translator
        lexicon = translator.to_state() if isinstance(translator, Lexicon) else None
        return {"format": FORMAT_VERSION, "lexicon": lexicon}

    def from_state(self, state: dict[str, Any]) -> None:
        if self._translator is not None and self._translator.remote:
            self.consent.mark_revoked()
        if state["lexicon"]:
            self.translator = Lexicon.from_state(state["lexicon"])


def use_lexicon(nlp: Language, lexicon: Lexicon) -> None:
    """Set `lexicon` as the translator of `nlp`, adding a lexicalizer if it has none."""
    lexicalizers = [x for _, x in nlp.pipeline if isinstance(x, TranslationLexicalizer)]
    component = lexicalizers[0] if lexicalizers else nlp.add_pipe(FACTORY, first=True)
    assert isinstance(component, TranslationLexicalizer)
    component.translator = lexicon
