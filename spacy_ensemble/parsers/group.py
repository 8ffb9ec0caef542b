"""The members that run inside one engine, with the encoders that they share."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from thinc.api import Model

from ..errors import InputError
from ..layers.base_encoder import Encoder
from ..pretrained.encoder import Transformer
from ..tagging.pooling import pool_tags
from ..tagging.taggers import disable_lexical_tagger
from ..types import Parse, Words
from .encoder_model import EncoderModel
from .member import (
    BatchSizeMember,
    LabelledMember,
    Member,
    TagReader,
    prefix_member_errors,
    run_member,
)
from .neural import NeuralParser
from .shared import SharedEncoder


class MemberGroup:
    """Embedded members, their shared encoder and their pretrained encoder.

    Args:
        members: The members by name.
        shared_encoder: The encoder below those members that have an `UpperEncoder`.
        pretrained: The encoder whose output the members with `use_pretrained` read.

    Attributes:
        use_tags: Whether any member reads the input's tags.
        use_vectors: Whether any member reads word vectors.
        use_pretrained: Whether any member reads the output of `pretrained`.
        augments_word_order: Whether any member trains on reordered sentences, for transfer.
        min_batch_words: The batch size in words that the members request, or 0.
    """

    def __init__(
        self,
        members: Mapping[str, Member],
        shared_encoder: Model | None = None,
        pretrained: Transformer | None = None,
    ) -> None:
        self.members, self.pretrained = dict(members), pretrained
        upper = {k: x for k, x in members.items() if isinstance(x, NeuralParser) and x.is_upper}
        if upper and not (isinstance(shared_encoder, Encoder) and shared_encoder.embedding):
            raise InputError(
                "A member has an UpperEncoder, which needs an ensemble_parser whose `shared` is "
                "an Encoder."
            )
        self.shared = SharedEncoder(shared_encoder, upper) if upper and shared_encoder else None

        parts: list[object] = [self.shared, *members.values()]
        encoders = [part for part in parts if isinstance(part, EncoderModel)]
        for encoder in [x for x in encoders if not x.is_upper][1:]:
            disable_lexical_tagger(encoder.model.taggers)  # One member's lemmas serve for all.
        taggers = [x for x in encoders if x is not self.shared and not (x.is_upper or x.use_tags)]
        for encoder in taggers:
            encoder.has_pooled_tags = len(taggers) > 1
        self.use_tags = any(part.use_tags for part in parts if isinstance(part, TagReader))
        self.use_vectors = any(encoder.use_vectors for encoder in encoders)
        self.use_pretrained = any(encoder.use_pretrained for encoder in encoders)
        self.augments_word_order = any(encoder.reorder_probability for encoder in encoders)
        batch_sizes = [part.batch_words for part in parts if isinstance(part, BatchSizeMember)]
        self.min_batch_words = max(batch_sizes, default=0)

    @property
    def label_lists(self) -> list[list[str]]:
        """The labels of each member that lists them. Each list starts with the root's label."""
        return [list(x.labels) for x in self.members.values() if isinstance(x, LabelledMember)]

    def add_pretrained_features(self, words: Words, *, is_training: bool = False) -> Words:
        """Return `words` with the pretrained encoder's output, if a member reads it.

        Args:
            words: The sentences to encode.
            is_training: Whether to cache the output, as the sentences recur in every epoch.
        """
        if self.pretrained is None or not self.use_pretrained:
            return words
        encode = self.pretrained.encode_cached if is_training else self.pretrained.encode_words
        return replace(words, context=encode(words))

    def run_members(self, words: Words, get_display_name: Callable[[str], str]) -> dict[str, Parse]:
        """Return each member's parse by name. The parses need not be trees.

        Args:
            words: Sentences of any length, with all the features that the members read.
            get_display_name: Maps a member's name to the name that error messages show.
        """
        parses = {}
        if self.shared:
            with prefix_member_errors(get_display_name(next(iter(self.shared.members)))):
                parses = self.shared.parse_all(words)
        for name, member in self.members.items():
            if name not in parses:
                with prefix_member_errors(get_display_name(name)):
                    parses[name] = run_member(member, words)
        pooled = {name: x for name, x in parses.items() if x.tag_scorer and not x.tags}
        return parses | pool_tags(pooled, words) if pooled else parses
