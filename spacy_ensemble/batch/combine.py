"""The `combine` command: parsers' output files in, one combined file out, a batch at a time."""

import logging
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ..combine.combiner import Combiner
from ..combine.methods import compute_majority_vote, find_method
from ..errors import InputError
from ..evaluation.members import MemberFiles
from ..evaluation.options import MemberOptions
from ..formats.arrays import read_forms, read_parse, write_parse
from ..formats.files import STANDARD_STREAM
from ..formats.inputs import resolve_output_format
from ..formats.layouts import CONLLU, find_layout
from ..formats.parallel import zip_sentence_batches
from ..formats.reader import read_conll
from ..relations import normalize_root_label
from ..trees.validity import are_trees
from .streams import open_output, write_parsed

logger = logging.getLogger(__name__)


class CombineOptions(NamedTuple):
    """The options of the `combine` command.

    Attributes:
        members: The files to combine.
        output_path: The output file, or None for standard output.
        output_format: The name of the output's layout, or None to infer it from `output_path`.
        method: The name of a registered combination method.
        should_repair: If false, `method` must be `vote`, whose non-trees are kept (COM1).
        include_confidence: Whether to write each arc's confidence to MISC.
    """

    members: MemberOptions
    output_path: str | None
    output_format: str | None
    method: str
    should_repair: bool
    include_confidence: bool


def combine_files(options: CombineOptions) -> None:
    """Combine the member files in `options`, and write the result.

    Raises:
        InputError: If the options conflict, or the files differ in words or label scheme.
    """
    members, output_path = options.members, options.output_path
    confidence = options.include_confidence
    if not options.should_repair and options.method != "vote":
        raise InputError(f"--no-repair requires --method vote, but the method is {options.method}")
    method, files = find_method(options.method), MemberFiles(members)
    output_format = resolve_output_format(output_path, options.output_format, CONLLU.name)
    layout = find_layout(output_path or STANDARD_STREAM, output_format)
    if confidence and not (options.should_repair and layout is CONLLU):
        raise InputError("--confidence requires CoNLL-U output, and conflicts with --no-repair")
    dev = files.load_dev()
    combiner = Combiner.fit(*dev) if dev else Combiner.make_uniform(len(members.paths))
    paths = files.paths_by_name
    streams = {name: read_conll(x, members.format, members.encoding) for name, x in paths.items()}
    # The other columns are copied from the first file that has the output's layout.
    layouts = [find_layout(path, members.format) for path in members.paths]
    source_index = layouts.index(layout) if layout in layouts else 0

    sentence_count = non_tree_count = 0
    with open_output(output_path, layout.name) as file:
        for batches in zip_sentence_batches(streams.pop(members.paths[0]), streams):
            words, sentences = read_forms(batches[0]), batches[source_index]
            parses = [read_parse(batch, predicted=True) for batch in batches]
            by_name = dict(zip(paths, parses, strict=True))
            sample = None if sentence_count else words  # Only the first batch compares schemes.
            parses = list(files.normalize_labels(by_name, sample).values())
            if options.should_repair:
                parse = combiner.combine_parses(parses, words, method, confidence=confidence)
            else:
                parse = compute_majority_vote(parses, combiner.weights)
                non_tree_count += int((~are_trees(parse.heads, words.starts)).sum())
            if layout is CONLLU:
                parse = replace(parse, deps=parse.deps.map(normalize_root_label))
            write_parse(sentences, parse, words)
            write_parsed(sentences, parse, layout, file, count(sentence_count + 1), confidence=True)
            sentence_count += len(sentences)
    if not options.should_repair:
        logger.info(f"{non_tree_count} of {sentence_count} sentences are not trees.")
