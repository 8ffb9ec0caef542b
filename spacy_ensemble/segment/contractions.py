"""Splitting multiword tokens by table lookup. For learned rules, see `rules`."""

from collections.abc import Mapping, Sequence

ContractionTable = Mapping[str, tuple[str, ...]]
"""The words of each multiword token. Keys and words are in lower case."""


def lookup_contraction(token: str, contractions: ContractionTable) -> tuple[str, ...] | None:
    """Return the lower-case words of `token`, or None if no case of it is in `contractions`."""
    return contractions.get(token.lower())


def expand_contractions(
    tokens: Sequence[str], contractions: ContractionTable
) -> tuple[list[str], dict[int, str]]:
    """Replace each of `tokens` that is in `contractions` by its words.

    Returns:
        The sentence's words, and each replaced token in lower case, by the index of its first word.
    """
    words: list[str] = []
    replaced_tokens = {}
    for token in tokens:
        if parts := lookup_contraction(token, contractions):
            replaced_tokens[len(words)] = token.lower()
        words += parts or [token]
    return words, replaced_tokens
