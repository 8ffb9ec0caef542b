"""Words and parses: the two types that pass between all stages.

Both hold a batch of sentences as flat arrays with one entry per syntactic word. Heads are
numbered as in CoNLL-U: from 1 within the sentence, with 0 for the root.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]
Floats = NDArray[Any]
Bools = NDArray[np.bool_]

PROBABILITY_SCALE = np.float32(1e3)
"""The odds of a value with probability 1 against a value that a parser does not list."""
ABSENT = ""
"""The value of a tag that the input does not give. `_` in FEATS is a value: no features."""


def compute_offsets(lengths: Sequence[int] | Ints) -> Ints:
    """Return (len(lengths) + 1,) the start of each consecutive run, and the end of the last."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=starts[1:])
    return starts


def deduplicate_sorted(ascending: Ints) -> Ints:
    """Return the distinct values of the sorted, non-empty array `ascending`."""
    return ascending[np.concatenate([[True], ascending[1:] != ascending[:-1]])]


def concatenate_ranges(range_starts: Ints, lengths: Ints) -> Ints:
    """Concatenate `range(start, start + length)` over `range_starts` and `lengths`."""
    starts = compute_offsets(lengths)
    return np.arange(starts[-1]) + (range_starts - starts[:-1]).repeat(lengths)


def index_distinct_values[Value](values: Iterable[Value]) -> tuple[list[Value], Ints]:
    """Return the distinct `values` in order of first occurrence, and each value's index there."""
    index: dict[Value, int] = {}
    ids = [index.setdefault(value, len(index)) for value in values]
    return list(index), np.array(ids, np.int64)


@dataclass(frozen=True, eq=False)
class Column:
    """One string per word, stored as an index into a list of values.

    Attributes:
        values: The inventory of strings.
        ids: (word_count,) indices into `values`.
    """

    values: Sequence[str]
    ids: Ints
    _cache: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, strings: Iterable[str]) -> Column:
        """Return a column of `strings`, whose values are in order of first occurrence."""
        return cls(*index_distinct_values(strings))

    @classmethod
    def make_absent(cls, length: int) -> Column:
        """Return a column of `length` words that all have `ABSENT`."""
        return cls([ABSENT], np.zeros(length, np.int64))

    @classmethod
    def from_parts(cls, columns: Sequence[Column]) -> Column:
        """Concatenate `columns`."""
        if has_shared_values(columns):
            return cls(columns[0].values, np.concatenate([column.ids for column in columns]))
        merged = cls.of(value for column in columns for value in column.values)
        offsets = compute_offsets([len(column.values) for column in columns])[:-1]
        return merged.take(
            np.concatenate([x.ids + i for x, i in zip(columns, offsets, strict=True)])
        )

    def __len__(self) -> int:
        return len(self.ids)

    def strings(self) -> list[str]:
        """Return each word's string."""
        return list(map(self.values.__getitem__, self.ids.tolist()))

    def take(self, rows: Ints) -> Column:
        """Return the entries at the indices `rows`."""
        return Column(self.values, self.ids[rows], self._cache)

    def put(self, rows: Ints, other: Column) -> Column:
        """Return this column with the entries of `other` at the indices `rows`."""
        values = merge_column_values([self, other])
        ids = self.get_ids_in(values).copy()
        ids[rows] = other.get_ids_in(values)
        return Column(values, ids)

    def where(self, mask: Bools, other: Column) -> Column:
        """Return this column where `mask` (word_count,) is true, and `other` elsewhere."""
        if (count := np.count_nonzero(mask)) in (0, len(mask)):
            return self if count else other
        values = merge_column_values([self, other])
        return Column(values, np.where(mask, self.get_ids_in(values), other.get_ids_in(values)))

    def map(self, function: Callable[[str], str]) -> Column:
        """Return the column of the results of `function`, which is called once per value."""
        mapped = Column.of(map(function, self.values))
        return mapped.take(self.ids)

    def match_value(self, value: str) -> Bools:
        """Return (word_count,) whether each word has `value`."""
        return np.array([string == value for string in self.values], bool)[self.ids]

    def match_column(self, other: Column) -> Bools:
        """Return (word_count,) whether each word has the same string in `other`."""
        if has_shared_values([self, other]) and len(set(self.values)) == len(self.values):
            return self.ids == other.ids
        distinct = self.map(str)
        return other.get_ids_in(distinct.values) == distinct.ids

    def get_ids_in(self, values: Sequence[str]) -> Ints:
        """Return (word_count,) the index of each word's string in `values`, or -1."""
        if values is self.values or values == self.values:
            return self.ids
        index = {value: i for i, value in enumerate(values)}
        return np.array([index.get(value, -1) for value in self.values], np.int64)[self.ids]

    def compute_cached[Value](self, function: Callable[[Sequence[str]], Value]) -> Value:
        """Return `function(self.values)`, computed once for the column and all taken from it."""
        if function not in self._cache:
            self._cache[function] = function(self.values)
        return self._cache[function]


