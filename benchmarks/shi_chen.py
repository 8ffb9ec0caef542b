"""Tables 2 and 3 of Shi and Chen 2007, or the rows with a neural parsing cost.

python benchmarks/shi_chen.py TRAIN.conllu DEV.conllu TEST.conllu [--frames F] [--classes C]
python benchmarks/shi_chen.py TRAIN.conllu DEV.conllu TEST.conllu --parsing-cost PIPELINE
"""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from spacy_ensemble.errors import InputError
from spacy_ensemble.evaluation.scores import AttachmentScorer
from spacy_ensemble.evaluation.tables import ScoreTable
from spacy_ensemble.formats.files import open_atomic_file
from spacy_ensemble.parsers.member import Member, run_member
from spacy_ensemble.parsers.shi_chen.parser import DEFAULT_MODELS, ShiChenParser
from spacy_ensemble.parsers.shi_chen.training import read_trees
from spacy_ensemble.pipes.cost_network import load_cost_network
from spacy_ensemble.types import Treebank

ROWS = {
    "P1": (DEFAULT_MODELS[:1], []),
    "P1 + P2'": (DEFAULT_MODELS[:2], []),
    "P1 + P2' + P2": (DEFAULT_MODELS[:3], []),
    "P1-3": (DEFAULT_MODELS[:4], []),
    "P1-4": (DEFAULT_MODELS[:5], []),
    "P1-5": (DEFAULT_MODELS, []),
    "Verb valency": (DEFAULT_MODELS, ["valency"]),
    "DE refinement": (DEFAULT_MODELS, ["valency", "de"]),
}


def measure_member(member: Member, treebank: Treebank) -> dict[str, Any]:
    """Return the LAS, the UAS and the words per CPU second of `member` on `treebank`."""
    run_member(member, treebank.words.select_sentences(np.arange(1)))  # Loads the kernels.
    start = time.process_time()
    parse = run_member(member, treebank.words)
    speed = round(len(treebank.words) / max(time.process_time() - start, 1e-6))
    scores = AttachmentScorer().add_batch(treebank.gold, parse).compute_scores()
    return {"LAS": scores["las"], "UAS": scores["uas"], "words/s": speed}


class Experiment:
    """Trains and measures parsers on the treebanks that the command-line `options` name."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        paths = options.train, options.dev, options.test
        self.train, self.dev, self.test = map(read_trees, paths)

    def train_parser(self, **settings: Any) -> ShiChenParser:
        """Return a parser with `settings`, trained on the training treebank."""
        files = {"frames": self.options.frames, "classes": self.options.classes}
        parser = ShiChenParser(language=self.options.lang, **files, **settings)
        parser.train(self.train)
        return parser

    def measure_row(self, member: Member) -> dict[str, Any]:
        """Return the dev LAS and the test measurements of `member`."""
        dev_las = measure_member(member, self.dev)["LAS"]
        return {"dev LAS": dev_las, **measure_member(member, self.test)}

    def iter_count_tables(self) -> Iterator[ScoreTable]:
        """Yield the paper's Tables 2 and 3, whose models are estimated from counts."""
        rows_50, rows_500 = {}, {}
        for name, (models, relabel) in ROWS.items():
            print(f"Training {name}", file=sys.stderr)
            parser = self.train_parser(models=models, relabel=relabel)
            if not relabel and models[-1] not in parser.model_names:
                name += f" ({models[-1]} is empty)"
            rows_50[name] = self.measure_row(parser)
            parser.n = 500
            rows_500[name] = measure_member(parser, self.test)
            if len(models) == 1:
                parser.n = 1
                rows = {"1": self.measure_row(parser), "50": rows_50[name], "500": rows_500[name]}
                yield ScoreTable("Table 2: P1 alone", "n", rows)
        yield ScoreTable("Table 3, with n = 50", "models", rows_50)
        yield ScoreTable("Table 3, with n = 500", "models", rows_500)

    def iter_neural_tables(self) -> Iterator[ScoreTable]:
        """Yield the table of the parsers that use the neural parsing cost."""
        pipeline = self.options.parsing_cost
        greedy_parser = load_cost_network(pipeline).parser
        rows = {"greedy transition_parser": self.measure_row(greedy_parser)}
        train_parser = partial(self.train_parser, parsing_cost=pipeline, held_out=self.options.dev)
        rows["n = 50, no models"] = self.measure_row(train_parser(models=[], relabel=[]))
        rows["n = 50, all models"] = self.measure_row(train_parser())
        yield ScoreTable("With the neural parsing cost. The weights are fitted to dev.", "", rows)


def main() -> None:
    """Write the tables to --output, or to standard output."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for split in "train", "dev", "test":
        parser.add_argument(split)
    parser.add_argument("--lang", default="zh")
    parser.add_argument("--frames", help="a word-to-class file for P3")
    parser.add_argument("--classes", help="a word-to-class file for P4")
    parser.add_argument("--parsing-cost", metavar="PIPELINE", help="a trained transition_parser")
    parser.add_argument("-o", "--output")
    options = parser.parse_args()
    try:
        is_neural, experiment = bool(options.parsing_cost), Experiment(options)
        tables = experiment.iter_neural_tables() if is_neural else experiment.iter_count_tables()
        with open_atomic_file(options.output) as file:
            file.write("\n".join(map(str, tables)).encode())
    except (InputError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
