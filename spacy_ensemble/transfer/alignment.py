"""Reading parallel text, aligning its words, and inducing a lexicon from the links."""

import math
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from ..errors import InputError
from ..segment.contractions import expand_contractions
from ..types import compute_offsets
from .alignment_model import MAX_ALIGNMENT_LENGTH, Tokens, iter_link_scores, strip_clitic_hyphen
from .bilingual_table import BilingualTable, get_cell
from .contractions import find_contractions
from .lexicon import Lexicon, normalize_candidates
from .tokenizer import split_into_tokens
from .translator import Candidate, normalize_text

MAX_ALIGNMENT_CELLS = 50_000_000
"""The limit on the sum, over all sentence pairs, of the product of the two lengths."""

_MIN_LINK_SCORE = 0.12
_WORD_LIST_LINK_COUNT = 2.0  # A word's entry in the word lists weighs as much as this many links.
_MIN_RELATIVE_WEIGHT = 0.03  # As a fraction of the best candidate's weight.
_MAX_CANDIDATES = 10
_MIN_CASED_COUNT = 5  # Two cases of a word get separate entries if each is this frequent.

Links = list[tuple[int, int]]


def read_parallel(path: str | Path, encoding: str = "utf-8") -> list[tuple[str, str]]:
    """Return the (sentence, translation) pairs of the file at `path`, which is in `encoding`.

    A row in which either is empty is skipped.

    Raises:
        InputError: A row has too few or too many text columns, or the file has no pair.
    """
    table = BilingualTable.from_path(path, ("\t", " ||| ", ";", ","), encoding)
    (left, right), pairs = table.find_text_columns(), []
    for line_number, cells in table.rows:
        extra_cells = cells[max(len(table.header), left + 1, right + 1) :]
        if len(cells) < 2 or any(text and not text.isdecimal() for text in extra_cells):
            raise table.make_error(
                line_number,
                f"the row has {len(cells)} column(s), but it needs a sentence and its translation, "
                f"with a tab between them, or a header that names them 'source' and 'target'",
            )
        if get_cell(cells, left) and get_cell(cells, right):
            pairs.append((cells[left], cells[right]))
    if not pairs:
        raise InputError(f"{table.source}: the file has no sentence with a translation")
    return pairs


def align(pairs: Iterable[tuple[Tokens, Tokens]], lexicon: Lexicon | None = None) -> list[Links]:
    """Train an alignment model on the tokenized sentence `pairs`, with `lexicon` as its prior.

    Returns:
        For each pair, the sorted links `(i, j)` from word `i` of the first sentence to word `j` of
        the second. No word has more than one. A pair longer than `MAX_ALIGNMENT_LENGTH` has none.

    Raises:
        InputError: The pairs exceed `MAX_ALIGNMENT_CELLS`.
    """
    pairs = list(pairs)
    links: list[Links] = [[] for _ in pairs]
    if long_count := sum(max(map(len, pair)) > MAX_ALIGNMENT_LENGTH for pair in pairs):
        message = f"{long_count} sentence pair(s) of more than {MAX_ALIGNMENT_LENGTH} tokens"
        warnings.warn(f"{message} are not aligned", stacklevel=2)
    indices = [
        k for k, pair in enumerate(pairs) if all(0 < len(x) <= MAX_ALIGNMENT_LENGTH for x in pair)
    ]
    if not indices:
        return links
    cell_starts = compute_offsets([len(pairs[k][0]) * len(pairs[k][1]) for k in indices])
    if cell_starts[-1] > MAX_ALIGNMENT_CELLS:
        pair_count = int(cell_starts.searchsorted(MAX_ALIGNMENT_CELLS, side="right")) - 1
        raise InputError(
            f"the parallel text exceeds the limit of {MAX_ALIGNMENT_CELLS:,} possible links; "
            f"use its first {pair_count:,} sentence pairs"
        )
    interned_links: dict[tuple[int, int], tuple[int, int]] = {}  # Equal links share one tuple.
    matrices = iter_link_scores([pairs[k] for k in indices], lexicon)
    for k, scores in zip(indices, matrices, strict=True):
        scores = scores.reshape(len(pairs[k][0]), -1)
        forward, backward = scores.argmax(axis=1).tolist(), scores.argmax(axis=0).tolist()
        for i, j in enumerate(forward):
            if backward[j] == i and scores[i, j] > _MIN_LINK_SCORE:
                links[k].append(interned_links.setdefault((i, j), (i, j)))
    return links


