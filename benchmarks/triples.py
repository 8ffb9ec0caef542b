"""The triples of a treebank's gold trees against its enhanced dependencies (DEPS).

    python benchmarks/triples.py TREEBANK.conllu

Markers are not compared, because DEPS has lemmas where the triples have forms.
"""

import sys
from collections import Counter

from spacy_ensemble.enhanced.triples import TRIPLE_RELATIONS, extract_triples
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.relations import strip_subtype


def main(path: str) -> None:
    """Print the precision and recall of all triples in `path`, and of the propagated ones."""
    counts = {"all": Counter(), "propagated": Counter()}
    for sentence in read_conll(path):
        heads, deps = list(map(int, sentence.get_column("head"))), sentence.get_column("deprel")
        triples = extract_triples(sentence.get_column("form"), heads, deps)
        predicted = {(head, strip_subtype(label), word) for head, label, word in triples}
        enhanced = {
            (int(head), strip_subtype(label), word)
            for word, cell in enumerate(sentence.get_column("deps"), 1)
            for head, _, label in (arc.partition(":") for arc in cell.split("|"))
            if head.isdigit() and strip_subtype(label) in TRIPLE_RELATIONS
        }
        basic = {(head, strip_subtype(deps[i]), i + 1) for i, head in enumerate(heads)}
        # Control and relative clauses also add enhanced arcs, but not by propagation.
        propagated = {x for x in enhanced - basic if "conj" in (deps[x[0] - 1], deps[x[2] - 1])}
        subsets = ("all", predicted, enhanced), ("propagated", predicted - basic, propagated)
        for name, system, gold in subsets:
            counts[name].update(correct=len(system & gold), system=len(system), gold=len(gold))
    for name, count in counts.items():
        precision, recall = count["correct"] / count["system"], count["correct"] / count["gold"]
        print(f"{name:10} precision {precision:.1%}, recall {recall:.1%} of {count['gold']:,}")


if __name__ == "__main__":
    main(sys.argv[1])
