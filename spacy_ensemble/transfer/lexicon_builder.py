"""Building a lexicon file from word lists, parallel text and machine translation.

Numba and spaCy take most of a small job's time to import, so only the steps that use them do.
"""

import inspect
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from ..errors import InputError
from ..formats.files import open_atomic_file
from ..formats.inputs import convert_text_or_conll
from ..formats.sentence import Sentence
from .contractions import find_contractions
from .lexicon import Lexicon
from .tokenizer import split_into_tokens
from .translator import Translator

logger = logging.getLogger(__name__)

_REGISTERED_NAMES = {
    "google": "spacy_ensemble.GoogleTranslator.v1",
    "libretranslate": "spacy_ensemble.LibreTranslator.v1",
    "huggingface": "spacy_ensemble.HuggingFaceTranslator.v1",
}


def build_lexicon_file(
    output_path: str | None,
    *,
    parallel_paths: Sequence[str],
    dictionary_paths: Sequence[str],
    word_paths: Sequence[str],
    translator_name: str | None,
    settings: Mapping[str, str],
    word_format: str | None,
    encoding: str,
) -> None:
    """Merge all sources of translations into one lexicon, and write it as TSV.

    Args:
        output_path: The file to write, or None for standard output.
        parallel_paths: Files of sentences with their translations.
        dictionary_paths: Word lists and lexicons.
        word_paths: Text or CoNLL files. Their words that the other sources lack are translated.
        translator_name: A short or registered name, required if and only if there are `word_paths`.
        settings: The translator's arguments: JSON, or text where the parameter is a `str`.
        word_format: The format of `word_paths`, or None to infer it from each suffix.
        encoding: The encoding of every input but XML.

    Raises:
        InputError: The arguments are inconsistent, an input is malformed, or the result is empty.
    """
    if bool(word_paths) != bool(translator_name) or (settings and not translator_name):
        raise InputError("--words, --translator and --set go together")
    if not (parallel_paths or dictionary_paths or word_paths):
        raise InputError("give at least one of --parallel, --dictionary and --words")
    translator = _create_translator(translator_name, settings) if translator_name else None
    words: dict[str, None] = {}  # An ordered set.
    for path in word_paths:
        forms = convert_text_or_conll(
            path,
            word_format,
            encoding,
            convert_paragraphs=_iter_text_words,
            convert_sentences=_iter_conll_words,
        )
        words |= dict.fromkeys(forms)
    with open_atomic_file(output_path) as file:
        lexicon = Lexicon.read(dictionary_paths, encoding)
        if parallel_paths:
            from .alignment import induce, read_parallel

            pairs = (pair for path in parallel_paths for pair in read_parallel(path, encoding))
            lexicon = induce(pairs, lexicon)
        if translator is not None:
            # The entry of a lower-case word also serves its capitalized forms.
            keys = dict.fromkeys(word.lower() if word.lower() in words else word for word in words)
            missing = [word for word in keys if not lexicon.lookup_word(word)]
            logger.info(f"Translating {len(missing):,} of {len(keys):,} distinct words.")
            translations = dict(zip(missing, translator.translate(missing), strict=True))
            lexicon.entries |= Lexicon(translations).entries
        if not lexicon:
            raise InputError("no word got a translation")
        lexicon.write_tsv(file)
    logger.info(f"The lexicon has {len(lexicon):,} words.")


def _iter_text_words(paragraphs: Iterable[str]) -> Iterator[str]:
    """Yield the tokens of `paragraphs`, and then the words of their contractions."""
    tokens = list(map(split_into_tokens, paragraphs))
    return chain(*tokens, *find_contractions(tokens).values())


def _iter_conll_words(sentences: Iterable[Sentence]) -> Iterator[str]:
    return (form for sentence in sentences for form in sentence.get_column("form"))


def _create_translator(name: str, settings: Mapping[str, str]) -> Translator:
    from catalogue import RegistryError
    from spacy.util import registry

    try:
        factory = registry.misc.get(_REGISTERED_NAMES.get(name, name))
    except RegistryError:
        names = ", ".join(_REGISTERED_NAMES)
        raise InputError(f"--translator must be {names} or a registered name, not {name}") from None
    signature, arguments = inspect.signature(factory), dict(settings)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise InputError(f"{name}: {error}; --set takes {names}") from None
    for key, parameter in signature.parameters.items():
        if key in settings and parameter.annotation not in (str, "str"):
            with suppress(ValueError):  # A value that is not JSON stays text.
                arguments[key] = json.loads(settings[key])
    translator = factory(**arguments)
    if not hasattr(translator, "translate"):  # The registry also holds other packages' objects.
        raise InputError(f"{name} is not a translator")
    return translator
