"""`ParserEngine`: `Words` in, `Parse` out. Components and commands all parse through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .combine.combiner import Combiner, build_tree_distribution
from .combine.labels import MIN_SCHEME_SAMPLE_WORDS, LabelMap, check_schemes, reconcile_labels
from .combine.methods import combine_by_switching, find_method
from .combine.tree_distribution import TreeDistribution
from .enhanced.graph import Conventions
from .errors import InputError
from .layers.embedding_table import filter_embedded_forms, get_known_keys
from .layers.features import unescape_words
from .layers.weights import build_container
from .parsers.encoder_model import EncoderModel
from .parsers.group import MemberGroup
from .parsers.member import GradientTrainable, Serializable, prefix_member_errors
from .parsers.shared import SharedEncoderGroup
from .rules.repair import repair_parse
from .rules.rule_set import RuleSet
from .segment.segmenter import Segmenter, SegmentFunction, segment_by_punctuation
from .storage.migrations import FORMAT_VERSION
from .tagging.columns import add_member_tags, apply_fixed_tags, merge_given_tags
from .transfer.translator import Translator
from .transfer.vocabulary import Vocabulary, get_lexicon_forms
from .trees.validity import are_trees
from .types import Column, Parse, Treebank, Words

# The stored names of the parts that are not members.
SEGMENTER, SHARED, PRETRAINED = "(segmenter)", "(shared)", "(pretrained)"


def _skip_translation(words: Words) -> Words:
    return words


def _reject_external_member(name: str, words: Words) -> Parse:
    raise InputError(f"The member {name!r} is not embedded, and the context cannot run it.")


class ParseContext(NamedTuple):
    """What an engine needs from its caller. The defaults suit an engine with no pipeline.

    Attributes:
        translate: Returns the words as the members should see them. It is idempotent.
        add_vectors: Returns the words with their `vectors`.
        run_external_member: Returns the parse of a member that is not embedded, given its name
            and the translated words.
        add_constraints: If set, returns the words with `fixed` and `fixed_upos`, given their
            unconstrained parse.
    """

    translate: Callable[[Words], Words] = _skip_translation
    add_vectors: Callable[[Words], Words] = _skip_translation
    run_external_member: Callable[[str, Words], Parse] = _reject_external_member
    add_constraints: Callable[[Words, Parse], Words] | None = None

    def without_translation(self) -> ParseContext:
        """Return the context for words that are in the members' language already."""
        return self._replace(translate=_skip_translation)


class Decoding(NamedTuple):
    """How the members' parses become one.

    Attributes:
        method: A registered combination method. With None, the engine has one member, whose parse
            is the result wherever it is a tree.
        nbest: The number of best trees to list for each sentence, or None.
        compute_confidence: Whether the result gets calibrated confidence.
    """

    method: str | None = None
    nbest: int | None = None
    compute_confidence: bool = True


