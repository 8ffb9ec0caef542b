"""The scores of each member and method on gold words, overall and on non-projective arcs.

python benchmarks/accuracy.py MODEL TEST.conllu
python benchmarks/accuracy.py --text TEST.conllu    # print the file's raw text instead
"""

import argparse
from dataclasses import replace

from spacy_ensemble.evaluation.scores import AttachmentScorer
from spacy_ensemble.evaluation.tables import build_score_table
from spacy_ensemble.formats.arrays import read_gold, read_words
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.sentence import Sentence
from spacy_ensemble.pipes.loading import load_pipeline
from spacy_ensemble.training.train import collect_parses
from spacy_ensemble.trees.validity import find_non_projective_arcs


def format_raw_text(sentences: list[Sentence]) -> str:
    """Join the texts of `sentences`, with a blank line before each new paragraph or document."""
    parts = []
    for sentence in sentences:
        starts_paragraph = any(x.startswith(("# newpar", "# newdoc")) for x in sentence.comments)
        parts += ["\n\n" if starts_paragraph else " ", sentence.metadata["text"] or ""]
    return "".join(parts).strip()


def main() -> None:
    """Print the score table, or the raw text."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", help="default: the built-in English ensemble")
    parser.add_argument("treebank")
    parser.add_argument("--text", action="store_true")
    options = parser.parse_args()
    sentences = list(read_conll(options.treebank))
    if options.text:
        print(format_raw_text(sentences))
        return
    words = read_words(sentences)
    gold = replace(read_gold(sentences), tags=words.tags)
    gold_crossing = find_non_projective_arcs(gold.heads, words.starts)
    rows = {}
    for name, parse in collect_parses(load_pipeline(options.model)[1], words).items():
        crossing = find_non_projective_arcs(parse.heads, words.starts)
        is_correct = crossing & (parse.heads == gold.heads)
        rows[name] = AttachmentScorer().add_batch(gold, parse).compute_scores()
        rows[name]["crossing p"] = is_correct.sum() / max(crossing.sum(), 1)
        rows[name]["crossing r"] = (is_correct & gold_crossing).sum() / max(gold_crossing.sum(), 1)
    print(build_score_table("", rows), end="")
    print(f"{gold_crossing.sum():,} of {len(words):,} gold arcs are non-projective.")


if __name__ == "__main__":
    main()
