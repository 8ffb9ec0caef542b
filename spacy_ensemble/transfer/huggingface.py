"""A translation model from Hugging Face's `transformers`, run on this machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..pretrained.dependencies import (
    import_transformers,
    prepare_for_forks,
    suppress_transformers_logging,
)
from .machine import MAX_WORD_LENGTH, MachineTranslator, require_count
from .translator import Candidate

_MAX_OUTPUT_TOKENS = 16  # Some models generate long output for a single word.


class HuggingFaceTranslator(MachineTranslator):
    """Translates each word with a sequence-to-sequence model.

    Args:
        model: A directory, or a name on the Hub.
        prefix: Prepended to each word: `>>ita<<` for a Marian model with several target languages,
            or `translate English to German:` for T5.
        beams: The beam width. Each hypothesis is a candidate.
        batch_size: The number of words per forward pass.
    """

    title = "Hugging Face"
    remote = False

    def __init__(self, model: str, prefix: str = "", beams: int = 4, batch_size: int = 64) -> None:
        require_count("batch_size", batch_size)
        require_count("beams", beams)
        super().__init__(batch_size, batch_size * MAX_WORD_LENGTH)
        self.model, self.prefix, self.beams = model, prefix.strip(), beams
        prepare_for_forks()

    def identity(self) -> list[Any]:
        directory = Path(self.model)
        if not directory.is_dir():
            return [self.model, self.prefix, self.beams]
        mtimes = (path.stat().st_mtime_ns for path in directory.iterdir() if path.is_file())
        return [str(directory.resolve()), max(mtimes, default=0), self.prefix, self.beams]

    def connect(self) -> Any:
        transformers = import_transformers()
        try:
            with suppress_transformers_logging():
                tokenizer, model = (
                    loader.from_pretrained(self.model, trust_remote_code=False)
                    for loader in (transformers.AutoTokenizer, transformers.AutoModelForSeq2SeqLM)
                )
        except (OSError, ValueError, ImportError) as error:
            raise self.make_error(f"{self.model} cannot be loaded: {error}") from None
        codes = getattr(tokenizer, "supported_language_codes", None)
        if codes and self.prefix not in codes:
            raise self.make_error(f"{self.model} needs a prefix, one of {' '.join(sorted(codes))}")
        if hasattr(tokenizer, "src_lang"):
            raise self.make_error(f"{self.model} does not select languages by prefix; use Marian")
        return tokenizer, model

    def request(self, client: Any, words: list[str]) -> Sequence[Sequence[Candidate]]:
        tokenizer, model = client
        prompts = [f"{self.prefix} {word}".lstrip() for word in words]
        beam_options = {"length_penalty": 0.0, "output_scores": True} if self.beams > 1 else {}
        output = model.generate(
            **tokenizer(prompts, padding=True, return_tensors="pt"),
            **beam_options,
            do_sample=False,
            num_beams=self.beams,
            num_return_sequences=self.beams,
            max_length=_MAX_OUTPUT_TOKENS,
            return_dict_in_generate=True,
        )
        texts = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
        weights = [1.0] * len(texts)
        if beam_options:  # With no length penalty, a score is the translation's log probability.
            weights = output.sequences_scores.view(-1, self.beams).softmax(1).flatten().tolist()
        candidates = list(map(Candidate, texts, weights, strict=True))
        return [candidates[i : i + self.beams] for i in range(0, len(candidates), self.beams)]
