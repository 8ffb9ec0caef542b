"""The enhanced graph of a basic UD tree (Schuster and Manning 2016), without empty nodes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..relations import normalize_root_label
from .tree import COMPLEMENTS, SUBJECTS, BasicTree, MarkedArc

Graph = list[list[tuple[int, str]]]
"""Each word's sorted (head, relation) pairs. Heads are 1-based, and the root has 0."""

_UNSHARED_RELATIONS = frozenset("root punct parataxis discourse list orphan reparandum dep".split())
"""The relations that the later conjuncts do not inherit from the first."""
_UNMARKED_SUBTYPES = (":poss", ":relcl")
_OBJECTS = ("obj", "dobj", "iobj")
_RELATIVIZER_PATH = frozenset(
    "nsubj nsubjpass obj dobj iobj obl nmod advmod det amod xcomp ccomp".split()
)
"""The relations on the path from the head of a relative clause to its relativizer."""
_NOMINAL_RELATIONS = {"det": "nmod", "amod": "nmod", "advmod": "obl"}
"""The relation of an antecedent that replaces a relative determiner, adjective or adverb."""
_RELATIVE_FEATURE = re.compile(r"PronType=[\w,]*Rel")
_CASE_FEATURE = re.compile(r"(?:^|\|)Case=([A-Za-z]+)")
_MARKER_CATEGORIES = {"Ll", "Lm", "Lo", "Mn", "Mc", "Me"}


