"""Model P5 and its word attributes for Chinese, in traditional or simplified characters."""

import numpy as np

from ...types import Bools, Column, Words
from .attributes import find_next_rows, find_next_values, is_in, mask_column
from .functions import Function, attributes, models

_FINAL_PARTICLES = set("了的嗎吗呢吧啊呀啦嘛麼么哦喔矣也") | {"而已", "罷了", "罢了"}
_CLASSIFIER_TAGS = {"NNB", "M", "Nf", "q"}  # In UD, and the Penn, Sinica and Peking treebanks.
_COVERBS = {"把": "ba", "將": "ba", "将": "ba", "被": "bei", "遭": "bei"}


def is_de(words: Words) -> Bools:
    """Return (word_count,) whether each word is the particle 的 or 之."""
    return is_in(words.forms, {"的", "之"}) & ~words.upos.match_value("PRON")


@attributes.register("zh_particle")
def extract_particle(words: Words) -> Column:
    """Return the form of each particle at the end of a sentence or a clause."""
    next_punct_rows = find_next_rows(words, words.upos.match_value("PUNCT"))
    is_clause_final = next_punct_rows == np.arange(len(words)) + 1
    return mask_column(words.forms, is_clause_final & is_in(words.forms, _FINAL_PARTICLES))


@attributes.register("zh_classifier")
def extract_classifier(words: Words) -> Column:
    """Return the form of each classifier: by XPOS, or a one-character noun after NUM or DET."""
    follows_quantifier = np.roll(is_in(words.upos, {"NUM", "DET"}), 1) & (words.positions > 1)
    is_short = words.forms.map(lambda form: str(len(form))).match_value("1")
    is_untagged_classifier = follows_quantifier & is_short & words.upos.match_value("NOUN")
    return mask_column(words.forms, is_in(words.xpos, _CLASSIFIER_TAGS) | is_untagged_classifier)


@attributes.register("zh_de")
def extract_de(words: Words) -> Column:
    """Return the form of each particle 的 or 之."""
    return mask_column(words.forms, is_de(words))


@attributes.register("zh_ahead")
def extract_next_marker(words: Words) -> Column:
    """Return which comes first after each word: `de` (for 的), `VERB` or `PUNCT`."""
    markers = Column(["de"], np.zeros(len(words), np.int64)).where(is_de(words), words.upos)
    return find_next_values(words, markers, is_in(markers, {"de", "VERB", "PUNCT"}))


@attributes.register("zh_de_ahead")
def extract_next_de(words: Words) -> Column:
    """Return the 的 that follows each word before the next punctuation mark."""
    is_boundary = is_de(words) | words.upos.match_value("PUNCT")
    return find_next_values(words, extract_de(words), is_boundary)


@attributes.register("zh_coverb")
def extract_coverb(words: Words) -> Column:
    """Return `ba` or `bei` for each such coverb. As an adverb, 將 marks the future instead."""
    coverbs = words.forms.map(lambda form: _COVERBS.get(form, ""))
    return mask_column(coverbs, ~is_in(words.upos, {"ADV", "NOUN", "PROPN"}))


@attributes.register("zh_after_coverb")
def extract_preceding_coverb(words: Words) -> Column:
    """Return `ba` or `bei` for the words after that coverb, up to the next verb."""
    coverbs = extract_coverb(words)
    is_boundary = ~coverbs.match_value("") | is_in(words.upos, {"VERB", "PUNCT"})
    last_boundary = np.maximum.accumulate(np.where(is_boundary, np.arange(len(words)), -1))
    previous_boundary = np.concatenate([[-1], last_boundary[:-1]])
    return mask_column(coverbs.take(previous_boundary), previous_boundary >= words.sentence_offsets)


@models.register("P5.zh.particles")
def build_particle_model() -> list[Function]:
    """Return the functions for the head of a sentence-final particle."""
    outcome = "label head.upos between.verb"
    return [Function("arc", outcome, "dep.tag, dep.form, dep-1.upos", when="dep.zh_particle")]


@models.register("P5.zh.classifiers")
def build_classifier_model() -> list[Function]:
    """Return the functions for the noun that a classifier counts."""
    when = "dep.zh_classifier"
    return [
        Function("arc", "label head.tag distance", "dep.form, dep+1.upos, dep.zh_ahead", when),
        Function("arc", "head.suffix", "head.upos, dep.form", when),
    ]


@models.register("P5.zh.de")
def build_de_phrase_model() -> list[Function]:
    """Return the functions for the extent of a 的 phrase, its head, and the words before it."""
    return [
        Function(
            "arc", "label head.upos between.verb", "dep-1.upos, dep-1.tag, dep-2.upos", "dep.zh_de"
        ),
        Function(
            "arc", "between.zh_de", "side label, dep.upos head.upos, dep.right.zh_de dep.zh_ahead"
        ),
        Function(
            "arc",
            "dep.zh_ahead dep.zh_de_ahead",
            "dep.upos, side label, head.upos, dep.right.zh_de",
        ),
        Function(
            "move",
            "move",
            "s0.upos b0.upos s0.label, b0.zh_ahead b0.zh_de_ahead, s0.tag b0.tag, "
            "s0.right.zh_de, b0+1.upos",
        ),
    ]


@models.register("P5.zh.ba_bei")
def build_ba_bei_model() -> list[Function]:
    """Return the functions for 把 and 被, which attach to the next verb and change its frame."""
    return [
        Function("arc", "label head.upos between.verb", "dep.zh_coverb, dep.tag", "dep.zh_coverb"),
        Function("arc stop", "label", "side head.upos previous, head.zh_after_coverb, frame"),
    ]
