"""Mazzei's (2014) Table 5: parsing a language from Italian trees and a few trees of that language.

python benchmarks/clap.py TREEBANKS LEXICONS OUTPUT [--languages de es fr pt] [--minutes 10]

TREEBANKS has the dev and test files of Google's universal treebank 2.0, in any subdirectories.
LEXICONS has a LANGUAGE.tsv into Italian for each language.
"""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from spacy_ensemble.cli import main as cli
from spacy_ensemble.evaluation.files import ConllReader
from spacy_ensemble.evaluation.tables import ScoreTable
from spacy_ensemble.formats.arrays import batch_sentences
from spacy_ensemble.formats.files import read_lines
from spacy_ensemble.formats.layouts import CONLLX
from spacy_ensemble.formats.reader import parse_conll
from spacy_ensemble.formats.sentence import Sentence

TARGET_WORD_COUNT = 7500
"""The size of Evalita's dev sets."""


def run_cli(*arguments: object) -> None:
    """Run `spacy-ensemble` with `arguments` in this process."""
    cli.main(list(map(str, arguments)))


def read_split(directory: Path, language: str, split: str) -> list[Sentence]:
    """Return the sentences of the `split` file of `language`, from anywhere under `directory`."""
    paths = sorted(directory.rglob(f"{language}-*universal-{split}.conll"))
    if not paths:
        sys.exit(f"{directory} has no {language}-universal-{split}.conll")
    # One copy of the Italian dev file has a stray letter before its first ID.
    lines = (re.sub(r"^o(?=1\t)", "", line) for line in read_lines(paths[0]))
    return list(parse_conll(lines, CONLLX, str(paths[0])))


def write_sentences(path: Path, sentences: Sequence[Sentence]) -> Path:
    """Write `sentences` to `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(map(str, sentences)), "utf-8")
    return path


def score_language(language: str, source: Path, options: argparse.Namespace) -> dict[str, float]:
    """Return the test LAS on `language` of both baselines and the system, trained on `source`."""
    directory = options.output / language
    target = next(
        batch_sentences(read_split(options.treebanks, language, "dev"), TARGET_WORD_COUNT)
    )
    trees = write_sentences(directory / "trees.conll", target)
    test = write_sentences(
        directory / "test.conll", read_split(options.treebanks, language, "test")
    )
    train_count = len(target) * 2 // 3
    search = ["--trees", write_sentences(directory / "search-trees.conll", target[:train_count])]
    search += ["--dev", write_sentences(directory / "search-dev.conll", target[train_count:])]
    search += ["--minutes", options.minutes]
    lexicon = "--lexicon", options.lexicons / f"{language}.tsv"
    settings = "--lang", language, "--use-tags", "--set", options.set
    preset, config = ("--preset", "transfer"), directory / "optimized.cfg"
    adapt = "adapt", source, *lexicon, "--trees", trees, *settings

    run_cli("train", source, trees, "--no-dev", *settings, *preset, "-o", directory / "baseline 1")
    run_cli(*adapt, *preset, "-o", directory / "baseline 2")
    run_cli("optimize", source, *search, *lexicon, *settings, *preset, "-o", config)
    run_cli(*adapt, "--preset", config, "-o", directory / "system")
    scores = {}
    for name in "baseline 1", "baseline 2", "system":
        output_path = directory / f"{name}.conll"
        run_cli("parse", test, "--model", directory / name, "-o", output_path)
        scores[name] = ConllReader().score_file(str(test), str(output_path))["las"]
    return scores


def main() -> None:
    """Print the table, and write it to OUTPUT/table.txt."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "treebanks", "lexicons", "output":
        parser.add_argument(name, type=Path)
    parser.add_argument("--languages", nargs="+", default=["de", "es", "fr", "pt"])
    parser.add_argument("--minutes", default="10", help="the time limit of each search")
    parser.add_argument("--set", default="system.seed=0", help="one override of the preset")
    options = parser.parse_args()
    sentences = [x for split in ("dev", "test") for x in read_split(options.treebanks, "it", split)]
    source = write_sentences(options.output / "it.conll", sentences)
    rows: dict[str, dict[str, float]] = {}
    for language in options.languages:
        for name, las in score_language(language, source, options).items():
            rows.setdefault(name, {})[language] = las
        print(json.dumps(rows), file=sys.stderr)
    table = str(ScoreTable("Test LAS, with given tags and target trees", "", rows))
    (options.output / "table.txt").write_text(table, "utf-8")
    print(table, end="")


if __name__ == "__main__":
    main()
