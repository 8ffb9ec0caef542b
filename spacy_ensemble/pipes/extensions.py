"""The `._` attributes: getters over the sentences' records."""

import weakref
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, Token

from ..enhanced.triples import extract_triples
from ..errors import InputError
from ..relations import UNIVERSAL_TAGS
from .enhanced import find_enhanced_deps
from .records import (
    EXISTING_PARSE_KEY,
    FIXED_POS_KEY,
    Record,
    get_sentence_record,
    make_fixed_arc_key,
    make_record_key,
)


class SentenceParse(NamedTuple):
    """One entry per syntactic word. Heads count from 1 in the sentence, and the root has 0."""

    heads: list[int]
    deps: list[str]


class SyntacticWord(NamedTuple):
    """A word as CoNLL-U has it. `id` and `head` count from 1 in the sentence."""

    id: int
    text: str
    upos: str
    feats: str
    head: int
    dep: str
    lemma: str
    xpos: str


class Word(str):
    """A syntactic word's text, with its `id` in the sentence."""

    id: int


def get_parses(doc: Doc) -> dict[str, list[SentenceParse | None]] | None:
    """Return each member's parse of each sentence of `doc`, with None for a changed sentence."""
    if not doc.user_data or not doc.has_annotation("SENT_START"):
        return None
    sentences = [(get_sentence_record(sentence) or {}).get("parses", {}) for sentence in doc.sents]
    parses: dict[str, list[SentenceParse | None]] = {}
    for index, members in enumerate(sentences):
        for name, arcs in members.items():
            if name != EXISTING_PARSE_KEY:
                if name not in parses:
                    parses[name] = [None] * len(sentences)
                parses[name][index] = SentenceParse(list(arcs["heads"]), list(arcs["deps"]))
    return parses or None


class Tree(NamedTuple):
    """One of a sentence's best trees.

    Attributes:
        heads: Each syntactic word's head, from 1 in the sentence, and 0 for the root.
        deps: Each syntactic word's label.
        probability: The tree's probability among all trees of the sentence.
    """

    heads: list[int]
    deps: list[str]
    probability: float

    def apply(self, sentence: Span) -> None:
        """Make this the tree of `sentence`, in `token.head`, `token.dep_` and the extensions."""
        from .tree_update import apply_tree  # Deferred: this module loads with spaCy.

        apply_tree(sentence, self.heads, self.deps)


class _RecordCache:
    """Caches the record of the last sentence, so that a loop over its tokens is linear."""

    last_sentence: tuple[Any, ...] = (lambda: None, 0, None, None, {})

    @classmethod
    def find_words(cls, token: Token) -> tuple[Record, range]:
        """Return the record of `token` and its word indices there, both empty if unparsed."""
        doc, token_key = token.doc, (token.idx, token.orth)
        doc_reference, length, key, record, rows = cls.last_sentence
        is_current = (
            doc_reference() is doc and length == len(doc) and doc.user_data.get(key) is record
        )
        if not is_current or token_key not in rows:
            if not doc.user_data or not doc.has_annotation("SENT_START"):
                return {}, range(0)
            sentence = token.sent
            record = get_sentence_record(sentence)
            if record is None or "heads" not in record:
                return {}, range(0)
            spans = starmap(range, pairwise(accumulate(record["sizes"], initial=0)))
            rows = {
                (x.idx, x.orth): word_rows for x, word_rows in zip(sentence, spans, strict=True)
            }
            key = make_record_key(sentence.start_char, sentence.end_char)
            cls.last_sentence = weakref.ref(doc), len(doc), key, record, rows
        return record, rows[token_key]


def get_syntactic_words(token: Token) -> list[SyntacticWord] | None:
    """Return the words of `token`: none for whitespace, and several for a multiword token."""
    record, rows = _RecordCache.find_words(token)
    if not record:
        return None
    columns = [record[name] for name in ("forms", "upos", "feats", "heads", "deps")]
    columns += [record.get(name) or ("",) * len(record["forms"]) for name in ("lemmas", "xpos")]
    return [SyntacticWord(i + 1, *(column[i] for column in columns)) for i in rows]


def get_enhanced_deps(token: Token) -> list[tuple[Token, str]] | None:
    """Return the (head, relation) pairs of `token` in the enhanced graph."""
    return find_enhanced_deps(token, *_RecordCache.find_words(token))


def get_translated_form(token: Token) -> str | None:
    """Return what the members saw instead of `token`, if it was translated."""
    record, rows = _RecordCache.find_words(token)
    if not rows or "translated" not in record:
        return None
    return " ".join(record["translated"][i] for i in rows)


def _compute_depth(heads: Sequence[int], word: int) -> int:
    depth = 0
    while word >= 0:
        word, depth = heads[word] - 1, depth + 1
    return depth


def _get_confidence(token: Token, name: str, columns: Sequence[str]) -> float | None:
    """Return `name` for the token's anchor word, unless `Tree.apply` changed its `columns`."""
    record, rows = _RecordCache.find_words(token)
    if not rows or name not in record:
        return None
    word = rows[0] if len(rows) == 1 else min(rows, key=partial(_compute_depth, record["heads"]))
    if "parsed" in record and any(record["parsed"][x][word] != record[x][word] for x in columns):
        return None
    return record[name][word]


def get_head_confidence(token: Token) -> float | None:
    """Return the probability that the head of `token` is correct."""
    return _get_confidence(token, "head_confidence", ["heads"])


