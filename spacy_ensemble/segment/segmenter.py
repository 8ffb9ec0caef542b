"""A small network that predicts sentence starts and multiword-token splits from tokens."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from random import Random
from typing import Any, NamedTuple

import numpy as np
from spacy.lang.lex_attrs import is_punct
from spacy.pipeline import Sentencizer
from thinc.api import Model

from ..batching import split_into_batches, split_long_sentences
from ..layers.dropout import Dropout
from ..layers.features import normalize_form
from ..layers.linear import build_linear, resize_linear
from ..layers.softmax import MASKED_SCORE, compute_cross_entropy
from ..layers.weights import clear_inference_cache, from_state, to_state
from ..types import Bools, Floats, Ints, Words, compute_offsets, concatenate_ranges
from .abbreviations import get_abbreviations
from .augmentation import MARKER_FORMS, SentenceEditor, Token
from .layout import classify_line_breaks, insert_line_breaks, join_markers
from .rules import MAX_CANDIDATE_RULES, SplitRule, SplitRules

Splits = dict[int, tuple[str, ...]]
"""The words of each multiword token, by the token's row."""
SegmentFunction = Callable[[Words, Bools, Bools, Ints | None], tuple[Bools, Splits]]
"""The signature of `Segmenter.segment_tokens`."""

_WINDOW_LENGTH = 100  # Tokens that are classified in one window.
_MARGIN_LENGTH = 12  # Tokens of context on each side of a window.
_TRAINING_WINDOW_LENGTH = 50
_BATCH_TOKEN_COUNT = 3000
_SHUFFLE_RATE = 0.5  # The fraction of training batches whose sentences are reordered.
_ADDED_FORM_COUNT = 5  # The frequency that is assumed for a form that augmentation adds.


class SegmentationData(NamedTuple):
    """The gold segmentation of some text.

    Attributes:
        words: The tokens, divided into their gold sentences.
        splits: (token_count,) object array with a multiword token's words, and None elsewhere.
        lang: The code of the text's language.
        paragraph_ends: (sentence_count,) whether the sentence ends a paragraph, if that is known.
    """

    words: Words
    splits: Any
    lang: str = "xx"
    paragraph_ends: Bools | None = None

    def select_sentences(self, sentences: Ints) -> SegmentationData:
        """Return the data of the sentences at the indices `sentences`."""
        rows = self.words.get_rows(sentences)
        words = self.words.select_sentences(sentences)
        ends = None if self.paragraph_ends is None else self.paragraph_ends[sentences]
        return SegmentationData(words, self.splits[rows], self.lang, ends)

    def augment_sentences(self, rng: Random) -> SegmentationData:
        """Return the data with abbreviations, lists, headings and line breaks added at random."""
        order = list(range(len(self.words.lengths)))
        if rng.random() < _SHUFFLE_RATE:
            rng.shuffle(order)
        words, splits, _, paragraph_ends = self.select_sentences(np.array(order))
        assert words.spaces is not None
        columns = words.forms.strings(), words.spaces.tolist(), splits
        tokens = list(map(Token, *columns, strict=True))
        sentences = [tokens[start:end] for start, end in pairwise(words.starts.tolist())]
        editor = SentenceEditor(sentences, get_abbreviations(self.lang), rng)
        sentences = editor.edit_sentences()
        editor.add_tokenization_errors(sentences)
        editor.add_layout(
            sentences, [False] * len(order) if paragraph_ends is None else paragraph_ends.tolist()
        )
        _, spaces, splits = zip(*chain.from_iterable(sentences), strict=True)
        words = Words.from_forms([[token.form for token in tokens] for tokens in sentences])
        words = replace(words, spaces=np.array(spaces))
        return SegmentationData(words, np.fromiter(splits, object), self.lang)


def segment_by_punctuation(
    tokens: Words, may_start: Bools, may_split: Bools, line_starts: Ints | None = None
) -> tuple[Bools, Splits]:
    """End a sentence after terminal punctuation and any punctuation adjacent to it.

    This is the `SegmentFunction` that needs no training. It splits no token.
    """
    if not may_start.any():
        return may_start, {}
    assert tokens.spaces is not None
    forms, terminators = tokens.forms, set(Sentencizer.default_punct_chars)
    is_terminator = np.array([set(form) <= terminators for form in forms.values])[forms.ids]
    is_punctuation = np.array([all(map(is_punct, form)) for form in forms.values])[forms.ids]
    is_start, has_ended = np.zeros(len(tokens), bool), False
    for i in range(len(tokens)):
        if has_ended and not is_terminator[i]:
            is_start[i] = tokens.spaces[i - 1] or not is_punctuation[i]
        has_ended = is_terminator[i] or (has_ended and not is_start[i])
    return is_start & may_start, {}


