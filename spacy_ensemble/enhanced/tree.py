"""Case markers and conjunct propagation, which enhanced graphs and triples share.

The input is a UD tree, or a Stanford tree, in which a preposition heads its object.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ..relations import strip_subtype

SUBJECTS = frozenset({"nsubj", "csubj", "nsubjpass", "csubjpass"})
COMPLEMENTS = frozenset({"obj", "dobj", "ccomp"})
MARKED_RELATIONS = frozenset({"obl", "nmod", "advcl", "acl"})
_PREPOSITIONS = {"prep", "adpmod", "agent"}
_PREPOSITIONAL_OBJECTS = {"pobj", "pcomp", "adpobj", "adpcomp"}
_MARKERS = {"case", "mark"}
_FIXED = {"fixed", "mwe"}


class MarkedArc(NamedTuple):
    """An arc, and the function words that its relation collapses. Word indices are 1-based."""

    head: int
    dependent: int
    markers: Sequence[int]


class BasicTree:
    """A sentence's arcs, indexed by 1-based word. Index 0 is the artificial root.

    Args:
        heads: Each word's head. They need not form a tree.
        deps: Each word's label.
    """

    def __init__(self, heads: Sequence[int], deps: Sequence[str]) -> None:
        self.heads = [0, *heads]
        self.relations = ["", *(strip_subtype(label).lower() for label in deps)]
        self.children: list[list[int]] = [[] for _ in self.heads]
        for word, head in enumerate(heads, 1):
            self.children[head].append(word)

    def get_children(self, word: int, relations: Collection[str]) -> list[int]:
        """Return the children of `word` that have one of `relations`."""
        return [child for child in self.children[word] if self.relations[child] in relations]

    def format_markers(self, markers: Sequence[int], spellings: Sequence[str]) -> str:
        """Return `markers` and their fixed expressions in lower case, joined by underscores.

        Args:
            markers: Word indices.
            spellings: Each word's form or lemma, from index 0.
        """
        words = (word for x in markers for word in [x, *self.get_children(x, _FIXED)])
        return "_".join(spellings[word - 1].lower() for word in words)

    def find_conjuncts(self, word: int) -> list[int]:
        """Return `word` and its descendants through `conj` arcs, in breadth-first order."""
        conjuncts = [word]
        for conjunct in conjuncts:
            conjuncts += [child for child in self.get_children(conjunct, {"conj"}) if child != word]
        return conjuncts

    def iter_arcs(self, word: int) -> Iterator[MarkedArc]:
        """Yield the arc to `word`, and its copies for the conjuncts of both of its ends."""
        if self.relations[word] == "conj":
            head, dependent = map(self._get_content_word, (self.heads[word], word))
            yield MarkedArc(head, dependent, self._find_conjunction(word))
            return
        for head, conjunct in product(self._iter_governors(word), self._iter_dependents(word)):
            yield MarkedArc(head, *conjunct)

    def _find_conjunction(self, word: int) -> list[int]:
        """Return the `cc` before the conjunct `word`, or else the next `cc`, if there is one.

        In "A, B and C", both B and C get "and".
        """
        head, conjunctions = self.heads[word], self.get_children(word, {"cc"})
        if conjunctions and conjunctions[0] < word:
            return conjunctions[:1]
        conjuncts = [head, *self.get_children(head, {"conj"})]
        previous = max((conjunct for conjunct in conjuncts if conjunct < word), default=head)
        conjuncts += self.find_conjuncts(word)
        conjunctions = [cc for conjunct in conjuncts for cc in self.get_children(conjunct, {"cc"})]
        return sorted(cc for cc in conjunctions if cc > previous)[:1]

    def _iter_governors(self, word: int) -> Iterator[int]:
        """Yield the head of `word`, and the conjuncts of that head that share `word`."""
        head, relation = self.heads[word], self.relations[word]
        yield head
        if relation not in SUBJECTS and relation not in COMPLEMENTS:
            return
        for conjunct in self.find_conjuncts(head)[1:]:
            if relation in SUBJECTS:
                is_shared = not self.get_children(conjunct, SUBJECTS | {"expl"})
            else:
                is_shared = word > conjunct and not self.get_children(conjunct, COMPLEMENTS)
            if is_shared and conjunct != word:
                yield conjunct

    def _iter_dependents(self, word: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each content word that inherits the arc to `word`, with its markers."""
        relation = self.relations[word]
        for conjunct in self.find_conjuncts(word):
            if relation in _PREPOSITIONS:
                for child in self.get_children(conjunct, _PREPOSITIONAL_OBJECTS):
                    yield from ((dependent, [conjunct]) for dependent in self.find_conjuncts(child))
            elif relation in MARKED_RELATIONS:
                markers = self.get_children(conjunct, _MARKERS)
                yield conjunct, markers or self.get_children(word, _MARKERS)
            else:
                yield conjunct, []

    def _get_content_word(self, word: int) -> int:
        """Return the prepositional object of `word` if it has one, and otherwise `word`."""
        return next(iter(self.get_children(word, _PREPOSITIONAL_OBJECTS)), word)
