"""The rules of the enhanced graph, and the conventions that are learned for them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.enhanced.conllu import learn_conventions
from spacy_ensemble.enhanced.graph import BasicSentence, Conventions, build_graph

from ..helpers import tree_strategy
from ..synthetic_treebank import parse_conll_text

REL = "PronType=Rel"


def get_new_arcs(sentence, conventions=Conventions()):  # noqa: B008
    """Return the arcs that are not basic. Words are written form/head/label[/feats[/lemma]]."""
    rows = [(word + "//").split("/")[:5] for word in sentence.split()]
    forms, heads, deps, feats, lemmas = zip(*rows, strict=True)
    graph = build_graph(BasicSentence(forms, lemmas, feats, [*map(int, heads)], deps), conventions)
    return {
        f"{forms[head - 1]} {label} {forms[index]}"
        for index, arcs in enumerate(graph)
        for head, label in arcs
        if (str(head), label) != (heads[index], deps[index])
    }


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("left/0/root Because/4/case of/2/fixed rain/1/obl", {"left obl:because_of rain"}),
        ("va/0/root ad/3/case//a Asti/1/obl", {"va obl:a Asti"}),
        ("met/0/root @/3/case noon/1/obl", set()),
        ("Ann/3/nmod:poss s/1/case car/0/root", set()),
        (
            "went/0/root to/3/case Rome/1/obl Pisa/3/conj or/6/cc Milan/3/conj",
            {f"went obl:to {x}" for x in ("Rome", "Pisa", "Milan")}
            | {"Rome conj:or Pisa", "Rome conj:or Milan"},
        ),
        ("Ann/2/nsubj ran/0/root was/4/aux:pass seen/2/conj", {"seen nsubj:pass Ann"}),
        (
            "Ann/2/nsubj tried/0/root starting/2/xcomp work/3/xcomp",
            {"starting nsubj:xsubj Ann", "work nsubj:xsubj Ann"},
        ),
        ("Ann/2/nsubj told/0/root Bo/2/iobj go/2/xcomp", {"go nsubj:xsubj Bo"}),
        (
            f"man/0/root who/3/nsubj/{REL} tried/1/acl:relcl going/3/xcomp left/3/conj",
            {"man ref who", "tried nsubj man", "going nsubj:xsubj man"}
            | {"left nsubj man", "man acl:relcl left"},
        ),
        (
            f"town/0/root in/3/case which/5/obl/{REL} I/5/nsubj live/1/acl:relcl",
            {"town ref which", "live obl:in town"},
        ),
        (
            f"man/0/root whose/3/nmod:poss/{REL} dog/4/nsubj ran/1/acl:relcl",
            {"man ref whose", "dog nmod:poss man"},
        ),
    ],
)
def test_default_rules(sentence, expected):
    assert get_new_arcs(sentence) == expected


def test_only_permitted_relations_are_written():
    conventions = Conventions(frozenset({"obl:v:loc", "obl:ins", "obl:from"}))
    sentence = (
        "x/0/root v/3/case a/1/obl/Case=Loc b/1/obl/Case=Ins from/7/case under/7/case c/1/obl"
    )
    assert get_new_arcs(f"{sentence} near/9/case d/1/obl", conventions) == {
        *("x obl:v:loc a", "x obl:ins b", "x obl:from c")
    }
    assert get_new_arcs("I/2/nsubj try/0/root go/2/xcomp", conventions) == {"go nsubj I"}


def make_treebank(*sentences):
    """Return `sentences`, whose words are written form/head/label/DEPS."""
    rows = (
        "".join(
            "{}\t{}\t_\t_\t_\t_\t{}\t{}\t{}\t_\n".format(number, *word.split("/"))
            for number, word in enumerate(sentence.split(), 1)
        )
        for sentence in sentences
    )
    return parse_conll_text("\n".join(rows))


def test_conventions_are_learned_from_deps():
    conventions = learn_conventions(
        make_treebank(
            "man/0/root/0:root|3:nsubj Who/3/nsubj/1:ref ran/1/acl:relcl/1:acl:relcl",
            "man/0/root/0:root|3:obj I/3/nsubj/3:nsubj saw/1/acl:relcl/1:acl:relcl",
        )
    )
    assert Conventions.from_state(conventions.to_state()) == conventions
    relative = "cat/0/root who/3/nsubj sat/1/acl:relcl"
    assert get_new_arcs(relative, conventions) == {"cat ref who", "sat nsubj cat"}
    reduced = "cat/0/root we/3/nsubj fed/1/acl:relcl"
    assert get_new_arcs(reduced, conventions) == {"fed obj cat"}
    assert not get_new_arcs(relative) and not get_new_arcs(reduced)


def test_empty_or_copied_deps_have_no_conventions():
    assert learn_conventions(make_treebank("Go/0/root/_", "Go/0/root/0:root")) is None


@given(tree_strategy(), st.data())
def test_every_word_is_reachable_and_no_word_heads_itself(heads, data):
    def draw_column(values):
        return [data.draw(st.sampled_from(values.split())) for _ in heads]

    labels = draw_column("conj nsubj obj obl xcomp acl:relcl acl:relcl cc case")
    deps = [label if head else "root" for head, label in zip(heads, labels, strict=True)]
    forms = ["in"] * len(heads)
    sentence = BasicSentence(forms, forms, draw_column(f"_ {REL}"), list(heads), deps)
    graph = build_graph(sentence, Conventions(fills_gaps=True))
    arcs = {(head, word) for word, pairs in enumerate(graph, 1) for head, _ in pairs}
    reached = {0}
    for _ in heads:
        reached |= {word for head, word in arcs if head in reached}
    assert len(reached) == len(heads) + 1 and all(head != word for head, word in arcs)
