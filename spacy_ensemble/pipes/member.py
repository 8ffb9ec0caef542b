"""A member as a pipeline component."""

from spacy.language import Language

from ..engine import ParserEngine
from ..parsers.group import MemberGroup
from ..parsers.member import Member
from ..segment.segmenter import Segmenter
from .base import ParserPipe, TrainerFactory

_STORED_NAME = "member"


class MemberPipe(ParserPipe):
    """Sets heads and labels, and records its arcs and scores for an `ensemble_parser` after it.

    Args:
        nlp: The pipeline.
        name: The component's name.
        member: The parser.
        segmenter: The model for sentence boundaries and multiword tokens.
        build_trainer: Creates the component's trainer.
    """

    records_member_scores = True

    def __init__(
        self,
        nlp: Language,
        name: str,
        member: Member,
        segmenter: Segmenter | None,
        build_trainer: TrainerFactory,
    ) -> None:
        engine = ParserEngine(MemberGroup({_STORED_NAME: member}), segmenter)
        super().__init__(nlp, name, engine, build_trainer)

    @property
    def engine(self) -> ParserEngine:
        """The engine, which reports the member under the component's current name."""
        self._engine.aliases[_STORED_NAME] = self.name
        return self._engine

    @property
    def member(self) -> Member:
        """The parser."""
        return self._engine.embedded.members[_STORED_NAME]
