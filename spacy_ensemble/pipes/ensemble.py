"""The `ensemble_parser` component."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from threading import Lock
from typing import Any

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model

from ..combine.labels import LabelMap, get_mapped_labels
from ..combine.methods import find_method
from ..combine.weights import Weights
from ..consent import ConsentHolder
from ..engine import ParseContext, ParserEngine
from ..enhanced.graph import Conventions
from ..errors import InputError
from ..limits import check_nbest
from ..parsers.group import MemberGroup
from ..parsers.member import GradientTrainable, Member
from ..pretrained.encoder import Transformer
from ..segment.segmenter import Segmenter
from .base import ParsedBatch, ParserPipe, TrainerFactory
from .doc_reader import DocBatch
from .english import load_english_state
from .enhanced import set_convention_source
from .external import get_component_parse
from .member import MemberPipe

MemberConfig = Sequence[str] | Mapping[str, Member | None] | None

_MEMBER_LOCK = Lock()
_NO_MEMBERS = """\
{name!r} has no members, and there are none built in for the language {lang!r}. Train a pipeline:

    spacy-ensemble train TRAIN.conllu --dev DEV.conllu --lang {lang} -o model

and use spacy.load("model"). Or wrap parsers that you have, and add them before it:

    nlp.add_pipe("spacy_parser", config={{"pipeline": "NAME_OR_FOLDER"}})
    nlp.add_pipe("udpipe_parser", config={{"model": "FILE.udpipe"}})"""


def build_ensemble_engine(
    name: str,
    members: MemberConfig,
    *,
    segmenter: Segmenter | None = None,
    shared: Model | None = None,
    pretrained: Transformer | None = None,
    label_map: LabelMap | None = None,
) -> ParserEngine:
    """Validate the settings of the `ensemble_parser` called `name`, and return its engine.

    Args:
        name: The component's name, for error messages.
        members: Maps names to embedded members. A name without a member, or a list of names,
            means components earlier in the pipeline. None means all of those or, in an English
            pipeline that has none, the built-in members.
        segmenter: It is used only if an embedded member trains with it. Earlier components have
            their own.
        shared: The encoder below the members that have an `UpperEncoder`.
        pretrained: The encoder for the members that have `use_pretrained`.
        label_map: Renames the members' labels.
    """
    blocks = members if isinstance(members, Mapping) else {}
    embedded = {key: member for key, member in blocks.items() if member is not None}
    for key, member in embedded.items():
        if not isinstance(member, Member):
            raise InputError(f"The member {key!r} of {name!r} has no parse method.")
    if isinstance(members, str) or len(set(members or ())) != len(members or ()):
        raise InputError(f"The members of {name!r} must be a list of different names.")
    is_trainable = any(isinstance(member, GradientTrainable) for member in embedded.values())
    return ParserEngine(
        MemberGroup(embedded, shared, pretrained),
        segmenter if is_trainable else None,
        member_names=list(members or ()),
        label_map=label_map,
    )


class EnsembleParser(ParserPipe):
    """Combines its members' parses into one tree per sentence.

    Args:
        nlp: The pipeline.
        name: The component's name.
        engine: The result of `build_ensemble_engine`.
        build_trainer: Creates the component's trainer.
        method: A registered combination method.
        nbest: The number of best trees to record for each sentence.
    """

    has_fit_state = True

    def __init__(
        self,
        nlp: Language,
        name: str,
        engine: ParserEngine,
        build_trainer: TrainerFactory,
        *,
        method: str = "reparse",
        nbest: int | None = None,
    ) -> None:
        super().__init__(nlp, name, engine, build_trainer)
        self.method, self.nbest = method, nbest
        self._builtin_config: dict[str, Any] | None = None
        """The config of the built-in members, which the pipeline's config does not describe."""
        set_convention_source(nlp.vocab, self)

    @property
    def method(self) -> str:
        """The name of the combination method."""
        return str(self.decoding.method)

    @method.setter
    def method(self, name: str) -> None:
        find_method(name)
        self.decoding = self.decoding._replace(method=name)

    @property
    def nbest(self) -> int | None:
        """The number of best trees to record for each sentence, or None."""
        return self.decoding.nbest

    @nbest.setter
    def nbest(self, count: int | None) -> None:
        check_nbest(count)
        self.decoding = self.decoding._replace(nbest=count)

    def disable_confidence(self) -> None:
        """Skip calibration from now on, for a caller that does not read confidence."""
        self.decoding = self.decoding._replace(compute_confidence=False)

    @property
    def engine(self) -> ParserEngine:
        """The engine. Its members are fixed when the component is first used or saved."""
        engine = self._engine
        if not engine.member_names:
            with _MEMBER_LOCK:  # `member_names` is assigned last: no thread sees a partial engine.
                if not engine.member_names:
                    earlier = takewhile(lambda entry: entry[1] is not self, self.nlp.components)
                    engine.member_names = [name for name, x in earlier if isinstance(x, MemberPipe)]
                if not engine.member_names and self.nlp.lang == "en":
                    self.from_state(load_english_state())
            if not engine.member_names:
                raise InputError(_NO_MEMBERS.format(name=self.name, lang=self.nlp.lang))
        return engine

    @property
    def members(self) -> list[str]:
        """The members' names."""
        return self.engine.member_names

    @property
    def weights(self) -> Weights:
        """The members' weights: equal ones until `fit` is called."""
        return self.engine.combiner.weights

    @property
    def best_member(self) -> str:
        """The name of the member that breaks ties: the first until `fit` is called."""
        return self.members[self.weights.ranking[0]]

    @property
    def enhanced_conventions(self) -> Conventions:
        """How the treebank writes its enhanced graphs."""
        return self.engine.enhanced_conventions

    def set_annotations(self, docs: Iterable[Doc], results: list[ParsedBatch]) -> None:
        super().set_annotations(docs, results)
        for result in results:  # A sourced component gets the `Doc`s of another vocabulary.
            set_convention_source(result.doc_batch.tokens.vocab, self)

    def _get_member_components(self) -> list[TrainablePipe]:
        names = set(self.members) - self.engine.embedded.members.keys()
        pipeline = self.nlp.pipeline if names else ()
        return [x for name, x in pipeline if name in names and isinstance(x, TrainablePipe)]

    @property
    def known_labels(self) -> set[str]:
        labels = super().known_labels
        for component in self._get_member_components():
            is_member_pipe = isinstance(component, ParserPipe)
            labels.update(component.known_labels if is_member_pipe else component.labels)
        return labels | get_mapped_labels(self.engine.label_map) if labels else labels

    @property
    def batch_words(self) -> int:
        parsers = (x for x in self._get_member_components() if isinstance(x, ParserPipe))
        return max([super().batch_words, *(parser.batch_words for parser in parsers)])

    def build_context(self, doc_batch: DocBatch | None = None) -> ParseContext:
        run_component = partial(get_component_parse, self, doc_batch)
        return super().build_context(doc_batch)._replace(run_external_member=run_component)

    def fit(self, dev_examples: Iterable[Example]) -> None:
        """Learn the best member, the weights and the calibration.

        Args:
            dev_examples: Examples with gold trees that the members did not train on.
        """
        self.trainer.fit(dev_examples)

    def initialize(
        self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language | None = None
    ) -> None:
        """Start the embedded members from random weights. The built-in ones stay as they are."""
        if self.members and self._builtin_config is None:  # `members` loads the built-in ones.
            super().initialize(get_examples, nlp=nlp)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {
            "members": self.members,
            "fit": self.engine.to_fit_state(),
            "config": self._builtin_config,
        }

    def from_state(self, state: dict[str, Any]) -> None:
        engine = self._engine
        if engine.member_names and set(engine.member_names) != set(state["members"]):
            raise InputError(
                f"{self.name!r} was saved with the members {', '.join(state['members'])}, but its "
                f"config has {', '.join(engine.member_names)}."
            )
        if state["config"]:
            if engine.get_parts(ConsentHolder):
                # They are replaced here, but stay in the pipeline's config.
                self.consent.mark_revoked()
            self._builtin_config = state["config"]
            parts = registry.resolve(state["config"])
            embedded = MemberGroup(
                parts["members"], parts.get("shared"), engine.embedded.pretrained
            )
            engine.set_parts(embedded, parts["segmenter"])
            self._assign_member_consent()
        engine.from_state(state)
        engine.from_fit_state(state["fit"])
        engine.member_names = list(state["members"])
