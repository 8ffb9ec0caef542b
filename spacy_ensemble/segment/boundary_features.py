"""The hashed features of a position between two characters, and their linear score.

Stored tokenizers hold weights at these hashes, so any change to them is a new format version.
"""

import numpy as np

from ..runtime.compiler import compile_inline, compile_kernel, compile_without_refcounts, to_int64
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints
from .characters import (
    CLASS_SHIFT,
    DIGIT,
    JOINER,
    LOWER,
    MARK,
    REGIONAL,
    SPACE,
    UNSPACED,
    UPPER,
)

PADDING = "\0\0\0 "
"""Precedes a text, and follows it in reverse."""
FEATURE_COUNT = 32
MAX_WORD_LENGTH = 10
"""The length of the longest word in a dictionary."""
CERTAIN = 1e9
"""The magnitude of a score that no weight can change."""
PRIOR_SCORE = 12.0
"""The magnitude of a score before any training."""
_PADDING_LENGTH = len(PADDING)
_CODE_MASK = (1 << CLASS_SHIFT) - 1
_PERIOD, _COMMA, _COLON = map(ord, ".,:")


@allow_interpretation()
@compile_inline
def _mix_hash(key: int, value: int) -> int:
    """Return a 32-bit hash of `key` and `value`, which are below 2**32."""
    key = (((key ^ (key >> 15)) + value * 0x3779B1 + 1) & 0xFFFFFFFF) * 0x2C1B3C6D
    return (key ^ (key >> 32)) & 0xFFFFFFFF


@compile_without_refcounts
def add_words(chars: Ints, starts: Ints, masks: Ints, dictionary: Ints) -> None:
    """Set the bits `masks[i]` for the word `chars[starts[i]:starts[i + 1]]` in `dictionary`.

    The dictionary is a Bloom filter of bytes with two probes. Its length is a power of two.
    """
    for word in range(len(masks)):
        key = 0
        for i in range(starts[word], starts[word + 1]):
            key = _mix_hash(key, chars[i] & _CODE_MASK)
        dictionary[key & len(dictionary) - 1] |= masks[word]
        dictionary[_mix_hash(key, 0) & len(dictionary) - 1] |= masks[word]


@allow_interpretation()
@compile_inline
def _get_run_kind(character_class: int) -> int:
    """Return a value that is equal for the letters of one word, or 0 outside of words."""
    if character_class < MARK:
        return 0
    return character_class if character_class >= UNSPACED or character_class == DIGIT else LOWER


@allow_interpretation()
@compile_inline
def _is_number_separator(classes: Ints, codes: Ints, i: int) -> bool:
    is_separator = codes[i] == _PERIOD or codes[i] == _COMMA or codes[i] == _COLON
    return is_separator and classes[i - 1] == DIGIT and classes[i + 1] == DIGIT


@allow_interpretation()
@compile_inline
def _compute_prior(classes: Ints, codes: Ints, i: int) -> float:
    """Return the untrained score of a boundary before character `i`."""
    if classes[i - 1] >= MARK and classes[i] >= MARK:
        return 0.0 if max(classes[i - 1], classes[i]) >= UNSPACED else -PRIOR_SCORE
    is_in_number = _is_number_separator(classes, codes, i - 1 + (classes[i] != DIGIT))
    return -PRIOR_SCORE if is_in_number or codes[i - 1] == codes[i] else PRIOR_SCORE


