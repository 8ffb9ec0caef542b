"""An in-process wrapper for UDPipe 1."""

from pathlib import Path
from typing import Any

from ..errors import InputError, import_extra
from ..formats.arrays import read_words
from ..formats.layouts import CONLLU
from ..formats.reader import parse_conll
from ..formats.writer import format_conll
from ..types import Parse, Words
from .base import Wrapper, read_output
from .columns import fill_columns, find_missing_columns
from .model_files import ModelFiles, extract_to_temporary_directory, read_files


def _import_udpipe() -> Any:
    return import_extra("ufal.udpipe", "udpipe")


class UDPipeParser(Wrapper):
    """A member that runs UDPipe's tagger and parser.

    Args:
        model: The path of a `.udpipe` file.
        use_tags: Whether the parser receives the input's tags. The tagger then supplies only the
            XPOS, LEMMA and FEATS that the input lacks.
    """

    def __init__(self, model: str, use_tags: bool = False) -> None:
        super().__init__(use_tags=use_tags)
        self.model_path = Path(model).absolute()

    def find_files(self) -> ModelFiles:
        return read_files(self.model_path.parent, [self.model_path.name])

    def _load_model(self) -> Any:
        with extract_to_temporary_directory(self.files) as directory:
            model = _import_udpipe().Model.load(str(next(directory.iterdir(), directory)))
        if model is None:
            raise InputError(f"{self.model_path.name} is not a UDPipe model")
        return model

    def _process_words(self, words: Words, *, tag: bool, parse: bool) -> list[str]:
        """Run the tagger, the parser or both, and return the lines of CoNLL-U."""
        udpipe, model = _import_udpipe(), self.load_once("model", self._load_model)
        steps = (udpipe.Pipeline.DEFAULT if x else udpipe.Pipeline.NONE for x in (tag, parse))
        pipeline = udpipe.Pipeline(model, "conllu", *steps, "conllu")
        error = udpipe.ProcessingError()
        output = pipeline.process("".join(format_conll(words, CONLLU)), error)
        if error.occurred():
            raise InputError(error.message)
        return output.split("\n")

    def _has_tagger(self) -> bool:
        udpipe, model = _import_udpipe(), self.load_once("model", self._load_model)
        return model.tag(udpipe.Sentence(), udpipe.Model.DEFAULT)

    def run_parser(self, words: Words) -> Parse:
        missing = find_missing_columns(words) if self.adapts_columns else []
        if missing and self._has_tagger():
            lines = self._process_words(words, tag=True, parse=False)
            tagged = read_words(list(parse_conll(lines, CONLLU, "the tagger's output")))
            words = fill_columns(words, tagged, missing)
        lines = self._process_words(words, tag=not self.use_tags, parse=True)
        return read_output(lines, CONLLU, words, include_tags=not self.use_tags)
