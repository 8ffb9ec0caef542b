import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.enhanced.triples import extract_triples


def format_triples(sentence, **options):
    """Return the triples of `sentence`, whose words are written form/head/label, as strings."""
    forms, heads, deps = zip(*(word.split("/") for word in sentence.split()), strict=True)
    triples = extract_triples(forms, list(map(int, heads)), deps, **options)
    return {f"{forms[head - 1]} {relation} {forms[word - 1]}" for head, relation, word in triples}


@pytest.mark.parametrize(
    ("sentence", "relation"),
    [
        ("Ann/2/nsubj went/0/root to/4/case Rome/2/obl and/6/cc Milan/4/conj ./2/punct", "obl"),
        ("Ann/2/nsubj went/0/root to/2/prep Rome/3/pobj and/4/cc Milan/4/conj ./2/punct", "prep"),
        (
            "Ann/2/nsubj went/0/ROOT to/2/adpmod Rome/3/adpobj and/3/cc to/3/conj Milan/6/adpobj",
            "adpmod",
        ),
    ],
)
def test_prepositions_and_conjunctions_collapse_in_each_scheme(sentence, relation):
    expected = {f"went {relation}:to Rome", f"went {relation}:to Milan", "Rome conj:and Milan"}
    assert format_triples(sentence) == {"went nsubj Ann", *expected}


def test_subject_and_following_object_propagate_to_conjoined_verbs():
    sentence = "Ann/2/nsubj buys/0/root ,/4/punct mends/2/conj or/6/cc sells/2/conj cars/2/obj"
    propagated = {
        f"{verb} {x}" for verb in ("buys", "mends", "sells") for x in ("nsubj Ann", "obj cars")
    }
    assert format_triples(sentence) == propagated | {"buys conj:or mends", "buys conj:or sells"}


def test_local_dependents_and_markers_block_propagation():
    sentence = "I/2/nsubj read/0/root it/2/obj and/6/cc you/6/nsubj slept/2/conj"
    assert format_triples(sentence) == {
        "read nsubj I",
        "read obj it",
        "slept nsubj you",
        "read conj:and slept",
    }
    sentence = "left/0/root Because/4/case of/2/fixed rain/1/obl or/7/cc for/7/case fun/4/conj"
    assert format_triples(sentence, relations={"obl"}) == {
        "left obl:because_of rain",
        "left obl:for fun",
    }


@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.sampled_from(["conj", "nsubj", "prep", "pobj", "cc"])),
        min_size=6,
        max_size=6,
    )
)
def test_triple_indices_are_in_range_for_arbitrary_heads(arcs):
    heads, deps = zip(*arcs, strict=True)
    assert all(
        1 <= head <= 6 and 1 <= word <= 6
        for head, _, word in extract_triples("abcdef", heads, deps)
    )


def test_triples_extension_is_set_only_on_sentence_spans(nlp):
    doc = nlp.make_doc("Anna vede il gatto al Colosseo.")
    doc[5]._.fixed_head, doc[5]._.fixed_dep = doc[1], "obl"
    (sentence,) = nlp(doc).sents
    expected = [("vede", "nsubj", "Anna"), ("vede", "obj", "gatto"), ("vede", "obl:a", "Colosseo")]
    assert sentence._.triples == expected and sentence._.triples[2][2].id == 7
    assert sentence[1:]._.triples is None
