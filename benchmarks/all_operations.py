"""The time of each command, component and peer on one sentence, 10,000 words and 1,000,000 words.

python benchmarks/all_operations.py TRAIN.conllu TEST.conllu DIRECTORY [--only REGEX] [--sizes N...]

The inputs repeat TEST. DIRECTORY caches them, and the models, which are trained briefly on TRAIN.
Commands are timed as processes, and components on pretokenized `Doc`s, each after a warm-up run.
Every row uses all cores of this process; start it under `taskset` to measure one core.
"""

import argparse
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import spacy
from measure import BIN_DIRECTORY, CLI_PATH, measure_command, time_call
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ensemble.formats.arrays import batch_sentences
from spacy_ensemble.formats.reader import read_conll

MEMBERS = "graph", "swap", "attardi"
WARM_UP_WORDS = 1000
AWK_PARSER = r"""awk -F '\t' -v 'OFS=\t' 'NF == 10 { $7 = $1 - 1; $8 = "dep" } 1'"""
"""A command that attaches each word to the previous word."""
CONLLU_ROUND_TRIP = """import conllu, sys
for sentence in conllu.parse_incr(open(sys.argv[1])): sys.stdout.write(sentence.serialize())"""

run_cli = partial(measure_command, CLI_PATH)


def prepare_models(train_path: str, directory: Path) -> None:
    """Train on `train_path` each preset, and spaCy's parser, that `directory` does not have."""
    for name, epochs in ("default", 10), ("fast", 10), ("transfer", 10), ("shi-chen", 1):
        if not (directory / name).exists():
            run_cli(
                "train", train_path, "--preset", name, "--epochs", epochs, "-o", directory / name
            )
    if not (directory / "peer").exists():
        run_spacy = partial(measure_command, sys.executable, "-m", "spacy")
        corpus, config = directory / "train.spacy", directory / "peer.cfg"
        run_cli("convert", train_path, "-o", corpus)
        run_spacy("init", "config", "-l", "xx", "-p", "parser", "-F", config)
        paths = "--paths.train", corpus, "--paths.dev", corpus, "--corpora.dev.limit", 20
        run_spacy("train", config, *paths, "--training.max_steps", 200, "-o", directory / "peer")


def prepare_inputs(test_path: str, directory: Path, word_count: int) -> Path:
    """Return a subdirectory of `directory` with inputs of `word_count` words from `test_path`."""
    input_directory = directory / str(word_count)
    if input_directory.exists():
        return input_directory
    input_directory.mkdir()
    member_paths = {member: directory / f"{member}.conllu" for member in MEMBERS}
    for member, path in member_paths.items():
        if not path.exists():
            model = directory / "default"
            run_cli("parse", test_path, "--model", model, "--member", member, "-o", path)
    for name, path in {"gold": test_path, **member_paths}.items():
        sentences = next(batch_sentences(cycle(read_conll(path)), word_count))
        (input_directory / f"{name}.conllu").write_text("".join(map(str, sentences)), "utf-8")
    lines = [" ".join(sentence.get_column("form")) for sentence in sentences]
    text = "".join(line + ("\n\n" if i % 5 == 4 else "  ") for i, line in enumerate(lines))
    (input_directory / "text.txt").write_text(text, "utf-8")
    (input_directory / "parallel.tsv").write_text("".join(f"{x}\t{x}\n" for x in lines), "utf-8")
    forms = {form for x in read_conll(test_path) for form in x.get_column("form") if form.isalpha()}
    (directory / "words.tsv").write_text("".join(f"{x}\t{x}\n" for x in sorted(forms)), "utf-8")
    return input_directory


def iter_commands(directory: Path, input_directory: Path) -> Iterator[tuple[str, list[object]]]:
    """Yield each row's name and command, for the models in `directory` and one input size."""
    gold, *systems = (input_directory / f"{name}.conllu" for name in ("gold", *MEMBERS))
    model, lexicon = directory / "default", directory / "words.tsv"
    parse = CLI_PATH, "parse", "--model", model, "-o", input_directory / "out"
    yield "parse", [*parse, gold]
    for options in "--jobs 2", "--confidence", "--nbest 10", "--keep-arcs":
        yield f"parse {options}", [*parse, gold, *options.split()]
    yield "parse --lexicon", [*parse, gold, "--lexicon", lexicon]
    yield "parse, raw text", [*parse, input_directory / "text.txt"]
    yield "combine", [CLI_PATH, "combine", *systems]
    yield "evaluate", [CLI_PATH, "evaluate", gold, systems[0]]
    yield "peer: udeval", [BIN_DIRECTORY / "udeval", gold, systems[0]]
    yield "evaluate, analysis of three", [CLI_PATH, "evaluate", gold, *systems]
    yield "convert", [CLI_PATH, "convert", gold]
    yield "peer: conllu, read and write", [sys.executable, "-c", CONLLU_ROUND_TRIP, gold]
    yield "review", [CLI_PATH, "review", gold, "--model", model]
    yield "lexicon", [CLI_PATH, "lexicon", "--parallel", input_directory / "parallel.tsv"]
    training = gold, "--preset", "fast", "--epochs", 1, "-o", input_directory / "model"
    yield "train, one epoch of fast", [CLI_PATH, "train", *training, "--no-dev"]
    yield "distill, the same", [CLI_PATH, "distill", *training, "--no-dev", "--teacher", model]
    yield "adapt, the same", [CLI_PATH, "adapt", *training, "--lang", "xx", "--lexicon", lexicon]


