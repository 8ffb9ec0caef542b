"""Discovering contractions in raw text of five languages, with their Universal Dependencies words.

Without splitting, the German "dem" aligns with "al", "nel" and "del", none of which is a
word in an Italian treebank. No contraction is detected in other languages.
"""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from ..segment.contractions import ContractionTable

_MIN_MARKER_FRACTION = 0.05
"""The fraction of a text's tokens that must be markers for a language to be detected."""


class ContractionGrammar(NamedTuple):
    """The contractions of one language.

    Attributes:
        markers: Space-separated frequent words that distinguish the language from the other four.
        contractions: The closed set of contractions.
        enclitic_pattern: A regular expression with two groups: a verb and its enclitic pronoun.
        elided_suffix: The suffix that the verb loses before the pronoun.
    """

    markers: str
    contractions: ContractionTable
    enclitic_pattern: str = ""
    elided_suffix: str = ""


def _combine_parts(starts: str, ends: str) -> dict[str, tuple[str, ...]]:
    """Return the product of `starts` and `ends`, whose items are `part=word`, or just `word`."""
    return {
        start.partition("=")[0] + end.partition("=")[0]: (start.split("=")[-1], end.split("=")[-1])
        for start in starts.split()
        for end in ends.split()
    }


GRAMMARS = {
    "de": ContractionGrammar(
        "der die das und ist nicht ich zu ein den mit",
        _combine_parts("a=an i=in vo=von zu bei", "m=dem")
        | _combine_parts("an in auf für um durch", "s=das")
        | _combine_parts("zu", "r=der"),
    ),
    "es": ContractionGrammar(
        "el los las y es por su está lo en",
        _combine_parts("a de", "l=el"),
        r"(\w{2,}(?:[aei]r|ndo))([mts]e|nos|l[aeo]s?)",
    ),
    "fr": ContractionGrammar(
        "les et est pas je une des du dans à vous",
        _combine_parts("d=de a=à", "u=le")
        | _combine_parts("d=de", "es=les")
        | _combine_parts("a=à", "ux=les"),
    ),
    "it": ContractionGrammar(
        "di che è non per della gli sono ho il",
        _combine_parts("de=di a da ne=in su", "l=il llo=lo lla=la ll'=l' i gli lle=le")
        | _combine_parts("co=con", "l=il"),
        r"((?:\w{2,}[aei]|fa|d[ai])r)([mtscv]i|l[aeio]|gli|ne)",
        "e",
    ),
    "pt": ContractionGrammar(
        "o os não é um uma do em com eu",
        _combine_parts("d=de n=em", "o a as um uma ele ela eles elas este esta esse essa isso isto")
        | _combine_parts("pel=por", "o a os as")
        | _combine_parts("a", "o os")
        | {"dos": ("de", "os"), "à": ("a", "a"), "às": ("a", "as")},  # "nos" is also a pronoun.
    ),
}


def find_contractions(sentences: Sequence[Sequence[str]]) -> ContractionTable:
    """Detect the language of the tokenized `sentences`, and return the contractions in them."""
    counts = Counter(token.lower() for sentence in sentences for token in sentence)

    def count_markers(grammar: ContractionGrammar) -> list[int]:
        return [counts[word] for word in grammar.markers.split()]

    grammar = max(GRAMMARS.values(), key=lambda grammar: sum(count_markers(grammar)))
    marker_counts = count_markers(grammar)
    lacks_markers = 2 * marker_counts.count(0) > len(marker_counts)
    if lacks_markers or sum(marker_counts) < _MIN_MARKER_FRACTION * counts.total():
        return {}
    return {token: words for token in counts if (words := _analyze_token(token, grammar, counts))}


def _analyze_token(
    token: str, grammar: ContractionGrammar, vocabulary: Container[str]
) -> tuple[str, ...] | None:
    """Return the words of `token`. A verb with an enclitic must also be in `vocabulary` alone."""
    match = re.fullmatch(grammar.enclitic_pattern, token) if grammar.enclitic_pattern else None
    if match and match[1] + grammar.elided_suffix in vocabulary:
        return match.groups()
    return grammar.contractions.get(token)
