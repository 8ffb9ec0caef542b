"""Scores for `nlp.evaluate` and `spacy train`, over syntactic words as in the official scorer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.training import Example

from ..evaluation.scores import AttachmentScorer, compute_f_score, score_by_label
from ..relations import match_labeled_arcs
from ..types import ABSENT, Bools, Ints, Parse, Tags, compute_offsets
from .doc_reader import DocBatch, read_docs
from .examples import (
    check_same_text,
    compute_character_spans,
    filter_nonempty_examples,
    read_doc_trees,
)
from .member_records import read_member

_TAG_KEYS = {"upos": "pos_acc", "feats": "morph_acc", "xpos": "tag_acc", "lemmas": "lemma_acc"}
_TOKEN_KEYS = "token_acc", "token_p", "token_r", "token_f"
_KEYS_BY_ATTRIBUTE = {
    "token.is_sent_start": ["sents_p", "sents_r", "sents_f"],
    **{f"token.{key.removesuffix('_acc')}": [key] for key in _TAG_KEYS.values()},
}


def _compute_word_keys(batch: DocBatch) -> Ints:
    """Return (word_count, 3) the character span of each word, and its index within that span.

    The words of a token divide its span if their lengths add up to it, as in "do" and "n't". They
    then align with a tokenization in which they are tokens. Otherwise they share the span.
    """
    sizes, forms = batch.sizes[batch.tokens.rows], batch.words.forms
    spans = compute_character_spans(batch.tokens).repeat(sizes, axis=0)
    lengths = np.array([len("".join(form.split())) for form in forms.values])[forms.ids]
    offsets, first_words = compute_offsets(lengths), batch.word_starts[batch.token_of_word]
    token_lengths = offsets[first_words + sizes.repeat(sizes)] - offsets[first_words]
    starts = spans[:, 0] + offsets[:-1] - offsets[first_words]
    return np.where(
        (token_lengths == spans[:, 1] - spans[:, 0])[:, None],
        np.column_stack([starts, starts + lengths, np.zeros_like(starts)]),
        np.column_stack([spans, np.arange(len(spans)) - first_words]),
    )


def _map_heads_to_ids(parse: Parse, batch: DocBatch, word_ids: Ints) -> Parse:
    """Return the arcs of `parse` with each head as its entry in `word_ids`, or -1 for no word."""
    rows = batch.words.sentence_offsets + parse.heads - 1
    has_head = (parse.heads > 0) & (rows < len(rows))
    return Parse(np.where(has_head, word_ids.take(rows, mode="clip"), -1), parse.deps)


def _shorten_keys(scores: dict[str, float], prefix: str = "") -> dict[str, float]:
    """Return a precision, a recall and an F-score under spaCy's keys: `prefix` and a letter."""
    return {prefix + key[0]: scores[key] for key in ("precision", "recall", "f")}


def _score_spans(gold: Ints, system: Ints, prefix: str) -> dict[str, float]:
    """Score the spans `system` (span_count, 2) against `gold`, under keys with `prefix`."""
    correct_count = len({*map(tuple, gold.tolist())} & {*map(tuple, system.tolist())})
    return _shorten_keys(compute_f_score(correct_count, len(system), len(gold)), prefix)


def _compute_sentence_spans(batch: DocBatch, word_keys: Ints) -> Ints:
    starts = batch.words.starts
    return np.column_stack([word_keys[starts[:-1], 0], word_keys[starts[1:] - 1, 1]])


def _score_tags(
    gold: Tags, system: Tags, gold_rows: Ints, system_rows: Ints, *, may_be_copied: bool
) -> dict[str, float]:
    """Return the F-score of each column that both sides have, over the annotated gold words."""
    scores = {}
    for name in (name for name in _TAG_KEYS if name in gold and name in system):
        has_gold: Bools = ~gold[name].match_value(ABSENT)
        is_annotated = has_gold[gold_rows]
        is_equal = gold[name].take(gold_rows).match_column(system[name].take(system_rows))
        is_copied = may_be_copied and is_equal[is_annotated].all()
        if has_gold.any() and not system[name].match_value(ABSENT).all() and not is_copied:
            counts = is_equal[is_annotated].sum(), len(system[name]) - (~is_annotated).sum()
            scores[_TAG_KEYS[name]] = compute_f_score(*map(int, (*counts, has_gold.sum())))["f"]
    return scores


