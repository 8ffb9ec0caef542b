"""English clitics, which are tokens in a `Doc` and words of a multiword token in CoNLL-U."""

from collections.abc import Sequence

import numpy as np

from ..layers.features import normalize_form
from ..types import Bools, Column

CLITIC_LANGUAGE = "en"
"""The language whose contractions spaCy divides into tokens: "do" and "n't"."""
_CLITICS = frozenset("'s 'm 'd 'll 're 've n't ' 'em".split())
_UNMARKED_CLITICS = frozenset("s m d ll re ve nt not na ta".split())


def _classify_forms(forms: Sequence[str]) -> Bools:
    """Return (len(forms), 4): is a clitic, is one without an apostrophe, and can host each."""
    normalized = [normalize_form(form).replace("`", "'").replace("´", "'") for form in forms]
    rows = [
        (x in _CLITICS, x in _UNMARKED_CLITICS, x.removesuffix(".")[-1:].isalnum(), x.isalpha())
        for x in normalized
    ]
    return np.array(rows, bool)


def find_clitics(forms: Column, spaces: Bools, is_punctuation: Bools) -> Bools:
    """Return (token_count,) whether each English token continues a contraction.

    Args:
        forms: The tokens.
        spaces: (token_count,) whether whitespace or a sentence boundary follows the token.
        is_punctuation: (token_count,) whether the token is parsed as punctuation, which
            distinguishes a closing quote from a possessive.
    """
    is_marked, is_unmarked, is_host, is_alphabetic = _classify_forms(forms.values)[forms.ids].T
    is_clitic = np.zeros(len(forms), bool)
    is_clitic[1:] = (is_marked[1:] & is_host[:-1]) | (is_unmarked[1:] & is_alphabetic[:-1])
    is_clitic[1:] &= ~spaces[:-1]
    return is_clitic & ~is_punctuation
