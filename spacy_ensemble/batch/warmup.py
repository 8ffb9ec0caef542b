"""Filling the kernel cache, by parsing sample input of every kind through the ordinary code."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from spacy import util
from spacy.language import Language
from spacy.tokens import Doc

from ..batching import MAX_SENTENCE_LENGTH
from ..combine.methods import methods
from ..formats.reader import read_conll
from ..formats.sentence import Sentence
from ..pipes.base import ParserPipe
from ..pipes.corpus import as_examples
from ..pipes.loading import BUILTIN_MODEL_NAME, as_ensemble, load_pipeline, read_input_words
from ..runtime.interpretation import disable_interpretation
from ..runtime.kernel_cache import find_cache_directory
from ..segment.boundaries import BoundaryModel
from ..training.setup import PRESET_DIRECTORY, create_pipeline

logger = logging.getLogger(__name__)

_SAMPLE_CONLLU = """\
1 Ann _ PROPN NNP Number=Sing 2 nsubj _ _
2 saw see VERB VBD Tense=Past 0 root _ _
3 men man NOUN NNS Number=Plur 2 obj _ _
4 with _ ADP IN _ 5 case _ _
5 hats hat NOUN NNS Number=Plur 3 nmod _ _
6 . _ PUNCT . _ 2 punct _ _

1 They _ PRON PRP Number=Plur 4 nsubj _ _
2-3 cannot _ _ _ _ _ _ _ _
2 can _ AUX MD _ 4 aux _ _
3 not _ PART RB _ 4 advmod _ _
4 stay _ VERB VB _ 0 root _ _

1 Go _ VERB VB _ 0 root _ _

""".replace(" ", "\t")
_BATCH_COPY_COUNT = 30  # Enough words for the code paths that only large batches take.
_NBEST = 3


def run_warmup(models: Sequence[str], *, should_allow_commands: bool = False) -> None:
    """Compile and cache the kernels with which pipelines parse.

    Args:
        models: The pipelines. If empty, the built-in English ensemble and the presets.
        should_allow_commands: Whether the commands and services of `models` have consent.

    Raises:
        PermissionError: No cache directory is writable.
        InputError: One of `models` cannot be loaded.
    """
    cache_directory = find_cache_directory()
    disable_interpretation()
    with TemporaryDirectory() as directory:
        path = Path(directory, "sample.conllu")
        path.write_text(_SAMPLE_CONLLU, "utf-8")
        sentences = list(read_conll(path))
    for model in models or [BUILTIN_MODEL_NAME]:
        logger.info(f"Compiling for {model}.")
        _, parser = load_pipeline(model, should_allow_commands=should_allow_commands)
        _parse_samples(parser, sentences)
    for parser in () if models else _iter_preset_parsers(sentences):
        _parse_samples(parser, sentences)
    BoundaryModel.make_untrained().split_text("Ann saw men.")
    logger.info(f"The kernels are cached under {cache_directory}.")


def _iter_preset_parsers(sentences: list[Sentence]) -> Iterator[ParserPipe]:
    """Yield the parser of each preset without a pretrained encoder, initialized on `sentences`."""
    for path in sorted(PRESET_DIRECTORY.glob("*.cfg")):
        config = util.load_config(path)
        if any(settings.get("pretrained") for settings in config["components"].values()):
            continue
        logger.info(f"Compiling for the preset {path.stem}.")
        nlp = create_pipeline(config, None)
        examples = list(as_examples(nlp, sentences * 2, use_tokenizer=False, tags=True))
        parser = nlp.pipeline[-1][1]
        assert isinstance(parser, ParserPipe)
        parser.initialize(examples.copy, nlp=nlp)
        yield parser


def _build_doc(nlp: Language, sentences: list[Sentence], *, is_one_sentence: bool = False) -> Doc:
    """Return the tagged words of `sentences`, with no boundaries or else as one sentence."""
    forms = [form for sentence in sentences for form in sentence.get_column("form")]
    upos = [tag for sentence in sentences for tag in sentence.get_column("upos")]
    starts = [index == 0 for index in range(len(forms))] if is_one_sentence else None
    return Doc(nlp.vocab, words=forms, pos=upos, sent_starts=starts)  # type: ignore[arg-type]


def _parse_samples(parser: ParserPipe, sentences: list[Sentence]) -> None:
    """Parse `sentences` in every way whose array types or kernels can differ from the others."""
    ensemble, nlp = as_ensemble(parser), parser.nlp
    batches = [*([sentence] for sentence in sentences), sentences * _BATCH_COPY_COUNT]
    ensemble.nbest = _NBEST
    for method in methods.get_all():
        ensemble.method = method
        for batch in batches:
            ensemble.parse_words(read_input_words(ensemble, batch))
    for batch in batches:
        nlp(_build_doc(nlp, batch))
    # The best tree is a chain only by chance, so these arcs also require cycles to be broken.
    constrained = _build_doc(nlp, sentences[:1], is_one_sentence=True)
    for token in constrained[:-2]:
        token._.fixed_head = token.nbor()
    nlp(constrained)
    long_batch = sentences[:1] * (MAX_SENTENCE_LENGTH // len(sentences[0].words) + 1)
    nlp(_build_doc(nlp, long_batch, is_one_sentence=True))