def find_foreign_score_keys(nlp: Language, excluded_type: type) -> set[str]:
    """Return the keys that the tokenizer of `nlp`, or a component not of `excluded_type`, reports.

    The attachment scores are not among them, as the last parser replaces the tree.
    """
    keys = set(_TOKEN_KEYS if hasattr(nlp.tokenizer, "score") else ())
    for name, component in nlp.pipeline:
        if not isinstance(component, excluded_type) and hasattr(component, "score"):
            keys.update(*(_KEYS_BY_ATTRIBUTE.get(x, ()) for x in nlp.get_pipe_meta(name).assigns))
    return keys


def score_examples(
    examples: Iterable[Example], name: str, *, use_tags: bool = False
) -> dict[str, Any]:
    """Score the predicted `Doc`s of `examples`, whose tokens and sentences may differ from gold.

    Args:
        examples: The `Doc`s to score, with their references.
        name: The component whose recorded trees are scored too.
        use_tags: Whether the input had tags. A column without errors then counts as a copy.

    Returns:
        F-scores under spaCy's keys for the tokens, the sentences, each tag column that both sides
        have and the tree; and `{name}_uas` and `{name}_las` for the recorded trees. Without gold
        arcs, there are only the attachment scores, which are None.
    """
    examples = [x for x in filter_nonempty_examples(examples) if x.reference.has_annotation("DEP")]
    if not examples:
        return dict.fromkeys(("dep_uas", "dep_las", f"{name}_uas", f"{name}_las"))
    gold = read_docs([example.reference for example in examples])
    system = read_docs([example.predicted for example in examples])
    gold_spans, system_spans = map(compute_character_spans, (gold.tokens, system.tokens))
    check_same_text(system_spans, gold_spans)
    gold_keys, system_keys = _compute_word_keys(gold), _compute_word_keys(system)
    word_ids = np.unique(np.concatenate([gold_keys, system_keys]), axis=0, return_inverse=True)[1]
    gold_ids, system_ids = np.split(word_ids, [len(gold.words)])
    _, gold_rows, system_rows = np.intersect1d(gold_ids, system_ids, return_indices=True)

    scores: dict[str, Any] = _score_spans(gold_spans, system_spans, "token_")
    scores["token_acc"] = scores["token_p"]
    gold_sentences = _compute_sentence_spans(gold, gold_keys)
    scores |= _score_spans(gold_sentences, _compute_sentence_spans(system, system_keys), "sents_")
    tags = gold.words.tags, system.words.tags
    scores |= _score_tags(*tags, gold_rows, system_rows, may_be_copied=use_tags)

    gold_parse = _map_heads_to_ids(read_doc_trees(gold)[0], gold, gold_ids)
    doc_parse = read_doc_trees(system)[0]
    for prefix, parse in (name, read_member(system, name) or doc_parse), ("dep", doc_parse):
        parse = _map_heads_to_ids(parse, system, system_ids)
        scorer = AttachmentScorer().add_aligned(gold_parse, parse, gold_rows, system_rows)
        metrics = scorer.compute_scores()
        scores |= {f"{prefix}_uas": metrics["uas"], f"{prefix}_las": metrics["las"]}
    is_correct = np.zeros(len(gold.words), bool)
    is_correct[gold_rows] = match_labeled_arcs(gold_parse.take(gold_rows), parse.take(system_rows))
    by_label = score_by_label(gold_parse, parse, is_correct)
    return scores | {"dep_las_per_type": {k: _shorten_keys(x) for k, x in by_label.items()}}