class ParserEngine:
    """Runs members on words, and combines their parses into one tree per sentence.

    Args:
        embedded: The members that this engine runs itself.
        segmenter: The model for sentence boundaries and multiword tokens.
        member_names: All members in order, with those that the `ParseContext` runs. By default,
            the embedded ones.
        label_map: Renames the members' labels before they are compared.

    Attributes:
        model: All trainable layers as one Thinc model.
        aliases: The names under which members are reported, where those differ from their own.
        fitted_combiner: The weights and calibration from `fit_combiner`, or None.
        is_initialized: Whether the parts have been initialized or loaded.
        vocabulary: The treebank's words, if the members were trained for transfer.
        is_trained_on_translations: Whether the training sentences were translated.
        training_hashes: (sentence_count,) the sorted hashes of the training sentences.
        enhanced_conventions: How the treebank writes its enhanced graphs.
        rules: The UD rules that the treebank keeps, which `parse` enforces; or None.
    """

    def __init__(
        self,
        embedded: MemberGroup,
        segmenter: Segmenter | None = None,
        *,
        member_names: Sequence[str] | None = None,
        label_map: LabelMap | None = None,
    ) -> None:
        self.member_names = list(embedded.members if member_names is None else member_names)
        self.label_map = label_map
        self.aliases: dict[str, str] = {}
        self.fitted_combiner: Combiner | None = None
        self.is_initialized = False
        self.vocabulary: Vocabulary | None = None
        self.is_trained_on_translations = False
        self.training_hashes = np.zeros(0, np.uint32)
        self.enhanced_conventions = Conventions()
        self.rules: RuleSet | None = None
        self._are_schemes_verified = False
        self.set_parts(embedded, segmenter)

    def set_parts(self, embedded: MemberGroup, segmenter: Segmenter | None) -> None:
        """Replace the embedded members and the segmenter."""
        self.embedded, self.segmenter = embedded, segmenter
        self.model = build_container(
            "parsers", [part.model for part in self.trainable_parts.values()]
        )

    def get_parts(self, protocol: Any) -> dict[str, Any]:
        """Return the members, segmenter and encoders that implement `protocol`, by stored name."""
        embedded = self.embedded
        parts = {
            SEGMENTER: self.segmenter,
            SHARED: embedded.shared,
            PRETRAINED: embedded.pretrained,
        }
        return {
            k: part for k, part in (embedded.members | parts).items() if isinstance(part, protocol)
        }

    @property
    def trainable_parts(self) -> dict[str, GradientTrainable]:
        """The parts that train by gradient. A shared encoder and its members count as one."""
        parts, shared = self.get_parts(GradientTrainable), self.embedded.shared
        if shared is None:
            return parts
        return {
            SHARED: SharedEncoderGroup(shared),
            **{k: x for k, x in parts.items() if k not in shared.members},
        }

    def get_display_name(self, part_name: str) -> str:
        """Return the name that messages show for a member or another part."""
        if part_name in (SHARED, SEGMENTER, PRETRAINED):
            return "members" if part_name == SHARED else part_name.strip("()")
        return self.aliases.get(part_name, part_name)

    @property
    def known_tags(self) -> set[str]:
        """The UPOS tags that the embedded members predict."""
        models = self.get_parts(EncoderModel).values()
        return {tag for x in models for tag in x.morphology.pairs["upos"].values}

    @property
    def combiner(self) -> Combiner:
        """The fitted combiner, or else one in which the members have equal weights."""
        return self.fitted_combiner or Combiner.make_uniform(len(self.member_names))

    @property
    def segment(self) -> SegmentFunction:
        """The function that finds sentences and multiword tokens."""
        return self.segmenter.segment_tokens if self.segmenter else segment_by_punctuation

    def get_vocabulary(self, translator: Translator) -> Vocabulary:
        """Return the stored vocabulary, or else the words of `translator` that have embeddings."""
        if self.vocabulary or self.is_trained_on_translations:  # It must not differ from training.
            return self.vocabulary or Vocabulary()
        forms = filter_embedded_forms(self.model, get_lexicon_forms(translator))
        return self.add_contractions(Vocabulary.from_forms(forms))

    def add_contractions(self, vocabulary: Vocabulary) -> Vocabulary:
        """Return `vocabulary` with the segmenter's stemless multiword tokens."""
        rules = self.segmenter.rules.rules if self.segmenter else []
        return replace(
            vocabulary, contractions={x.prefix: x.before for x in rules[::-1] if not x.around}
        )

    def add_input_features(
        self, words: Words, context: ParseContext, *, is_training: bool = False
    ) -> Words:
        """Return `words` with the pretrained features and the vectors that the members read."""
        if self.embedded.pretrained:
            words = unescape_words(words, get_known_keys(self.model))
        words = self.embedded.add_pretrained_features(words, is_training=is_training)
        return context.add_vectors(words) if self.embedded.use_vectors else words

    def run_members(self, words: Words, context: ParseContext) -> dict[str, Parse]:
        """Return each member's parse by display name. The parses need not be trees.

        Args:
            words: The sentences. They may have been translated already.
            context: Supplies translations, vectors and external members.
        """
        words = context.translate(words)
        inputs = self.add_input_features(words, context)
        parses = self.embedded.run_members(inputs, self.get_display_name)
        return {
            self.aliases.get(name, name): parses.get(name)
            or context.run_external_member(name, words)
            for name in self.member_names
        }

    def normalize_labels(self, parses: Mapping[str, Parse], words: Words) -> list[Parse]:
        """Return the members' `parses` of `words` in one label set, or raise if schemes differ."""
        normalized = reconcile_labels(parses, self.label_map)
        if self.label_map is None and not self._are_schemes_verified:
            check_schemes(normalized, words.forms, "Give the ensemble_parser a label_map.")
            self._are_schemes_verified = len(words) >= MIN_SCHEME_SAMPLE_WORDS
        return list(normalized.values())

    def combine_parses(
        self, parses: Mapping[str, Parse], words: Words, decoding: Decoding
    ) -> Parse:
        """Return one tree for each sentence of `words`, from the members' `parses`."""
        if decoding.method is None:
            (parse,) = parses.values()
            if words.fixed is None and are_trees(parse.heads, words.starts).all():
                return parse
            return self.combiner.combine_parses(
                [parse], words, combine_by_switching, confidence=False
            )
        return self.combiner.combine_parses(
            self.normalize_labels(parses, words),
            words,
            find_method(decoding.method),
            confidence=decoding.compute_confidence,
            nbest=decoding.nbest,
        )

    def parse(
        self, words: Words, context: ParseContext, decoding: Decoding
    ) -> tuple[Parse, dict[str, Parse]]:
        """Translate, encode, tag, parse and combine.

        Args:
            words: The sentences, of any length.
            context: Supplies translations, vectors, external members and constraints.
            decoding: How to combine the members' parses.

        Returns:
            The trees, with the given tags and predicted ones where none are given; and each
            member's parse by display name.
        """
        words = apply_fixed_tags(words)
        translated = context.translate(words)
        member_parses = self.run_members(translated, context)
        if context.add_constraints is not None:
            unconstrained = self.combine_and_repair(member_parses, words, translated, decoding)
            words = apply_fixed_tags(context.add_constraints(words, unconstrained))
            models = self.get_parts(EncoderModel).values()
            if words.fixed_upos is not None or any(x.reads_constraints for x in models):
                constrained = replace(translated, fixed=words.fixed, fixed_upos=words.fixed_upos)
                translated = apply_fixed_tags(constrained)
                member_parses = self.run_members(translated, context)
        parse = self.combine_and_repair(member_parses, words, translated, decoding)
        forms = None if translated.originals is None else translated.forms
        tags = merge_given_tags(words, parse, translated)
        return replace(parse, tags=tags, translated=forms, tag_scorer=None), member_parses

    def combine_and_repair(
        self, parses: Mapping[str, Parse], words: Words, translated: Words, decoding: Decoding
    ) -> Parse:
        """Return the combination of `parses` with all the members' tags, repaired by `rules`."""
        parse = self.combine_parses(parses, words, decoding)
        parse = add_member_tags(parse, parses.values(), translated)
        if self.rules is None or self.label_map:  # Mapped labels are not the treebank's.
            return parse
        if self.embedded.use_tags and not parse.tags:
            parse = replace(parse, tags={"upos": translated.upos, "feats": translated.feats})
        elif not parse.tags:
            parse = replace(parse, tags={"upos": Column.make_absent(len(words))})
        normalized = self.normalize_labels(parses, words)
        return repair_parse(
            self.rules, parse, translated, normalized, self.combiner, decoding.nbest
        )

    def learn_rules(self, treebank: Treebank) -> None:
        """Set `rules` from the gold `treebank`, if the engine has neural members to train."""
        self.rules = RuleSet.learn(treebank) if self.get_parts(EncoderModel) else None

    def build_distribution(self, words: Words, context: ParseContext) -> TreeDistribution:
        """Return the distribution over all trees of `words` under the members' weighted scores."""
        parses = self.normalize_labels(self.run_members(words, context), words)
        return build_tree_distribution(parses, words, self.combiner.weights)

    def fit_combiner(self, dev: Treebank, context: ParseContext) -> None:
        """Fit the weights and the calibration to trees that the members did not train on."""
        parses = self.normalize_labels(self.run_members(dev.words, context), dev.words)
        self.fitted_combiner = Combiner.fit(parses, dev)

    def to_state(self) -> dict[str, Any]:
        """Return the parts' weights and the transfer metadata, as docs/storage.md describes."""
        part_states = {}
        for name, part in self.get_parts(Serializable).items():
            with prefix_member_errors(self.get_display_name(name)):
                part_states[name] = part.to_state()
        state = {"format": FORMAT_VERSION, "learned": part_states}
        state["rules"] = self.rules and self.rules.to_state()
        if self.vocabulary:
            state["vocabulary"] = self.vocabulary.to_state()
        return state | ({"translated": True} if self.is_trained_on_translations else {})

    def from_state(self, state: dict[str, Any]) -> None:
        """Load the result of `to_state`."""
        parts = self.get_parts(Serializable)
        if set(state["learned"]) != set(parts):
            raise InputError(
                f"The component was saved with {', '.join(state['learned']) or 'no members'}, "
                f"but its config has {', '.join(parts) or 'none'}."
            )
        for name, part in parts.items():
            part.from_state(state["learned"][name])
        has_vocabulary = "vocabulary" in state
        self.vocabulary = Vocabulary.from_state(state["vocabulary"]) if has_vocabulary else None
        self.is_trained_on_translations = "translated" in state
        self.rules = RuleSet(**state["rules"]) if state["rules"] else None
        self.is_initialized = True

    def to_fit_state(self) -> dict[str, Any]:
        """Return the combiner and the treebank's metadata, which only an ensemble stores."""
        combiner = self.fitted_combiner
        return {
            "combiner": combiner and combiner.to_state(),
            "seen": self.training_hashes,
            "enhanced": self.enhanced_conventions.to_state(),
        }

    def from_fit_state(self, state: dict[str, Any]) -> None:
        """Load the result of `to_fit_state`."""
        self.fitted_combiner = Combiner.from_state(state["combiner"]) if state["combiner"] else None
        self.training_hashes = state["seen"]
        self.enhanced_conventions = Conventions.from_state(state.get("enhanced", {}))