def _encode_tokens(
    model: Model, inputs: tuple[Words, Dropout], is_train: bool
) -> tuple[Any, Callable]:
    """Return the output of the encoder's last layer, and the callback for its gradient."""
    layers, backprop = model.layers[0](inputs, is_train)
    return layers[-1], lambda dX: backprop([0.0] * (len(layers) - 1) + [dX])


def _iter_windows(tokens: Words, mask: Bools) -> Iterator[tuple[Words, Ints, Bools]]:
    """Yield batches of windows that cover the `tokens` where `mask` is set.

    Each batch comes with its rows in `tokens`, and a mask that excludes the windows' margins.
    """
    if len(tokens) <= _WINDOW_LENGTH:
        yield tokens, np.arange(len(tokens)), mask
        return
    bounds = split_long_sentences(tokens, _WINDOW_LENGTH).starts
    is_needed = np.logical_or.reduceat(mask, bounds[:-1])
    starts, ends = bounds[:-1][is_needed], bounds[1:][is_needed]
    padded_starts = np.maximum(starts - _MARGIN_LENGTH, tokens.sentence_offsets[starts])
    sentence_ends = tokens.starts[1:].repeat(tokens.lengths)[starts]
    lengths = np.minimum(ends + _MARGIN_LENGTH, sentence_ends) - padded_starts
    for batch in split_into_batches(np.argsort(lengths), lengths, _BATCH_TOKEN_COUNT):
        sizes = lengths[batch]
        rows = concatenate_ranges(padded_starts[batch], sizes)
        is_inner = (rows >= starts[batch].repeat(sizes)) & (rows < ends[batch].repeat(sizes))
        yield tokens.take(rows, compute_offsets(sizes)), rows, is_inner


def _score_splits(outputs: Floats, candidates: Ints) -> Floats:
    """Return (token_count, 1 + MAX_CANDIDATE_RULES) scores: no split, then each of `candidates`.

    A score is the sum of two `outputs`: the rule's, and that of its rank, which rare rules share.
    """
    rule_scores = outputs[np.arange(len(outputs))[:, None], MAX_CANDIDATE_RULES + candidates]
    rank_scores = outputs[:, :MAX_CANDIDATE_RULES]
    scores = np.zeros((len(outputs), 1 + MAX_CANDIDATE_RULES), outputs.dtype)
    scores[:, 1:] = np.where(candidates >= 0, rank_scores + rule_scores, MASKED_SCORE)
    return scores


def _build_feature_sample(data: SegmentationData) -> Words:
    """Return the tokens of `data` and those that augmentation adds, for the embedding table."""
    added = [*get_abbreviations(data.lang), *MARKER_FORMS]
    added += [form.removesuffix(".") for form in added if form != "."]
    words = Words.from_parts([data.words, Words.from_forms([added] * _ADDED_FORM_COUNT)])
    assert data.words.spaces is not None
    spaces = np.arange(len(words) - len(data.words)) % 4 < 2  # Every spacing pattern.
    return replace(words, spaces=np.concatenate([data.words.spaces, spaces]))