@allow_interpretation("chars", rows_per_word=6)
@compile_kernel
def score_boundaries(
    chars: Ints, dictionary: Ints, folds: int, joins_spaces: bool, weights: Floats, features: Ints
) -> Floats:
    """Return (len(chars),) the score of a token boundary before each character.

    Args:
        chars: Character properties, with `PADDING` and without consecutive whitespace.
        dictionary: The known words, as `add_words` stores them.
        folds: A word is known if it has one of these bits in `dictionary`.
        joins_spaces: Whether a token may continue after whitespace.
        weights: A weight for each feature hash. Its length is a power of two.
        features: (len(chars), FEATURE_COUNT) receives the indices into `weights` for each score
            whose magnitude is not `CERTAIN`. Inference passes a single row, as a buffer.
    """
    count, last_row = len(chars), len(features) - 1
    table = np.zeros((12, count), np.int64)
    classes, codes, shapes = table[0], table[1], table[2]
    # The hash of the run of letters, or chunk between spaces, that ends or starts at a position.
    left_runs, right_runs, left_chunks, right_chunks = table[3], table[4], table[5], table[6]
    left_lengths, right_lengths = table[7], table[8]
    # The length of the longest known word that ends at a position, starts at it, or spans it.
    ending, starting, spanning = table[9], table[10], table[11]
    for i in range(count):
        classes[i], codes[i] = chars[i] >> CLASS_SHIFT, chars[i] & _CODE_MASK
        shapes[i] = classes[i] if classes[i] >= REGIONAL else chars[i]
    for i in range(1, count - 1):
        j = count - 1 - i
        kind = _get_run_kind(classes[i])
        is_in_run = kind > 0 and kind == _get_run_kind(classes[i - 1])
        is_in_run |= classes[i] == REGIONAL and classes[i - 1] == REGIONAL
        left_runs[i + 1] = _mix_hash(left_runs[i] * is_in_run, codes[i])
        left_lengths[i + 1] = left_lengths[i] * is_in_run + 1
        left_chunks[i + 1] = _mix_hash(left_chunks[i], codes[i]) * (classes[i] != SPACE)
        kind = _get_run_kind(classes[j])
        is_in_run = kind > 0 and kind == _get_run_kind(classes[j + 1])
        right_runs[j] = _mix_hash(right_runs[j + 1] * is_in_run, codes[j])
        right_lengths[j] = right_lengths[j + 1] * is_in_run + 1
        right_chunks[j] = _mix_hash(right_chunks[j + 1], codes[j]) * (classes[j] != SPACE)
        key = 0
        for end in range(i + 1, min(i + MAX_WORD_LENGTH + 1, count)):
            if classes[end - 1] == SPACE and not joins_spaces:
                break
            key = _mix_hash(key, codes[end - 1])
            bits = dictionary[key & len(dictionary) - 1] & folds
            if bits and bits & dictionary[_mix_hash(key, 0) & len(dictionary) - 1]:
                starting[i], ending[end] = end - i, max(ending[end], end - i)
        for k in range(i + 1, i + starting[i]):
            spanning[k] = max(spanning[k], starting[i])

    scores = np.full(count, CERTAIN, np.float32)
    for i in range(_PADDING_LENGTH + 1, count - _PADDING_LENGTH):
        before, after = classes[i - 1], classes[i]
        if after == SPACE or (before == SPACE and (after == MARK or not joins_spaces)):
            continue
        is_in_flag = after == REGIONAL and left_lengths[i + 1] % 2 == 0
        if after in (MARK, JOINER) or (before == JOINER and after < MARK) or is_in_flag:
            scores[i] = -CERTAIN
            continue
        row = features[min(i, last_row)]
        pair, shape_pair = _mix_hash(codes[i - 1], codes[i]), _mix_hash(shapes[i - 1], shapes[i])
        left_pair, right_pair = (
            _mix_hash(codes[i - 2], codes[i - 1]),
            _mix_hash(codes[i], codes[i + 1]),
        )
        left_shapes, right_shapes = (
            _mix_hash(shape_pair, shapes[i - 2]),
            _mix_hash(shape_pair, shapes[i + 1]),
        )
        both_shapes = _mix_hash(left_shapes, shapes[i + 1])
        next_shapes = _mix_hash(right_shapes, shapes[i + 2])
        left_word, right_word = (
            _mix_hash(left_runs[i], shapes[i]),
            _mix_hash(right_runs[i], shapes[i - 1]),
        )
        is_capitalized = classes[i - left_lengths[i]] == UPPER
        run_shape = _mix_hash(min(left_lengths[i], 7), to_int64(is_capitalized))
        known_sides = _mix_hash(min(ending[i], 5), min(starting[i], 5))
        known_runs = 2 * (ending[i] >= left_lengths[i]) + (starting[i] >= right_lengths[i])
        known_runs += 4 * (spanning[i] > left_lengths[i]) + 8 * (spanning[i] > right_lengths[i])
        row[0] = _mix_hash(before, after)
        row[1] = shape_pair
        row[2] = left_shapes
        row[3] = right_shapes
        row[4] = both_shapes
        row[5] = _mix_hash(next_shapes, run_shape)
        row[6] = _mix_hash(_mix_hash(both_shapes, shapes[i - 3]), shapes[i + 2])
        row[7] = _mix_hash(codes[i - 1], after)
        row[8] = _mix_hash(codes[i], before)
        row[9] = _mix_hash(codes[i + 1], shape_pair)
        row[10] = _mix_hash(codes[i - 2], shape_pair)
        row[11] = pair
        row[12] = _mix_hash(left_pair, after)
        row[13] = _mix_hash(right_pair, before)
        row[14] = _mix_hash(pair, codes[i - 2])
        row[15] = _mix_hash(pair, codes[i + 1])
        row[16] = _mix_hash(_mix_hash(left_pair, codes[i - 3]), after)
        row[17] = _mix_hash(_mix_hash(right_pair, codes[i + 2]), before)
        row[18] = left_word
        row[19] = right_word
        row[20] = _mix_hash(left_runs[i], right_runs[i])
        row[21] = _mix_hash(left_chunks[i], shapes[i])
        row[22] = _mix_hash(right_chunks[i], shape_pair)
        row[23] = _mix_hash(left_word, next_shapes)
        row[24] = _mix_hash(_mix_hash(right_shapes, right_runs[i + 2]), min(left_lengths[i], 2))
        row[25] = _mix_hash(shape_pair, right_runs[i + 1])
        row[26] = _mix_hash(shape_pair, left_runs[i - 1])
        row[27] = _mix_hash(known_sides, min(spanning[i], 5))
        row[28] = _mix_hash(_mix_hash(ending[i], spanning[i]), shape_pair)
        row[29] = _mix_hash(_mix_hash(starting[i], spanning[i]), shape_pair)
        row[30] = _mix_hash(known_runs, next_shapes)
        row[31] = _mix_hash(_mix_hash(right_shapes, run_shape), shapes[i - 1 - left_lengths[i]])
        score = _compute_prior(classes, codes, i)
        for k in range(FEATURE_COUNT):
            row[k] = (to_int64(row[k]) + k * 0x9E3779) & len(weights) - 1
            score += float(weights[row[k]])
        scores[i] = score
    return scores
