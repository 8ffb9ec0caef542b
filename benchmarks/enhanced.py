"""ELAS of the enhanced graphs that are built from a treebank's gold basic trees, by `udeval`.

    python benchmarks/enhanced.py TRAIN.conllu TEST.conllu

It is measured with the conventions of TRAIN's DEPS, and with the defaults.
"""

import io
import sys

from udtools import udeval

from spacy_ensemble.enhanced.conllu import add_graphs, learn_conventions
from spacy_ensemble.enhanced.graph import Conventions
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.stale import remove_stale_graph


def main(train_path: str, test_path: str) -> None:
    """Print ELAS on `test_path`, with and without the conventions of `train_path`."""
    sentences = list(read_conll(test_path))

    def load_sentences() -> object:
        return udeval.load_conllu(io.StringIO("".join(map(str, sentences))), test_path, {})

    gold = load_sentences()
    learned = learn_conventions(read_conll(train_path)) or Conventions()
    for name, conventions in ("learned", learned), ("default", Conventions()):
        for sentence in sentences:
            remove_stale_graph(sentence, is_changed=True, keep_deps=False)
        sentences = list(add_graphs(sentences, conventions))
        print(f"{name} ELAS {100 * udeval.evaluate(gold, load_sentences())['ELAS'].f1:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
