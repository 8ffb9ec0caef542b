"""Reading the treebank files of a training command."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.training import Example

from ..errors import InputError
from ..formats.arrays import read_gold, read_words
from ..formats.reader import read_conll
from ..formats.sentence import Sentence
from ..pipes.corpus import as_examples, batch_single_root_sentences
from ..segment.learned_tokenizer import LearnedTokenizer
from ..types import Treebank
from .options import InputOptions, TrainingOptions


def read_batches(paths: Sequence[str | None], options: InputOptions) -> list[list[Sentence]]:
    """Return the trees of `paths` in batches, in the format and encoding of `options`.

    Paths that are None are skipped. Each file is read once, so it may be a pipe.
    """
    batches = []
    for path in (path for path in paths if path is not None):
        sentences = read_conll(path, options.format, options.encoding)
        if not (file_batches := list(batch_single_root_sentences(sentences))):
            raise InputError(f"{path}: the file has no trees")
        batches += file_batches
    return batches


def build_examples(nlp: Language, batches: Sequence[list[Sentence]]) -> list[Example]:
    """Return an `Example` for each sentence of `batches`, tokenized by `nlp`."""
    return [example for batch in batches for example in as_examples(nlp, batch, use_tokenizer=True)]


def train_tokenizer(nlp: Language, train: Sequence[Example], dev: Sequence[Example] = ()) -> None:
    """Train the tokenizer of `nlp` on `train`, and tokenize `train` and `dev` again in place.

    A tokenizer of another package is not changed.
    """
    if isinstance(nlp.tokenizer, LearnedTokenizer):
        nlp.tokenizer.train(example.reference for example in train)
        for example in [*train, *dev]:
            example.predicted = nlp.make_doc(example.reference.text)


def build_treebank(batches: Sequence[list[Sentence]]) -> Treebank:
    """Return the words and gold trees of `batches`, which must not be empty."""
    return Treebank.from_parts([Treebank(read_words(batch), read_gold(batch)) for batch in batches])


def read_optional_treebank(
    paths: Sequence[str | None], options: TrainingOptions
) -> Treebank | None:
    """Return `read_batches(paths, options)` as a treebank, or None if there is no path."""
    batches = read_batches(paths, options)
    return build_treebank(batches) if batches else None
