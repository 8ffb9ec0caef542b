"""Collapsed, propagated dependencies (de Marneffe and Manning 2008), as in Mazzei's Table 4.

Prepositions and conjunctions collapse into the relation, as in `obl:in` and `conj:and`. The head
of the first conjunct, and those of its dependents that are shared, propagate to the later
conjuncts. The input is a UD tree, or a Stanford tree, in which a preposition heads its object.
"""

from collections.abc import Collection, Sequence

from .tree import BasicTree

Triple = tuple[int, str, int]
"""A head, a relation and a dependent. Word indices are 1-based."""

TRIPLE_RELATIONS = frozenset(
    # Universal Dependencies
    """nsubj csubj obj iobj ccomp xcomp obl advcl advmod nmod amod nummod appos acl compound conj"""
    # The same relations in Stanford's scheme, Google's treebanks and UD version 1
    """ nsubjpass csubjpass dobj acomp attr prep adpmod agent tmod npadvmod neg poss num rcmod
    relcl partmod infmod vmod nn compmod""".split()
)
"""The content relations, which are the only ones to produce triples by default."""


def extract_triples(
    forms: Sequence[str],
    heads: Sequence[int],
    deps: Sequence[str],
    relations: Collection[str] = TRIPLE_RELATIONS,
) -> list[Triple]:
    """Return the triples of one sentence, sorted by dependent, head and relation.

    Args:
        forms: The words.
        heads: Each word's 1-based head, or 0 for the root. They need not form a tree.
        deps: Each word's label.
        relations: The lowercase relations, without subtypes, that produce triples.
    """
    tree = BasicTree(heads, deps)
    triples = set()
    for word, head in enumerate(heads, 1):
        relation = tree.relations[word]
        for arc in tree.iter_arcs(word) if head and relation in relations else ():
            marker = tree.format_markers(arc.markers, forms)
            triples.add((arc.head, f"{relation}:{marker}" if marker else relation, arc.dependent))
    return sorted(triples, key=lambda triple: (triple[2], triple[0], triple[1]))
