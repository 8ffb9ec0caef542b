"""Reading FreeDict's TEI dictionaries."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from ..errors import InputError
from .entries import Entry, parse_dictionary_entry, parse_upos

_XINCLUDE_TAG = "{http://www.w3.org/2001/XInclude}include"
_TRANSLATION_TYPES = ("trans", "translation")


def _extract_texts(elements: Iterable[Element]) -> list[str]:
    return [text for element in elements if (text := "".join(element.itertext()).strip())]


def _iter_senses(parent: Element, upos: str) -> Iterator[tuple[Element, str]]:
    """Yield the children of `parent` and of its nested senses, each with the UPOS in scope."""
    tags = _extract_texts(parent.iterfind("{*}gramGrp/{*}pos"))
    if tags := tags or _extract_texts(parent.iterfind("{*}form//{*}pos")):
        tag = re.split(r" [A-Z]", tags[0])[0]  # An inflection class can follow, as in "n N9".
        upos = "ADJ" if tag == "a" else parse_upos(tag)
    for child in parent:
        if _get_local_name(child) in ("sense", "hom"):
            yield from _iter_senses(child, upos)
        else:
            yield child, upos


def _get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _extract_translations(element: Element) -> list[str]:
    """Return the translations in a child of a sense. Examples and idioms have none."""
    if _get_local_name(element) == "trans":  # TEI P4
        return _extract_texts(element.iterfind("{*}tr"))
    if _get_local_name(element) != "cit":
        return []
    return _extract_texts(
        quote
        for quote in element.iterfind("{*}quote")
        if element.get("type", quote.get("type")) in _TRANSLATION_TYPES
    )


def _extract_definitions(element: Element) -> list[str]:
    """Return the text of a `<def>` without its notes and usage labels, if it has any text."""
    if _get_local_name(element) != "def":
        return []
    parts = [element.text or ""]
    for child in element:
        if _get_local_name(child) not in ("note", "usg"):
            parts += child.itertext()
        parts.append(child.tail or "")
    return [text] if (text := "".join(parts).strip()) else []


def _read_entry(entry: Element, extract: Callable[[Element], list[str]]) -> Iterator[Entry]:
    for word in _extract_texts(entry.iterfind("{*}form/{*}orth")):
        for element, upos in _iter_senses(entry, ""):
            for text in extract(element):
                yield from parse_dictionary_entry(word, text, None, upos)


def read_tei_entries(path: str | Path) -> list[Entry]:
    """Return the entries of the TEI file at `path`.

    `<def>` is a translation only in a file where most entries have no other kind. In other files
    it is an explanation, often in the headword's language.

    Raises:
        InputError: The XML is malformed, or its entries are all in XInclude files.
    """
    translations: list[list[Entry]] = []  # One list per <entry>.
    definitions: list[list[Entry]] = []
    included_path = None
    try:
        with open(path, "rb") as file:
            for _, element in iterparse(file):
                if element.tag == _XINCLUDE_TAG:
                    included_path = element.get("href")
                elif _get_local_name(element) == "entry":
                    if entries := list(_read_entry(element, _extract_translations)):
                        translations.append(entries)
                    elif entries := list(_read_entry(element, _extract_definitions)):
                        definitions.append(entries)
                    element.clear()
    except ParseError as error:
        raise InputError(f"{path}:{error.position[0]}: the XML is malformed ({error})") from None
    except (LookupError, ValueError, RecursionError) as error:  # Bad encoding; deep nesting.
        raise InputError(f"{path}: the XML cannot be read ({error})") from None
    if included_path and not (translations or definitions):
        raise InputError(
            f"{path}: the entries are in XInclude files such as {included_path!r}; "
            f"pass those files instead"
        )
    groups = translations + definitions if len(definitions) > len(translations) else translations
    return [entry for entries in groups for entry in entries]
