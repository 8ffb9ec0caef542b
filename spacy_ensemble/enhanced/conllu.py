"""The DEPS column: filling it, and learning a treebank's conventions from it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..formats.sentence import EMPTY, Sentence
from ..formats.stale import has_enhanced_graph
from .graph import BasicSentence, Conventions, Graph, build_graph

_MIN_RELATIVIZER_FRACTION = 0.02
"""A form is a relativizer if at least this fraction of its occurrences have `ref`."""


def _read_basic_sentence(sentence: Sentence) -> BasicSentence:
    forms, lemmas, feats, heads, deps = map(
        sentence.get_column, ("form", "lemma", "feats", "head", "deprel")
    )
    return BasicSentence(forms, lemmas, feats, list(map(int, heads)), deps)


def build_sentence_graph(sentence: Sentence, conventions: Conventions) -> Graph:
    """Return the enhanced graph of the tree in `sentence`."""
    return build_graph(_read_basic_sentence(sentence), conventions)


def add_graphs(
    sentences: Iterable[Sentence], conventions: Conventions | None
) -> Iterator[Sentence]:
    """Yield the CoNLL-U `sentences`, with DEPS filled unless `conventions` is None.

    They must have trees, and no empty nodes.
    """
    for sentence in sentences:
        if conventions is not None:
            graph = build_sentence_graph(sentence, conventions)
            cells = ("|".join(f"{head}:{label}" for head, label in arcs) for arcs in graph)
            sentence.set_column("deps", cells)
        yield sentence


def _read_graph(sentence: Sentence) -> list[dict[str, str]]:
    """Return each word's enhanced relations by the ID of the head."""
    cells = sentence.get_column("deps")
    return [dict(arc.partition(":")[::2] for arc in cell.split("|")) for cell in cells]


def learn_conventions(sentences: Iterable[Sentence]) -> Conventions | None:
    """Return the conventions of DEPS in `sentences`, or None if it adds no relation to DEPREL."""
    relations: set[str] = set()
    basic_relations = {EMPTY}
    form_counts: Counter[str] = Counter()
    ref_counts: Counter[str] = Counter()
    gap_balance = 0  # Relative clauses without `ref`: those with an arc back, minus the others.
    for sentence in filter(has_enhanced_graph, sentences):
        graph, basic = _read_graph(sentence), _read_basic_sentence(sentence)
        basic_relations.update(basic.deps)
        form_counts.update(map(str.lower, basic.forms))
        antecedents = set()
        for form, arcs in zip(basic.forms, graph, strict=True):
            relations.update(arcs.values())
            if heads := [head for head, label in arcs.items() if label == "ref"]:
                ref_counts[form.lower()] += 1
                antecedents.update(heads)
        for clause, (head, label) in enumerate(zip(basic.heads, basic.deps, strict=True), 1):
            if label == "acl:relcl" and str(head) not in antecedents:
                gap_balance += 1 if str(clause) in graph[head - 1] else -1
    if relations <= basic_relations:
        return None
    relativizers = frozenset(
        x for x, count in ref_counts.items() if count >= _MIN_RELATIVIZER_FRACTION * form_counts[x]
    )
    return Conventions(frozenset(relations), relativizers, gap_balance > 0)