def iter_pipelines(
    directory: Path, udpipe_path: str | None
) -> Iterator[tuple[str, Callable[[], Language]]]:
    """Yield each row's name and pipeline loader, for the models in `directory` and UDPipe's."""

    def load_ensemble(nbest: int | None = None, lexicon: str | None = None) -> Language:
        nlp = spacy.load(directory / "default")
        nlp.get_pipe("ensemble_parser").nbest = nbest
        if lexicon:
            nlp.add_pipe("translation_lexicalizer", first=True, config={"lexicon": lexicon})
        return nlp

    def build_pipeline(factory: str, member: str | None = None, **config: str) -> Language:
        """Return a pipeline of one component, with the weights of `member` if given."""
        nlp = spacy.blank("xx")
        component = nlp.add_pipe(factory, config=config)
        if member:
            engine = spacy.load(directory / "transfer").get_pipe("ensemble_parser").engine
            component.member.from_state(engine.embedded.members[member].to_state())
        return nlp

    lexicon, peer = str(directory / "words.tsv"), str(directory / "peer" / "model-last")
    attardi = {"member": "attardi", "system": "attardi", "direction": "backward"}
    awk = {"command": AWK_PARSER}
    yield "ensemble_parser", load_ensemble
    yield "ensemble_parser, nbest 10", partial(load_ensemble, nbest=10)
    yield "with translation_lexicalizer", partial(load_ensemble, lexicon=lexicon)
    yield "ensemble_parser, fast", partial(spacy.load, directory / "fast")
    yield "graph_parser", partial(build_pipeline, "graph_parser", member="graph")
    yield "transition_parser", partial(build_pipeline, "transition_parser", **attardi)
    yield "shi_chen_parser", partial(spacy.load, directory / "shi-chen")
    yield "spacy_parser", partial(build_pipeline, "spacy_parser", pipeline=peer)
    yield "peer: spaCy's parser", partial(spacy.load, peer)
    yield "command_parser, around awk", partial(build_pipeline, "command_parser", **awk)
    if udpipe_path:
        yield "udpipe_parser", partial(build_pipeline, "udpipe_parser", model=udpipe_path)


def time_pipe(nlp: Language, path: Path) -> float:
    """Return the seconds that `nlp.pipe` takes on the words and tags of the treebank at `path`."""
    columns = [(x.get_column("form"), x.get_column("upos")) for x in read_conll(path)]
    docs = [
        Doc(nlp.vocab, forms, pos=tags, sent_starts=[1] + [-1] * (len(forms) - 1))
        for forms, tags in columns
    ]
    stream = (docs.pop() for _ in columns)  # Frees each `Doc` after parsing.
    batch_size = 128 if "parser" in nlp.pipe_names else None
    return time_call(deque, nlp.pipe(stream, batch_size=batch_size), 0)


def main() -> None:
    """Print the rows of a Markdown table: a time for each size, and commands' peak megabytes."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "train", "test":
        parser.add_argument(name)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", type=re.compile, default="", help="the rows whose name matches")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10_000, 1_000_000])
    parser.add_argument("--udpipe", metavar="MODEL", help="add a row for this UDPipe model")
    options = parser.parse_args()
    directory = options.directory
    directory.mkdir(parents=True, exist_ok=True)
    prepare_models(options.train, directory)
    inputs = [prepare_inputs(options.test, directory, size) for size in options.sizes]

    for row in zip(*(iter_commands(directory, path) for path in inputs), strict=True):
        if options.only.search(name := row[0][0]):
            measure_command(*row[0][1])  # Warm-up.
            measurements = [measure_command(*command) for _, command in row]
            cells = " | ".join(f"{seconds:.2f} s" for seconds, _ in measurements)
            print(f"| {name} | {cells} | {measurements[-1][1]:.0f} |", flush=True)
    for name, load_pipeline in iter_pipelines(directory, options.udpipe):
        if options.only.search(name):
            nlp = load_pipeline()
            time_pipe(nlp, prepare_inputs(options.test, directory, WARM_UP_WORDS) / "gold.conllu")
            seconds = [time_pipe(nlp, path / "gold.conllu") for path in inputs]
            cells = " | ".join(f"{1000 * x:.1f} ms" if x < 1 else f"{x:.1f} s" for x in seconds)
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
