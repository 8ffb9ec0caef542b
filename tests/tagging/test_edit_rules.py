"""An edit rule reproduces its lemma, generalizes, and applies only where it matches."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_ensemble.layers.features import encode_code_points
from spacy_ensemble.tagging.edit_rules import (
    KEEP_CASE,
    WILDCARD,
    EditRule,
    apply_edit,
    derive_edit,
    fold_case,
    hash_lemma,
)

SPELLINGS = st.text("abABİıßΣς{}+é가", min_size=1, max_size=8)


def compute_hashes(form, rule):
    hashes = np.empty((8, 2), np.int64)
    codes = encode_code_points([fold_case(form)])[0]
    return hashes[: hash_lemma(codes, np.uint64(5), *encode_code_points(rule), 0, hashes)].tolist()


@settings(max_examples=300)
@given(SPELLINGS, SPELLINGS)
def test_derived_edit_reproduces_the_lemma(form, lemma):
    rule, casing = derive_edit(form, lemma)
    assert apply_edit(form, rule, casing) == lemma
    assert compute_hashes(form, rule)[0][1] == len(lemma)


@settings(max_examples=500)
@given(*[st.text("ab+", min_size=1, max_size=6)] * 3)
def test_kernel_matches_and_hashes_like_strings(form, lemma, other_form):
    rule, _ = derive_edit(form, lemma)
    stem = ".+" if WILDCARD in rule.old_suffix else ".*"
    pattern = re.escape(rule.old_prefix) + stem + re.escape(rule.old_suffix).replace(WILDCARD, ".")
    result = re.fullmatch(pattern, other_form) and apply_edit(other_form, rule, KEEP_CASE)
    assert compute_hashes(other_form, rule) == (
        compute_hashes(result, EditRule()) if result else []
    )


@pytest.mark.parametrize(
    ("form", "lemma", "other_form", "expected"),
    [
        ("cities", "city", "Parties", "party"),
        ("gemacht", "machen", "gelernt", "lernen"),
        ("aufgemacht", "aufmachen", "aufgestellt", "aufstellen"),
        ("Bäume", "Baum", "Träume", "Traum"),
        ("google", "Google", "PARIS", "Paris"),
        ("McDonalds", "McDonald", "iPhones", "iPhone"),
        ("졸업했고", "졸업+하+았+고", "공부했다", "공부+하+았+다"),
    ],
)
def test_edit_generalizes(form, lemma, other_form, expected):
    rule, casing = derive_edit(form, lemma)
    assert compute_hashes(other_form, rule) and apply_edit(other_form, rule, casing) == expected


@pytest.mark.parametrize(
    ("form", "lemma"), [("a", ""), ("a", "_"), ("_", "_"), ("a\0", "a"), ("a" * 300, "b")]
)
def test_unusable_pairs_have_no_edit(form, lemma):
    assert derive_edit(form, lemma) is None