class Segmenter:
    """Two classifiers on the output of `encoder`: for sentence starts, and for split rules.

    Attributes:
        uses_spaces: Whether the language separates tokens by spaces. None before `initialize`.
        reads_layout: Whether the weights were trained with line breaks and list markers.
    """

    def __init__(self, encoder: Model) -> None:
        layers = [encoder, build_linear("starts"), build_linear("splits")]
        self.model: Model = Model("segmenter", _encode_tokens, layers=layers)
        self.rules = SplitRules()
        self.uses_spaces: bool | None = None
        self.reads_layout = True

    def initialize(self, data: SegmentationData) -> None:
        """Learn the split rules from `data`, and allocate the weights."""
        tokens = data.words
        assert tokens.spaces is not None
        pairs = zip(tokens.forms.strings(), data.splits, strict=True)
        self.rules = SplitRules.from_examples(pair for pair in pairs if pair[1])
        self.uses_spaces, self.reads_layout = bool(tokens.spaces.mean() > 0.5), True
        encoder, start_layer, split_layer = self.model.layers
        encoder.initialize(X=_build_feature_sample(data))
        width = encoder.get_dim("nO")
        resize_linear(start_layer, width, 2)
        resize_linear(split_layer, width, MAX_CANDIDATE_RULES + len(self.rules.rules))

    def _mask_final_spaces(self, tokens: Words) -> Words:
        """Reset the space after each sentence's last token, which would reveal the boundary."""
        assert tokens.spaces is not None
        spaces = tokens.spaces.copy()
        spaces[tokens.starts[1:] - 1] = self.uses_spaces
        return replace(tokens, spaces=spaces)

    def _find_candidates(self, tokens: Words) -> Ints:
        return tokens.forms.compute_cached(self.rules.find_candidates)[tokens.forms.ids]

    def segment_tokens(
        self, tokens: Words, may_start: Bools, may_split: Bools, line_starts: Ints | None = None
    ) -> tuple[Bools, Splits]:
        """Predict sentence starts and multiword tokens.

        Args:
            tokens: Each of its sentences is a span between two known boundaries.
            may_start: (token_count,) whether a sentence may start at the token.
            may_split: (token_count,) whether the token may be split.
            line_starts: The rows that follow a line break within a span, if there are any.

        Returns:
            (token_count,) whether a sentence starts at the token, and the multiword tokens' words.
        """
        if self.uses_spaces is None:
            return segment_by_punctuation(tokens, may_start, may_split)
        if not (may_start.any() or (self.rules.rules and may_split.any())):
            return np.zeros(len(tokens), bool), {}
        breaks: list[int] = []
        items: list[int] = []
        if self.reads_layout and line_starts is not None:
            breaks, items = classify_line_breaks(tokens, line_starts, uses_spaces=self.uses_spaces)
            assert tokens.spaces is not None
            spaces = tokens.spaces.copy()
            spaces[line_starts - 1] = self.uses_spaces
            tokens = replace(tokens, spaces=spaces)
        if breaks:
            expanded, is_original = insert_line_breaks(tokens, breaks)
            masks = np.zeros((2, len(expanded)), bool)
            masks[:, is_original] = may_start, may_split
            is_start, rule_ids = (x[is_original] for x in self._classify_tokens(expanded, *masks))
            is_start[items] = may_start[items]
        else:
            is_start, rule_ids = self._classify_tokens(tokens, may_start, may_split)
        if self.reads_layout and is_start.any():
            join_markers(tokens, is_start)
        return is_start, self._apply_rules(tokens, rule_ids)

    def _classify_tokens(
        self, tokens: Words, may_start: Bools, may_split: Bools
    ) -> tuple[Bools, Ints]:
        """Return (token_count,) whether a sentence starts, and the split rule's id or -1."""
        tokens = self._mask_final_spaces(tokens)
        candidates = self._find_candidates(tokens)
        may_split = may_split & (candidates[:, 0] >= 0)
        is_start, rule_ids = np.zeros(len(tokens), bool), np.full(len(tokens), -1)
        for windows, rows, is_inner in _iter_windows(tokens, may_start | may_split):
            X = self.model.predict((windows, None))
            if (mask := is_inner & may_start[rows]).any():
                is_start[rows[mask]] = self.model.layers[1].predict(X).argmax(axis=1)[mask]
            if (mask := is_inner & may_split[rows]).any():
                options = candidates[rows[mask]]
                best = _score_splits(self.model.layers[2].predict(X[mask]), options).argmax(axis=1)
                rule_ids[rows[mask]] = np.where(best, options[np.arange(len(best)), best - 1], -1)
        return is_start, rule_ids

    def _apply_rules(self, tokens: Words, rule_ids: Ints) -> Splits:
        """Split each token whose rule id is not -1, applying a rule once per distinct form."""
        rows, forms = (rule_ids >= 0).nonzero()[0], tokens.forms
        keys = list(zip(rule_ids[rows].tolist(), forms.ids[rows].tolist(), strict=True))
        words = {key: self.rules.rules[key[0]].apply(forms.values[key[1]]) for key in set(keys)}
        return dict(zip(rows.tolist(), map(words.__getitem__, keys), strict=True))

    def _find_split_targets(self, batch: SegmentationData, candidates: Ints) -> Ints:
        """Return 0 for no split, 1 + the rank of the first correct rule, or -1 if there is none."""
        targets, forms = np.zeros(len(candidates), np.int64), batch.words.forms
        for row in np.flatnonzero(batch.splits):
            token = normalize_form(forms.values[forms.ids[row]])
            gold_words = tuple(map(normalize_form, batch.splits[row]))
            splits = [self.rules.rules[rule].apply(token) for rule in candidates[row] if rule >= 0]
            targets[row] = splits.index(gold_words) + 1 if gold_words in splits else -1
        return targets

    def backprop(self, batch: SegmentationData, dropout: Dropout) -> float:
        """Accumulate gradients on `batch`, as one text in random windows; return the mean loss.

        `dropout` also supplies the random generator for the windows and the augmentation.
        """
        rng = dropout.rng
        if self.reads_layout:
            batch = batch.augment_sentences(Random(int(rng.integers(2**32))))
        tokens = self._mask_final_spaces(batch.words)
        assert tokens.spaces is not None
        if not self.uses_spaces:  # Such text may or may not have a space between sentences.
            tokens.spaces[tokens.starts[1:] - 1] = rng.random(len(tokens.lengths)) < 0.3
        first_cut = rng.integers(1, _TRAINING_WINDOW_LENGTH)
        cuts = np.arange(first_cut, len(tokens), _TRAINING_WINDOW_LENGTH)
        cuts = np.where(rng.random(len(cuts)) < 0.5, tokens.sentence_offsets[cuts], cuts)
        cuts = np.unique([0, *cuts, len(tokens)])
        # A `Doc` that is made from a list of words has a space after every token.
        forced_spaces = np.repeat(rng.random(len(cuts) - 1) < dropout.rate / 2, np.diff(cuts))
        windows = replace(tokens, starts=cuts, spaces=tokens.spaces | forced_spaces)
        clear_inference_cache(self.model)
        X, backprop_encoder = self.model.begin_update((windows, dropout))

        scores, backprop_starts = self.model.layers[1].begin_update(X)
        targets = np.where(windows.positions == 1, -1, tokens.positions == 1)
        loss, d_scores = compute_cross_entropy(scores, targets)
        dX = backprop_starts(d_scores / len(tokens))

        candidates = self._find_candidates(tokens)
        rows = np.flatnonzero(candidates[:, 0] >= 0)
        if len(rows):
            outputs, backprop_splits = self.model.layers[2].begin_update(X[rows])
            targets = self._find_split_targets(batch, candidates)[rows]
            scores = _score_splits(outputs, candidates[rows])
            split_loss, d_scores = compute_cross_entropy(scores, targets)
            d_outputs = np.zeros_like(outputs)
            np.put_along_axis(d_outputs, MAX_CANDIDATE_RULES + candidates[rows], d_scores[:, 1:], 1)
            d_outputs[:, :MAX_CANDIDATE_RULES] = d_scores[:, 1:]
            dX[rows] += backprop_splits(d_outputs / len(tokens))
            loss += split_loss
        backprop_encoder(dX)
        return loss / len(tokens)

    def compute_accuracy(self, data: SegmentationData) -> float:
        """Return the joint F-score of sentence starts and splits, on the paragraphs of `data`."""
        tokens = self._mask_final_spaces(data.words)
        ends: Any = [] if data.paragraph_ends is None else tokens.starts[1:][data.paragraph_ends]
        text = replace(tokens, starts=np.unique([0, *ends, len(tokens)]))
        is_start, splits = self.segment_tokens(text, text.positions > 1, np.ones(len(text), bool))
        predicted: set[Any] = {(row, *map(normalize_form, words)) for row, words in splits.items()}
        predicted.update([*text.starts[:-1], *np.flatnonzero(is_start)])
        gold = {(i, *map(normalize_form, data.splits[i])) for i in np.flatnonzero(data.splits)}
        gold.update(tokens.starts[:-1])
        return 2 * len(predicted & gold) / (len(predicted) + len(gold))

    def to_state(self) -> dict[str, Any]:
        """Return the rules and weights as serializable data, which is empty before training."""
        if self.uses_spaces is None:
            return {}
        rules = [list(rule) for rule in self.rules.rules]
        flags = {"spaced": self.uses_spaces, "reads_layout": self.reads_layout}
        return {"rules": rules, **flags, "weights": to_state(self.model)}

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `to_state` returned."""
        if state:
            from_state(self.model, state["weights"])
            rules = [SplitRule(x[0], x[1], *map(tuple, x[2:])) for x in state["rules"]]
            self.rules, self.uses_spaces = SplitRules(rules), state["spaced"]
            self.reads_layout = state["reads_layout"]
