"""The base of this package's parser components: `Doc`s to words, and a parse to `Doc`s."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, Protocol

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from thinc.api import Model, Optimizer

from ..consent import Consent, ConsentHolder
from ..engine import Decoding, ParseContext, ParserEngine
from ..formats.arrays import batch_by_size
from ..layers.weights import clear_inference_cache
from ..parsers.member import LabelLoader
from ..segment.tokenizer import install_make_doc
from ..storage.state import SerializationMixin
from ..types import Parse, Words
from .constraints import with_fixed_arcs
from .doc_reader import DocBatch, read_docs, with_vectors
from .doc_writer import write_records, write_tokens
from .examples import has_foreign_tree, read_existing_parse
from .lexicalizer import TranslationLexicalizer, get_lexicalizer
from .noun_chunks import install_noun_chunks, set_noun_chunk_iterators
from .scoring import find_foreign_score_keys, score_examples

BATCH_TOKENS = 20_000
"""`pipe` closes a batch at this token count, however few `Doc`s it has."""


class ParsedBatch(NamedTuple):
    """The result for some `Doc`s: their words, the final parse, and each member's parse."""

    doc_batch: DocBatch
    parse: Parse
    members: dict[str, Parse]


class PipeTrainer(Protocol):
    """What a component delegates to `training.trainer.Trainer`, which its factory injects."""

    def initialize(self, examples: Iterable[Example]) -> None: ...

    def update(self, examples: list[Example], dropout_rate: float) -> float: ...

    def fit(self, examples: Iterable[Example]) -> None: ...


TrainerFactory = Callable[["ParserPipe"], PipeTrainer]


