"""The relations of Universal Dependencies, and the comparison of labels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Converting a file needs no NumPy.
    from .types import Bools, Parse

CONTENT_RELATIONS = frozenset(
    """nsubj obj iobj csubj ccomp xcomp obl vocative expl dislocated advcl advmod discourse nmod
    appos nummod acl amod conj fixed flat compound list parataxis orphan goeswith reparandum root
    dep""".split()
)
"""The relations that CLAS counts (Nivre and Fang 2017)."""
UNIVERSAL_RELATIONS = CONTENT_RELATIONS | {*"aux cop mark det clf case cc punct".split()}
UNIVERSAL_TAGS = tuple(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)


def normalize_root_label(label: str) -> str:
    """Return `label`, with the `ROOT` of spaCy and older treebanks as CoNLL-U's `root`."""
    return "root" if label == "ROOT" else label


def strip_subtype(label: str) -> str:
    """Return the relation of `label`, without its subtype."""
    return normalize_root_label(label).partition(":")[0]


def match_labeled_arcs(gold: Parse, system: Parse) -> Bools:
    """Return (word_count,) whether `gold` and `system` have the same head and relation."""
    is_same_relation = gold.deps.map(strip_subtype).match_column(system.deps.map(strip_subtype))
    return (gold.heads == system.heads) & is_same_relation