Tags = dict[str, Column]
"""Tag columns by the name of their field in `Words`. If there are any, `upos` is among them."""


def concatenate_tags(parts: Sequence[Tags]) -> Tags:
    """Concatenate `parts`, keeping the columns that all of them have."""
    names = [name for name in parts[0] if all(name in tags for tags in parts)]
    return {name: Column.from_parts([tags[name] for tags in parts]) for name in names}


def has_shared_values(columns: Sequence[Column]) -> bool:
    """Return whether an index means the same string in all `columns`."""
    values = columns[0].values
    return all(column.values is values or column.values == values for column in columns)


def merge_column_values(columns: Sequence[Column]) -> Sequence[str]:
    """Return the union of the values of `columns`, in order of first occurrence."""
    if has_shared_values(columns):
        return columns[0].values
    return list(dict.fromkeys(value for column in columns for value in column.values))


@dataclass(frozen=True, eq=False)
class Words:
    """The syntactic words of a batch of sentences, none of which is empty."""

    starts: Ints
    """(sentence_count + 1,) sentence `i` is rows `starts[i]:starts[i + 1]`."""
    forms: Column
    upos: Column
    xpos: Column
    feats: Column
    spaces: Bools | None = None
    """(word_count,) whether whitespace follows the word. Only the segmenter reads it."""
    vectors: Floats | None = None
    """(len(forms.values), width): pretrained vectors, if a member reads them."""
    lemmas: Column | None = None
    """The input's lemmas, if it has any. Only wrapped tools read them."""
    originals: Column | None = None
    """The forms of the text, if `forms` are their translations."""
    context: Ints | None = None
    """(word_count, width) a pretrained encoder's int8 output, if a member reads it."""
    fixed: Parse | None = None
    """Arcs that the result must have: -1 for a free head, and `ABSENT` for a free label."""
    fixed_upos: Column | None = None
    """UPOS tags that the result must have, and that are evidence for it. A free one is `ABSENT`."""

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        return {}

    def compute_cached[Value](self, function: Callable[[Words], Value]) -> Value:
        """Return `function(self)`, computed once for all members."""
        if function not in self._cache:
            self._cache[function] = function(self)
        return self._cache[function]

    @classmethod
    def from_forms(cls, sentences: Sequence[Sequence[str]]) -> Words:
        """Return untagged words from `sentences`, each a list of forms."""
        forms = Column.of(form for sentence in sentences for form in sentence)
        absent = Column.make_absent(len(forms))
        return cls(compute_offsets([len(s) for s in sentences]), forms, absent, absent, absent)

    @classmethod
    def from_parts(cls, parts: Sequence[Words]) -> Words:
        """Concatenate `parts`, keeping the string columns that all of them have."""
        names = "forms", "upos", "xpos", "feats", "lemmas", "originals"
        fields = {name: [getattr(part, name) for part in parts] for name in names}
        columns: dict[str, Any] = {
            name: Column.from_parts(x) for name, x in fields.items() if None not in x
        }
        return cls(compute_offsets(np.concatenate([part.lengths for part in parts])), **columns)

    def __len__(self) -> int:
        return len(self.forms.ids)

    @cached_property
    def lengths(self) -> Ints:
        """(sentence_count,) the number of words in each sentence."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def sentence_offsets(self) -> Ints:
        """(word_count,) the row at which each word's sentence starts."""
        return self.starts[:-1].repeat(self.lengths)

    @cached_property
    def sentence_lengths(self) -> Ints:
        """(word_count,) the length of each word's sentence."""
        return self.lengths.repeat(self.lengths)

    @cached_property
    def positions(self) -> Ints:
        """(word_count,) each word's position in its sentence, from 1."""
        return np.arange(1, len(self) + 1) - self.sentence_offsets

    @property
    def tags(self) -> Tags:
        """The tag columns that the words have."""
        tags = {"upos": self.upos, "xpos": self.xpos, "feats": self.feats}
        return tags if self.lemmas is None else tags | {"lemmas": self.lemmas}

    def replace_tags(self, tags: Tags) -> Words:
        """Return the words with the columns in `tags` replaced."""
        columns: dict[str, Any] = dict(tags)
        return replace(self, **columns)

    def remove_tags(self) -> Words:
        """Return the words with absent UPOS, XPOS and FEATS, and no lemmas."""
        absent = Column.make_absent(len(self))
        return replace(self, upos=absent, xpos=absent, feats=absent, lemmas=None)

    def get_rows(self, sentences: Ints) -> Ints:
        """Return the rows of the words of `sentences`, an array of sentence indices."""
        return concatenate_ranges(self.starts[sentences], self.lengths[sentences])

    def take(self, rows: Ints, starts: Ints) -> Words:
        """Return the words at `rows` with all their fields, divided into sentences at `starts`.

        The heads in `fixed` stay valid only if `rows` are whole sentences.
        """
        values: dict[str, Any] = {}
        for name in self.__dataclass_fields__.keys() - {"starts", "vectors"}:
            if (value := vars(self)[name]) is not None:
                values[name] = value[rows] if isinstance(value, np.ndarray) else value.take(rows)
        return Words(starts, vectors=self.vectors, **values)

    def select_sentences(self, sentences: Ints) -> Words:
        """Return the sentences with the indices `sentences`, in that order."""
        return self.take(self.get_rows(sentences), compute_offsets(self.lengths[sentences]))


