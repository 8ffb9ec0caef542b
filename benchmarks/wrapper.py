"""The overhead of wrapping MaltParser, on a large input.

SPACY_ENSEMBLE_MALT_JAR=... python benchmarks/wrapper.py TRAIN.conllu TEST.conllu [WORDS]
"""

import sys
from pathlib import Path

import spacy
from measure import CLI_PATH, measure_command, time_call

from spacy_ensemble.formats.arrays import read_words
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.writer import format_conll
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.wrappers.model_files import extract_to_temporary_directory


def main(train_path: str, test_path: str, word_count: str = "1000000") -> None:
    """Train on `train_path`, and time parsing `test_path` repeated up to `word_count` words."""
    nlp = spacy.blank("xx")
    member = nlp.add_pipe("malt_parser").member
    nlp.initialize(lambda: TreebankCorpus(train_path)(nlp))
    repeat_count = int(word_count) // sum(len(x.words) for x in read_conll(test_path))
    with extract_to_temporary_directory(member.files) as directory:
        input_path = directory / Path(test_path).name
        input_path.write_bytes(
            (Path(test_path).read_bytes().rstrip(b"\n") + b"\n\n") * repeat_count
        )
        words = read_words(list(read_conll(input_path)))
        (directory / "input").write_text("".join(format_conll(words, member.layout)), "utf-8")
        tool_command = (argument.strip("{}") for argument in member.build_arguments())
        baseline, _ = measure_command(*tool_command, cwd=directory)
        member_seconds = time_call(member.parse, words)
        nlp.to_disk(directory / "saved")
        options = "--model", directory / "saved", "--allow-commands"
        seconds, megabytes = measure_command(CLI_PATH, "parse", input_path, *options)
    print(f"the tool alone  {baseline:6.1f} s for {len(words):,} words")
    print(f"as a member     {member_seconds:6.1f} s, {member_seconds / baseline - 1:+.0%}")
    print(f"`parse` command {seconds:6.1f} s, {seconds / baseline - 1:+.0%}, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