class ParserPipe(SerializationMixin, TrainablePipe):
    """A component that runs a `ParserEngine`, and leaves one tree per sentence.

    Args:
        nlp: The pipeline.
        name: The component's name.
        engine: The engine to run.
        build_trainer: Creates the component's trainer.
    """

    records_member_scores = False
    """Whether the records get the members' scores, for an ensemble later in the pipeline."""
    decoding = Decoding()

    def __init__(
        self, nlp: Language, name: str, engine: ParserEngine, build_trainer: TrainerFactory
    ) -> None:
        self.nlp, self.vocab, self.name = nlp, nlp.vocab, name
        self.cfg: dict[str, Any] = {}
        self.consent = Consent(nlp, name)
        self._engine = engine
        self._assign_member_consent()
        self.trainer = build_trainer(self)
        install_noun_chunks(nlp.vocab)
        install_make_doc(nlp, ParserPipe)

    def _assign_member_consent(self) -> None:
        for member in self._engine.get_parts(ConsentHolder).values():
            member.consent = self.consent

    @property
    def engine(self) -> ParserEngine:
        """The engine, with its members resolved."""
        return self._engine

    @property
    def model(self) -> Model:
        """All trainable layers."""
        return self._engine.model

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the embedded members can give to tokens."""
        labels = {label for labels in self._engine.embedded.label_lists for label in labels[1:]}
        return ("ROOT", *sorted(labels)) if labels else ()

    @property
    def known_labels(self) -> set[str]:
        """The labels of all members that list theirs. Fixed labels are checked against them."""
        loaded = (member.load_labels() for member in self.engine.get_parts(LabelLoader).values())
        return set().union(*self.engine.embedded.label_lists, *loaded)

    @property
    def batch_words(self) -> int:
        """The number of words to collect before parsing."""
        return max(BATCH_TOKENS, self.engine.embedded.min_batch_words)

    @property
    def lexicalizer(self) -> TranslationLexicalizer | None:
        """The first enabled lexicalizer before this component."""
        earlier = takewhile(lambda x: x is not self, (x for _, x in self.nlp.pipeline))
        return next((x for x in earlier if isinstance(x, TranslationLexicalizer)), None)

    def build_context(self, doc_batch: DocBatch | None = None) -> ParseContext:
        """Return what the engine needs from the pipeline.

        Args:
            doc_batch: The `Doc`s that the words come from, or None for words from a file.
        """
        context = ParseContext(add_vectors=partial(with_vectors, vocab=self.vocab))
        lexicalizer = get_lexicalizer(doc_batch.tokens.docs[0]) if doc_batch else self.lexicalizer
        if lexicalizer is not None:
            translate = partial(
                lexicalizer.translate_words, parser_name=self.name, engine=self.engine
            )
            context = context._replace(translate=translate)
        if doc_batch is not None and doc_batch.tokens.fixed:
            constrain = partial(
                with_fixed_arcs, doc_batch=doc_batch, known_labels=self.known_labels
            )
            context = context._replace(add_constraints=constrain)
        return context

    def parse_words(
        self, words: Words, doc_batch: DocBatch | None = None
    ) -> tuple[Parse, dict[str, Parse]]:
        """Call `ParserEngine.parse` with this component's context and settings."""
        return self.engine.parse(words, self.build_context(doc_batch), self.decoding)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate `stream` in batches of at most `batch_size` `Doc`s."""
        # A member that starts a program gets its large batches, whatever `batch_size` is.
        max_docs = batch_size if self.batch_words == BATCH_TOKENS else self.batch_words
        for docs in batch_by_size(stream, len, self.batch_words, max_docs):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def predict(self, docs: Iterable[Doc]) -> list[ParsedBatch]:
        """Parse without changing `docs`. Returns a result for each group with the same history."""
        engine = self.engine
        groups: dict[Any, list[Doc]] = {}
        for doc in filter(len, docs):
            groups.setdefault((get_lexicalizer(doc), has_foreign_tree(doc)), []).append(doc)
        results = []
        for (lexicalizer, _), group in groups.items():
            # Tagged tokens are words already: the parts of a split token would have no tags.
            # The segmenter's rules hold only for the language that it was trained on.
            is_foreign = lexicalizer is not None and not engine.is_trained_on_translations
            split = not (engine.embedded.use_tags or is_foreign)
            doc_batch = read_docs(group, engine.segment, split_multiword_tokens=split)
            words = doc_batch.words
            if len(words):
                results.append(ParsedBatch(doc_batch, *self.parse_words(words, doc_batch)))
            else:
                results.append(ParsedBatch(doc_batch, Parse(words.forms.ids, words.forms), {}))
        return results

    def set_annotations(self, docs: Iterable[Doc], results: list[ParsedBatch]) -> None:
        """Write the `results` of `predict` to the tokens and records of their `Doc`s."""
        for result in results:
            earlier = read_existing_parse(result.doc_batch)
            write_tokens(result.doc_batch, result.parse)
            write_records(
                *result, include_scores=self.records_member_scores, existing_parse=earlier
            )
            set_noun_chunk_iterators(result.doc_batch.tokens.docs, self.vocab)

    def initialize(
        self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language | None = None
    ) -> None:
        """Give the embedded members their inventories and random weights, from the examples."""
        self.trainer.initialize(get_examples())

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Backpropagate the loss of `examples`, step `sgd` if it is given, and return `losses`."""
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        losses = {} if losses is None else losses
        losses[self.name] = losses.get(self.name, 0.0) + self.trainer.update(examples, drop)
        if sgd:
            self.finish_update(sgd)
        return losses

    def finish_update(self, sgd: Optimizer) -> None:
        """Apply the accumulated gradients with `sgd`."""
        self.model.finish_update(sgd)
        clear_inference_cache(self.model)

    def use_params(self, params: dict[Any, Any]) -> Iterator[None]:
        """Use `params` as the weights. It is a bare generator, as `nlp.use_params` expects."""
        with self.model.use_params(params):
            clear_inference_cache(self.model)
            yield
        clear_inference_cache(self.model)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Return the scores of `examples`, except those that another component reports."""
        scores = score_examples(examples, self.name, use_tags=self.engine.embedded.use_tags)
        foreign_keys = find_foreign_score_keys(self.nlp, ParserPipe)
        return {key: score for key, score in scores.items() if key not in foreign_keys}

    def to_state(self) -> dict[str, Any]:
        return self.engine.to_state()

    def from_state(self, state: dict[str, Any]) -> None:
        self._engine.from_state(state)