def get_dep_confidence(token: Token) -> float | None:
    """Return the probability that the head and the label of `token` are correct."""
    return _get_confidence(token, "dep_confidence", ["heads", "deps"])


def get_parse_confidence(sentence: Span) -> float | None:
    """Return the probability that the tree of `sentence` is correct."""
    record = (get_sentence_record(sentence) if len(sentence) else None) or {}
    is_changed = any(list(old) != list(record[x]) for x, old in record.get("parsed", {}).items())
    return None if is_changed else record.get("parse_confidence")


def get_nbest(sentence: Span) -> list[Tree] | None:
    """Return the best trees of `sentence`. Without `nbest`, that is the parse alone."""
    record = get_sentence_record(sentence) if len(sentence) else None
    if record is None or "parse_confidence" not in record:
        return None
    original, trees = record.get("parsed", record), []
    for probability, changes in record.get("nbest", [(record["parse_confidence"], ())]):
        tree = Tree(list(original["heads"]), list(original["deps"]), probability)
        for word, head, dep in changes:
            tree.heads[word], tree.deps[word] = head, dep
        trees.append(tree)
    return trees


def _get_fixed_arc(token: Token) -> Sequence[Any]:
    return token.doc.user_data.get(make_fixed_arc_key(token.idx), (None, None))


def _set_fixed_arc(token: Token, offset: int | None, dep: str | None) -> None:
    token.doc.user_data[make_fixed_arc_key(token.idx)] = offset, dep
    if offset is None and dep is None:
        del token.doc.user_data[make_fixed_arc_key(token.idx)]


def get_fixed_head(token: Token) -> Token | None:
    """Return the head that the user fixed for `token`, or None."""
    offset = _get_fixed_arc(token)[0]
    if offset is None:
        return None
    return next((other for other in token.doc if other.idx == token.idx + offset), None)


def set_fixed_head(token: Token, head: Token | None) -> None:
    """Fix the `head` of `token`: itself for the root, or None to release it."""
    if head is not None and (not isinstance(head, Token) or head.doc is not token.doc):
        raise InputError("fixed_head must be a token of the same Doc, or None.")
    _set_fixed_arc(token, None if head is None else head.idx - token.idx, _get_fixed_arc(token)[1])


def get_fixed_dep(token: Token) -> str | None:
    """Return the label that the user fixed for `token`, or None."""
    return _get_fixed_arc(token)[1]


def set_fixed_dep(token: Token, dep: str | None) -> None:
    """Fix the label `dep` of `token`, or release it with None."""
    if dep is not None and not isinstance(dep, str):
        raise InputError(f"fixed_dep must be a string or None, not {dep!r}.")
    _set_fixed_arc(token, _get_fixed_arc(token)[0], dep or None)


def _make_fixed_pos_key(token: Token) -> Any:
    return "._.", FIXED_POS_KEY, token.idx, None


def get_fixed_pos(token: Token) -> str | None:
    """Return the UPOS that the user fixed for `token`, or None."""
    return token.doc.user_data.get(_make_fixed_pos_key(token))


def set_fixed_pos(token: Token, pos: str | None) -> None:
    """Fix the UPOS `pos` of `token`, or release it with None or an empty string."""
    if pos is None or pos == "":
        token.doc.user_data.pop(_make_fixed_pos_key(token), None)
    elif pos not in UNIVERSAL_TAGS:
        raise InputError(f"fixed_pos is {pos!r}, not None or one of {', '.join(UNIVERSAL_TAGS)}.")
    elif token.is_space:
        raise InputError(f"fixed_pos cannot be set on token {token.i}, which is whitespace.")
    else:
        token.doc.user_data[_make_fixed_pos_key(token)] = str(pos)


def get_triples(sentence: Span) -> list[tuple[Word, str, Word]] | None:
    """Return the collapsed, propagated (head, relation, dependent) triples of `sentence`."""
    record = get_sentence_record(sentence) if len(sentence) else None
    if record is None or "heads" not in record:
        return None
    words = list(map(Word, record["forms"]))
    for number, word in enumerate(words, 1):
        word.id = number
    triples = extract_triples(record["forms"], record["heads"], record["deps"])
    return [(words[head - 1], relation, words[word - 1]) for head, relation, word in triples]


def register_extensions() -> None:
    """Register every `._` attribute."""
    Doc.set_extension("parses", getter=get_parses, force=True)
    Span.set_extension("triples", getter=get_triples, force=True)
    Span.set_extension("parse_confidence", getter=get_parse_confidence, force=True)
    Span.set_extension("nbest", getter=get_nbest, force=True)
    Token.set_extension("syntactic_words", getter=get_syntactic_words, force=True)
    Token.set_extension("enhanced_deps", getter=get_enhanced_deps, force=True)
    Token.set_extension("translated_form", getter=get_translated_form, force=True)
    Token.set_extension("head_confidence", getter=get_head_confidence, force=True)
    Token.set_extension("dep_confidence", getter=get_dep_confidence, force=True)
    Token.set_extension("fixed_head", getter=get_fixed_head, setter=set_fixed_head, force=True)
    Token.set_extension("fixed_dep", getter=get_fixed_dep, setter=set_fixed_dep, force=True)
    Token.set_extension("fixed_pos", getter=get_fixed_pos, setter=set_fixed_pos, force=True)