class Conventions(NamedTuple):
    """How a treebank writes its enhanced graphs. The defaults are for a treebank without any."""

    relations: frozenset[str] | None = None
    """The permitted enhanced relations. With None, any well-formed marker is permitted."""
    relativizers: frozenset[str] = frozenset()
    """The lowercase forms that are relative pronouns even without `PronType=Rel`."""
    fills_gaps: bool = False
    """Whether a relative clause without a relativizer has an arc to its antecedent."""

    def to_state(self) -> dict[str, Any]:
        """Return the conventions as plain data."""
        return {k: sorted(x) if isinstance(x, frozenset) else x for k, x in self._asdict().items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Conventions:
        """Load the result of `to_state`. An empty `state` gives the defaults."""
        values: Any = {k: frozenset(x) if isinstance(x, list) else x for k, x in state.items()}
        return cls(**values)


class BasicSentence(NamedTuple):
    """The columns that determine a graph, with an entry per word. A missing value is "" or `_`."""

    forms: Sequence[str]
    lemmas: Sequence[str]
    feats: Sequence[str]
    heads: Sequence[int]
    deps: Sequence[str]


def build_graph(sentence: BasicSentence, conventions: Conventions) -> Graph:
    """Return the enhanced graph of the tree in `sentence`. Every word is reachable from 0."""
    builder = _GraphBuilder(sentence, conventions)
    builder.add_propagated_arcs()
    builder.add_controlled_subjects()
    builder.resolve_relative_clauses()
    return [sorted(arcs.items()) for arcs in builder.incoming[1:]]


@lru_cache(maxsize=4096)
def _is_valid_marker(marker: str) -> bool:
    """Return whether CoNLL-U's syntax permits `marker` in an enhanced relation."""
    parts = marker.split("_")
    return all(x and set(map(unicodedata.category, x)) <= _MARKER_CATEGORIES for x in parts)


class _GraphBuilder:
    """A graph under construction, indexed by 1-based word.

    Attributes:
        incoming: For each word, the relation by head. Two words have at most one arc.
    """

    def __init__(self, sentence: BasicSentence, conventions: Conventions) -> None:
        self.sentence, self.conventions = sentence, conventions
        self.tree = BasicTree(sentence.heads, sentence.deps)
        self.labels = ["", *map(normalize_root_label, sentence.deps)]
        self.incoming: list[dict[int, str]] = [{} for _ in self.labels]
        self._has_pass_subtype = any(label.endswith(":pass") for label in sentence.deps)
        self._subjects: dict[int, list[int]] = defaultdict(list)
        self._objects: dict[int, list[int]] = defaultdict(list)

    def _add_arc(self, head: int, dependent: int, label: str) -> None:
        if head == dependent or head in self.incoming[dependent]:
            return
        self.incoming[dependent][head] = label
        relation = label.partition(":")[0]
        if relation in SUBJECTS:
            self._subjects[head].append(dependent)
        elif relation in _OBJECTS:
            self._objects[head].append(dependent)

    def add_propagated_arcs(self) -> None:
        """Add the basic arcs with their markers, and their copies for conjuncts."""
        tree = self.tree
        for word, head in enumerate(self.sentence.heads, 1):
            label, relation = self.labels[word], tree.relations[word]
            for arc in () if relation in _UNSHARED_RELATIONS else tree.iter_arcs(word):
                is_new_predicate = relation in SUBJECTS and arc.head != head
                base = self._match_voice(label, arc.head) if is_new_predicate else label
                self._add_arc(arc.head, arc.dependent, self._add_marker(base, arc))
            self._add_arc(head, word, label)

    def _match_voice(self, label: str, predicate: int) -> str:
        """Return the relation of the subject `label`, with `:pass` for a passive `predicate`."""
        is_passive = any(self.labels[x] == "aux:pass" for x in self.tree.children[predicate])
        is_passive |= "Voice=Pass" in self.sentence.feats[predicate - 1]
        relation = label.partition(":")[0]
        if is_passive and self._is_permitted(f"{relation}:pass", default=self._has_pass_subtype):
            return f"{relation}:pass"
        return relation

    def _is_permitted(self, label: str, *, default: bool) -> bool:
        relations = self.conventions.relations
        return default if relations is None else label in relations

    def _add_marker(self, label: str, arc: MarkedArc) -> str:
        """Return the most specific permitted extension of `label` for `arc`, or else `label`."""
        relations = self.conventions.relations
        markers = list(self._iter_marker_spellings(arc.markers)) if arc.markers else []
        if relations is None:
            is_marked = markers and not label.endswith(_UNMARKED_SUBTYPES)
            return f"{label}:{markers[0]}" if is_marked else label
        if label == "advcl":  # Some treebanks use an adverb, as in `advcl:when`.
            adverbs = self.tree.get_children(arc.dependent, {"advmod"})[:1]
            is_wh_word = adverbs and "PronType=Int" in self.sentence.feats[adverbs[0] - 1]
            markers += self._iter_marker_spellings(adverbs if is_wh_word else [])
        if case := _CASE_FEATURE.search(self.sentence.feats[arc.dependent - 1]):
            name = case[1].lower()
            markers = [*(f"{marker}:{name}" for marker in markers), *markers, name]
        return next((x for marker in markers if (x := f"{label}:{marker}") in relations), label)

    def _iter_marker_spellings(self, markers: Sequence[int]) -> Iterator[str]:
        """Yield the lemmas, then the forms, of all `markers` together and of each one alone."""
        groups = [[marker] for marker in reversed(markers)]
        if len(markers) > 1 and self.conventions.relations is not None:
            groups.insert(0, list(markers))
        for group in groups:
            for spellings in self.sentence.lemmas, self.sentence.forms:
                marker = unicodedata.normalize("NFC", self.tree.format_markers(group, spellings))
                if _is_valid_marker(marker):
                    yield marker

    def add_controlled_subjects(self) -> None:
        """Give each `xcomp` the object of its governor as a subject, or else its subject."""
        tree, words = self.tree, [0]
        for governor in words:  # Top-down, so that a chain of complements shares one subject.
            words += tree.children[governor]
            for complement in tree.get_children(governor, {"xcomp"}):
                controllers = self._objects[governor] or self._subjects[governor]
                predicates = [x for x in tree.find_conjuncts(complement) if not self._subjects[x]]
                for predicate in predicates:
                    for controller in controllers:
                        is_clause = self.incoming[controller][governor].startswith("csubj")
                        label = self._match_voice("csubj" if is_clause else "nsubj", predicate)
                        subtypes = f"{label}:xsubj", f"{label.partition(':')[0]}:xsubj"
                        permitted = (x for x in subtypes if self._is_permitted(x, default=True))
                        self._add_arc(predicate, controller, next(permitted, label))

    def resolve_relative_clauses(self) -> None:
        """Move the arcs of each relativizer to its antecedent, and attach it to that as `ref`."""
        tree = self.tree
        for clause, antecedent in enumerate(self.sentence.heads, 1):
            if not antecedent or self.labels[clause] not in ("acl:relcl", "acl"):
                continue
            for conjunct in tree.find_conjuncts(clause):
                if relativizer := self._find_relativizer(conjunct):
                    arcs, self.incoming[relativizer] = self.incoming[relativizer], {}
                    self._add_arc(antecedent, relativizer, "ref")
                    for head, label in arcs.items():
                        nominal_label = _NOMINAL_RELATIONS.get(label.partition(":")[0], label)
                        self._add_arc(head, antecedent, nominal_label)
                elif self.conventions.fills_gaps and conjunct == clause:
                    self._fill_gap(clause, antecedent)

    def _find_relativizer(self, clause: int) -> int:
        """Return the leftmost relative word among the arguments of `clause`, or 0."""
        tree, words = self.tree, [clause]
        for word in words:
            words += tree.get_children(word, _RELATIVIZER_PATH)
        is_relative_clause = self.labels[clause] != "acl"
        forms, feats = self.sentence.forms, self.sentence.feats
        relativizers = (
            word
            for word in words[1:]
            if _RELATIVE_FEATURE.search(feats[word - 1])
            or (
                is_relative_clause
                and word < clause
                and forms[word - 1].lower() in self.conventions.relativizers
            )
        )
        return min(relativizers, default=0)

    def _fill_gap(self, clause: int, antecedent: int) -> None:
        """Attach `antecedent` to the innermost complement of a relative `clause` with a gap."""
        tree, predicate = self.tree, clause
        if self.labels[clause] != "acl:relcl" or not self._subjects[clause]:
            return
        while complements := tree.get_children(predicate, {"xcomp", "ccomp"}):
            predicate = complements[0]
        stranded = [
            word
            for word in tree.get_children(predicate, {"obl"})
            if self._is_permitted(f"obl:{self.sentence.forms[word - 1].lower()}", default=False)
            and not tree.children[word]
        ]
        is_oblique = stranded or tree.get_children(predicate, COMPLEMENTS | {"cop"})
        self._add_arc(predicate, antecedent, "obl" if is_oblique else "obj")
