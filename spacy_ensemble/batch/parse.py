"""The `parse` command: validating its options, and running it on a worker pool."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from ..errors import InputError
from ..formats.inputs import resolve_output_format
from ..formats.layouts import CONLLU, LAYOUTS, TREEBANK_FORMATS
from ..limits import check_nbest
from ..runtime.pools import MAX_JOBS, DaskPool, ProcessPool, WorkerPool
from ..transfer.coverage import format_coverage
from .job import JobSettings
from .outputs import Outputs
from .runner import BatchRunner
from .sources import find_sources

logger = logging.getLogger(__name__)

_OUTPUT_FORMATS_BY_OPTION = {
    "confidence": (CONLLU.name, "jsonl", "spacy"),
    "enhanced": (CONLLU.name, "jsonl", "spacy"),
    "nbest": (CONLLU.name, "spacy"),
    "offsets": (CONLLU.name,),
}


def _check_settings(settings: JobSettings, input_formats: set[str]) -> None:
    output_format, is_conll_input = settings.output_format, input_formats <= LAYOUTS.keys()
    check_nbest(settings.nbest)
    if settings.member and not (is_conll_input and output_format in LAYOUTS):
        raise InputError("--member requires CoNLL input and CoNLL output")
    if settings.member and (settings.confidence or settings.nbest or settings.keep_arcs):
        raise InputError("--member cannot be combined with --confidence, --nbest or --keep-arcs")
    if settings.member and settings.enhanced:
        raise InputError("--enhanced needs trees, which --member does not guarantee")
    if not settings.case_markers and not settings.enhanced:
        raise InputError("--no-case-markers requires --enhanced")
    if settings.use_tags and not input_formats <= {*TREEBANK_FORMATS}:
        raise InputError("--use-tags requires input that has tags: CoNLL or a DocBin")
    if settings.offsets and not input_formats.isdisjoint(LAYOUTS):
        raise InputError("--offsets requires input that has a text: plain, JSON Lines or a DocBin")
    if settings.keep_arcs and not is_conll_input:
        raise InputError("--keep-arcs requires CoNLL input")
    if settings.retag and "spacy" in input_formats:
        raise InputError("--retag does not read a DocBin: convert it to CoNLL-U first")
    for option, formats in _OUTPUT_FORMATS_BY_OPTION.items():
        if getattr(settings, option) and output_format not in formats:
            cause = f"the format {output_format} cannot store --{option}"
            raise InputError(f"{cause}: give --to conllu")


def parse_files(
    inputs: Sequence[str],
    output: str | None,
    settings: JobSettings,
    *,
    input_format: str | None = None,
    encoding: str = "utf-8",
    jobs: int = 1,
    scheduler: str | None = None,
) -> None:
    """Parse `inputs` with `settings`, resuming an interrupted run if there is a checkpoint.

    Args:
        inputs: Files and directories. `-` is standard input.
        output: A file, a directory for one file per input, or None for standard output.
        input_format: The format of all inputs, by default that of each extension.
        encoding: The text encoding of the inputs.
        jobs: The number of worker processes. With 1, this process parses.
        scheduler: The address of a Dask scheduler, whose workers are used instead.

    Raises:
        InputError: If the options conflict, or an input or the model is invalid.
    """
    if jobs > MAX_JOBS:
        raise InputError(f"--jobs is over the limit of {MAX_JOBS}")
    input_files = find_sources(inputs, input_format, output)
    sources = input_files.sources
    formats = {source.format for source in sources}
    has_one_layout = len(formats) == 1 and formats <= LAYOUTS.keys()
    default_format = sources[0].format if has_one_layout else CONLLU.name
    model = settings.model
    settings = replace(
        settings,
        output_format=resolve_output_format(output, settings.output_format, default_format),
        # A cluster's workers have other working directories.
        model=os.path.abspath(model) if model and os.path.exists(model) else model,
        lexicon=tuple(map(os.path.abspath, settings.lexicon)),
    )
    _check_settings(settings, formats)
    outputs = Outputs(output, input_files, settings.output_format)
    pool = DaskPool(scheduler) if scheduler else ProcessPool(jobs) if jobs > 1 else WorkerPool()
    with closing(pool):
        runner = BatchRunner(sources, outputs, encoding, settings, pool)
        runner.write_outputs()
    outputs.write_manifest()
    if runner.coverage:
        logger.info(format_coverage(runner.coverage))
