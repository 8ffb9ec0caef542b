"""Reading several files that must have the same words."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from ..errors import InputError
from .arrays import batch_sentences
from .sentence import Sentence


class WordMismatchError(InputError):
    """The files do not have the same words in the same sentences."""


def zip_sentence_batches(
    reference: Iterable[Sentence], other_files: Mapping[str, Iterable[Sentence]]
) -> Iterator[list[list[Sentence]]]:
    """Yield lists of aligned sentence batches: one from `reference`, then one per other file.

    Args:
        other_files: The sentences of each other file, by its name in error messages.

    Raises:
        WordMismatchError: At the first sentence that differs or is missing.
    """
    streams = {name: iter(sentences) for name, sentences in other_files.items()}
    for batch in batch_sentences(reference):
        batches = [list(islice(stream, len(batch))) for stream in streams.values()]
        for i, sentence in enumerate(batch):
            forms = sentence.get_column("form")
            for name, other_batch in zip(streams, batches, strict=True):
                if i == len(other_batch):
                    raise WordMismatchError(f"{name} ends before {sentence.source}:{sentence.line}")
                if other_batch[i].get_column("form") != forms:
                    raise WordMismatchError(_describe_mismatch(sentence, other_batch[i]))
        yield [batch, *batches]
    for stream in streams.values():
        for extra_sentence in stream:
            cause = "the first file ends before this sentence"
            raise WordMismatchError(extra_sentence.make_error(cause))


def _describe_mismatch(sentence: Sentence, other: Sentence) -> InputError:
    expected, actual = sentence.get_column("form"), other.get_column("form")
    location = f"the sentence at {sentence.source}:{sentence.line}"
    for i, (expected_form, form) in enumerate(zip(expected, actual, strict=False)):
        if expected_form != form:
            cause = f"the word is {form!r}, but {location} has {expected_form!r}"
            return other.make_error(cause, i)
    cause = f"the sentence has {len(actual)} words, but {location} has {len(expected)}"
    return other.make_error(cause)
