"""Label normalization and the detection of incompatible label schemes."""

import pytest

from spacy_ensemble.combine.labels import check_schemes, reconcile_labels
from spacy_ensemble.errors import InputError
from spacy_ensemble.types import Column

from ..helpers import make_parse
from .test_methods import METHODS, combine_sentence


def make_member_parses(*labels, repeat=1):
    heads = list(range(len(labels[0].split())))
    return {
        f"m{i}": make_parse(heads * repeat, member_labels.split() * repeat)
        for i, member_labels in enumerate(labels)
    }


def test_reconcile_labels_unifies_case_and_root_label():
    parses = reconcile_labels(
        make_member_parses("ROOT NSUBJ Obj", "root nsubj obj", "null nsubj OBJ")
    )
    assert {tuple(parse.deps.strings()) for parse in parses.values()} == {("root", "nsubj", "obj")}


@pytest.mark.parametrize("method", METHODS)
def test_subtype_does_not_split_vote(method):
    parses = make_member_parses("root obl", "root nmod:poss", "root nmod")
    assert combine_sentence(method, list(parses.values())).deps.strings() == ["root", "nmod:poss"]


def test_label_map_applies_to_all_members_or_to_one():
    parses = reconcile_labels(
        make_member_parses("root dobj:x a", "root DOBJ a"), {"dobj": "obj", "m1": {"a": "b"}}
    )
    assert [x.deps.strings() for x in parses.values()] == [
        ["root", "obj", "a"],
        ["root", "obj", "b"],
    ]


def run_scheme_check(parses):
    check_schemes(parses, Column.of(map(str, range(len(parses["m0"].heads)))), "Map them.")


def test_check_schemes_rejects_different_schemes_with_examples():
    with pytest.raises(InputError, match=r"m0 and m1 .*SBJ against sb \('1'\).*Map them"):
        run_scheme_check(make_member_parses("root SBJ OBJ", "root sb oa", repeat=30))
    with pytest.raises(InputError, match="dobj against obj"):
        run_scheme_check(make_member_parses("root nsubj obj", "root nsubj dobj"))


@pytest.mark.parametrize(
    ("accepted", "accepted_repeat", "rejected", "rejected_repeat"),
    [
        (("root nsubj obl", "root iobj nmod"), 1, ("root nsubj obl", "root iobj pobj"), 1),
        (("root nsubj det", "root dobj det"), 1, ("root obj det", "root dobj det"), 1),
        (("root obj orphan", "root obj obj"), 30, ("root obj orphan", "root obj list"), 30),
        (("root obj orphan", "root obj list"), 14, ("root obj orphan", "root obj list"), 15),
    ],
)
def test_check_schemes_separates_disagreement_from_scheme_conflict(
    accepted, accepted_repeat, rejected, rejected_repeat
):
    run_scheme_check(make_member_parses(*accepted, repeat=accepted_repeat))
    with pytest.raises(InputError, match="use different label schemes"):
        run_scheme_check(make_member_parses(*rejected, repeat=rejected_repeat))