class Options(NamedTuple):
    """The most probable values for each word. Unused entries have probability 0."""

    values: Ints
    """(word_count, k) heads, or indices of labels, most probable first."""
    probabilities: Floats
    """(word_count, k)"""

    def compute_log_scores(self) -> Floats:
        """Return (word_count, k) smoothed log probabilities, shifted so that 0 maps to 0."""
        return np.log1p(self.probabilities * PROBABILITY_SCALE)


class Confidence(NamedTuple):
    """For each word, the probability that the prediction is correct."""

    head: Floats
    """(word_count,) for the head."""
    dep: Floats
    """(word_count,) for the head and the label together."""
    tree: Floats
    """(word_count,) for the whole tree of the word's sentence."""


Alternative = tuple[float, list[tuple[int, int, str]]]
"""One of a sentence's best trees, as plain data: its probability, and where it differs from the
sentence's parse (the word's index, its head and its label)."""


@dataclass(frozen=True, eq=False)
class Parse:
    """A head and a label for each word, with scores and tags where the parser has them."""

    heads: Ints
    """(word_count,) from 1 within the sentence, and 0 for the root."""
    deps: Column
    """The labels."""
    confidence: Floats | None = None
    """(word_count,) the parser's uncalibrated probability of each arc."""
    head_options: Options | None = None
    """The most probable heads."""
    dep_options: Options | None = None
    """Labels for the arcs in `heads`, as indices into `deps.values`."""
    tags: Tags = field(default_factory=dict)
    """The predicted tag columns."""
    option_deps: Options | None = None
    """(word_count, head_count, k) the labels for each of `head_options`."""
    calibrated: Confidence | None = None
    """An ensemble's calibrated confidence."""
    nbest: NDArray[np.object_] | None = None
    """For each word, its sentence's list of `Alternative`s."""
    translated: Column | None = None
    """The forms that the members saw, if not those of the text."""
    loss_mask: Bools | None = None
    """In training data, whether each arc is learned. The others only complete their tree."""
    tag_scorer: Any = None
    """A neural member's `TagScorer` for `tags`. `from_parts` drops it."""

    def take(self, rows: Ints) -> Parse:
        """Return the entries at `rows`. The heads stay valid only if those are whole sentences."""
        changes: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, tuple):
                changes[name] = type(value)(*(part.take(rows, axis=0) for part in value))
            elif isinstance(value, dict):
                changes[name] = {key: column.take(rows) for key, column in value.items()}
            elif value is not None:
                changes[name] = value.take(rows)
        return replace(self, **changes)

    def with_labels(self, labels: Column) -> Parse:
        """Return the parse with each label index `i` replaced by `labels.ids[i]`."""
        dep_options, option_deps = (
            options and Options(labels.ids[options.values], options.probabilities)
            for options in (self.dep_options, self.option_deps)
        )
        deps = labels.take(self.deps.ids)
        return replace(self, deps=deps, dep_options=dep_options, option_deps=option_deps)

    def _map_label_ids(self, labels: Sequence[str]) -> Parse:
        if self.deps.values is labels:
            return self
        inventory = Column(self.deps.values, np.arange(len(self.deps.values)))
        return self.with_labels(Column(labels, inventory.get_ids_in(labels)))

    @classmethod
    def from_parts(cls, parses: Sequence[Parse]) -> Parse:
        """Concatenate `parses`, keeping the fields that all of them have."""
        labels = merge_column_values([parse.deps for parse in parses])
        parses = [parse._map_label_ids(labels) for parse in parses]
        fields: dict[str, Any] = {}
        for name, first_part in vars(parses[0]).items():
            parts = [getattr(parse, name) for parse in parses]
            if name == "tag_scorer" or any(part is None for part in parts):
                continue
            if isinstance(first_part, tuple):
                fields[name] = type(first_part)(*map(np.concatenate, zip(*parts, strict=True)))
            elif isinstance(first_part, dict):
                fields[name] = concatenate_tags(parts)
            elif isinstance(first_part, Column):
                fields[name] = Column.from_parts(parts)
            else:
                fields[name] = np.concatenate(parts)
        return cls(**fields)


class Treebank(NamedTuple):
    """Training or evaluation data.

    Attributes:
        words: The words, with their gold tags.
        gold: The gold trees. If it has options, they are the target distributions.
    """

    words: Words
    gold: Parse

    @classmethod
    def from_parts(cls, parts: Sequence[Treebank]) -> Treebank:
        """Concatenate `parts`."""
        golds = [part.gold for part in parts]
        if any(gold.loss_mask is not None for gold in golds):
            golds = [replace(part.gold, loss_mask=part.loss_mask) for part in parts]
        return cls(Words.from_parts([part.words for part in parts]), Parse.from_parts(golds))

    @property
    def loss_mask(self) -> Bools:
        """(word_count,) whether each word's arc is learned."""
        mask = self.gold.loss_mask
        return np.ones(len(self.words), bool) if mask is None else mask

    def select_sentences(self, sentences: Ints) -> Treebank:
        """Return the sentences with the indices `sentences`, in that order."""
        return Treebank(
            self.words.select_sentences(sentences), self.gold.take(self.words.get_rows(sentences))
        )
