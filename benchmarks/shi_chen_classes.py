"""Word-to-class files for P3 and P4, from free substitutes for Chinese FrameNet and HowNet.

python benchmarks/shi_chen_classes.py RESOURCES TRAIN.conllu DEV.conllu TEST.conllu -o DIRECTORY

docs/shi-chen.md lists the files in RESOURCES. Only the words of the treebanks are read.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from spacy_ensemble.formats.files import open_atomic_file, read_lines
from spacy_ensemble.formats.reader import read_conll

WORDNET_FILES = {"zh": ["cow-cmn.tab", "wikt-cmn.tab"], "it": ["mwn-ita.tab"]}

ClassCounts = dict[str, Counter[str]]
"""For each word, the number of its senses in each class."""


def read_rows(path: Path) -> Iterator[list[str]]:
    """Return the tab-separated cells of each line of `path`, except blank lines and comments."""
    lines = (line.rstrip("\n") for line in read_lines(path))
    return (line.split("\t") for line in lines if line and not line.startswith("#"))


def load_simplifier(directory: Path) -> Callable[[str], str]:
    """Return a converter to simplified characters, from OpenCC's tables in `directory`."""
    phrases, characters = (
        {key: values.split()[0] for key, values in read_rows(directory / f"TS{name}.txt")}
        for name in ("Phrases", "Characters")
    )
    return lambda word: phrases.get(word) or "".join(characters.get(x, x) for x in word)


def count_wordnet_classes(resources: Path, language: str) -> ClassCounts:
    """Count the lexicographer files, such as `noun.person`, of each word of `language`."""
    classes = {row[0]: row[1] for row in read_rows(resources / "wordnet30" / "synsets.tsv")}
    counts: ClassCounts = defaultdict(Counter)
    for name in WORDNET_FILES[language]:
        for synset, kind, word, *_ in read_rows(resources / "omw" / name):
            if kind.endswith(":lemma") and synset in classes and word != "GAP!":
                counts[word.partition("+")[0]][classes[synset]] += 1
    return counts


def count_verb_frames(resources: Path, language: str) -> ClassCounts:
    """Count the FrameNet frames of the PropBank rolesets of each verb of `language`."""
    frames = defaultdict(set)
    for *_, roleset, names in read_rows(resources / "propbank" / "en-lemma-roleset-framenet.tsv"):
        frames[roleset] |= set(names.split("|")) - {"_"}
    counts: ClassCounts = defaultdict(Counter)
    for verb, roleset in read_rows(resources / "up_frames" / f"{language}-verb-roleset.tsv"):
        counts[verb].update(sorted(frames[roleset]))
    return counts


def read_vocabulary(paths: list[str], upos: str | None = None) -> list[str]:
    """Return the sorted lemmas, or else forms, in `paths`; only those tagged `upos` if given."""
    words = set()
    for sentence in (sentence for path in paths for sentence in read_conll(path)):
        rows = zip(*map(sentence.get_annotation, ("form", "lemma", "upos")), strict=True)
        words |= {form if lemma == "_" else lemma for form, lemma, x in rows if upos in (None, x)}
    return sorted(words)


def main() -> None:
    """Write frames.tsv and classes.tsv, with each word's most frequent class."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("resources", type=Path)
    parser.add_argument("treebanks", nargs="+", help="the training file first")
    parser.add_argument("--lang", choices=list(WORDNET_FILES), default="zh")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    resources, language, paths = options.resources, options.lang, options.treebanks
    normalize = load_simplifier(resources / "opencc") if language == "zh" else str
    # The verb lists were derived from these treebanks, so the test file's verbs would leak.
    for name, counts, words in (
        ("frames", count_verb_frames(resources, language), read_vocabulary(paths[:1], "VERB")),
        ("classes", count_wordnet_classes(resources, language), read_vocabulary(paths)),
    ):
        rows = [(word, x.most_common(1)[0][0]) for word in words if (x := counts[normalize(word)])]
        with open_atomic_file(options.output / f"{name}.tsv") as file:
            file.write("".join(f"{word}\t{word_class}\n" for word, word_class in rows).encode())
        print(f"{name}.tsv: {len(rows):,} of {len(words):,} words")


if __name__ == "__main__":
    main()
