"""A fixed label must be one that the members or Universal Dependencies have."""

import pytest

from spacy_ensemble.errors import InputError


def parse_with_label(nlp, label):
    doc = nlp.make_doc("Anna vede il gatto.")
    doc[0]._.fixed_dep = label
    return nlp(doc)


@pytest.mark.parametrize("label", ["nsbj", "NSUBJ", "nsubj ", "nsubj:", "nsbj:x"])
def test_unknown_label_is_refused_with_the_nearest_one(nlp, label):
    with pytest.raises(InputError, match=f"'Anna'.*{label!r}.*nearest known label is 'nsubj'"):
        parse_with_label(nlp, label)


@pytest.mark.parametrize("label", ["nsubj", "nsubj:new", "reparandum", "clf:new"])
def test_universal_relation_or_new_subtype_is_accepted(nlp, label):
    assert parse_with_label(nlp, label)[0].dep_ == label