def _count_medial_forms(sentences: Iterable[Tokens]) -> Counter[str]:
    """Count the forms that follow a word or a comma, where capitalization is informative."""
    bigrams = (bigram for sentence in sentences for bigram in pairwise(sentence))
    return Counter(word for previous, word in bigrams if previous[:1].isalnum() or previous == ",")


def _is_plausible_link(word: str, translation: str) -> bool:
    """Accept two words, or two punctuation marks that are equal or whose first is not ASCII."""
    if any(map(str.isalpha, word)):
        return any(map(str.isalpha, translation))
    is_punctuation = bool(word and translation) and not any(map(str.isalnum, word + translation))
    return is_punctuation and (word == translation or not word.isascii())


def _count_links(
    pairs: Sequence[tuple[Tokens, Tokens]], lexicon: Lexicon | None
) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """Return each word's link counts by translation, and the lower-case translations' frequencies.

    Words are pooled in lower case, unless both cases are frequent, like "Essen" and "essen".
    """
    sides = []
    for side in (0, 1):
        sentences = [pair[side] for pair in pairs]
        contractions = find_contractions(sentences)
        sides.append([expand_contractions(tokens, contractions) for tokens in sentences])
    left, right = ([words for words, _ in side] for side in sides)
    form_counts = _count_medial_forms(left)
    spellings = {x.lower(): x for x, _ in reversed(_count_medial_forms(right).most_common())}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    sentence_pairs = zip(*sides, align(zip(left, right, strict=True), lexicon), strict=True)
    for (left_words, left_tokens), (right_words, right_tokens), links in sentence_pairs:
        for i, j in links:
            word, text = left_words[i], right_words[j]
            if not _is_plausible_link(word, text):
                continue
            is_cased = min(form_counts[word], form_counts[word.lower()]) >= _MIN_CASED_COUNT
            text = spellings.get(text.lower(), text if text == word else text.lower())
            counts[word if is_cased else word.lower()][text] += 1
            if (clitic := strip_clitic_hyphen(word)) != word:  # Some treebanks drop the hyphen.
                counts[clitic.lower()][text] += 1
            if i in left_tokens:  # Some treebanks do not split contractions.
                counts[left_tokens[i]][right_tokens.get(j, text)] += 1
    return counts, Counter(word.lower() for words in right for word in words)


def _extract_tokens(sentence: str | Tokens) -> Tokens:
    """Return the normalized tokens of `sentence`, with one string object per distinct form."""
    if isinstance(sentence, str):
        return list(map(sys.intern, split_into_tokens(sentence)))
    return [sys.intern(normalize_text(token)) for token in sentence]


def induce(
    pairs: Iterable[tuple[str | Tokens, str | Tokens]], lexicon: Lexicon | None = None
) -> Lexicon:
    """Return a lexicon induced from `pairs` of sentences or token lists, merged with `lexicon`.

    Raises:
        InputError: The pairs exceed `MAX_ALIGNMENT_CELLS`.
    """
    token_pairs = [(_extract_tokens(left), _extract_tokens(right)) for left, right in pairs]
    counts, frequencies = _count_links(token_pairs, lexicon)
    lexicon = lexicon or Lexicon()
    entries = {}
    for word in lexicon.entries | counts:
        link_counts = counts.get(word) or counts.get(word.lower(), Counter())
        spellings = {text.lower(): text for text in link_counts}
        # Among a word list's translations, those that occur in the text are more probable.
        listed = normalize_candidates(
            Candidate(text, weight * math.log(4 + frequencies[text.lower()]), upos)
            for text, weight, upos in lexicon.lookup_word(word)
        )
        confirmed = {candidate.text.lower() for candidate in listed} - {word.lower()}
        candidates = [
            Candidate(spellings.get(text.lower(), text), _WORD_LIST_LINK_COUNT * weight, upos)
            for text, weight, upos in listed
        ]
        for text, count in link_counts.items():
            candidates.append(Candidate(text, 2 * count if text.lower() in confirmed else count))
        best = normalize_candidates(candidates)[:_MAX_CANDIDATES]
        pruned = (x for x in best if x.weight >= _MIN_RELATIVE_WEIGHT * best[0].weight)
        entries[word] = normalize_candidates(pruned)
    return Lexicon(entries)
