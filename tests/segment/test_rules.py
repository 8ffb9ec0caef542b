import pytest

from spacy_ensemble.segment.contractions import expand_contractions
from spacy_ensemble.segment.rules import SplitRules

EXAMPLES = [
    *[("della", ["di", "la"]), ("Au", ["À", "le"]), ("zum", ["zu", "dem"])],
    *[("degli", ["di", "gli"])] * 5,
    *[
        ("darglielo", ["dar", "glie", "lo"]),
        ("farlo", ["far", "lo"]),
        ("porglielo", ["por", "glie", "lo"]),
    ],
    *[("walkitab", ["wa", "al", "kitab"]), ("walqalam", ["wa", "al", "qalam"])],
]
RULES = SplitRules.from_examples(EXAMPLES)


def list_splits(token):
    rule_ids = RULES.find_candidates([token])[0]
    return [RULES.rules[rule_id].apply(token) for rule_id in rule_ids if rule_id >= 0]


@pytest.mark.parametrize(("token", "words"), dict(EXAMPLES).items())
def test_first_candidate_reproduces_training_example(token, words):
    assert list_splits(token)[0] == tuple(words)


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("dirglielo", [("dir", "glie", "lo"), ("dirglie", "lo")]),
        ("Mangiarlo", [("Mangiar", "lo")]),
        ("DELLA", [("DI", "LA")]),
        ("walbayt", [("wa", "al", "bayt")]),
        ("dente", []),
        ("lo", []),
    ],
)
def test_rules_generalize_to_new_stems_and_preserve_case(token, expected):
    assert list_splits(token) == expected


def test_expand_contractions_ignores_case_and_indexes_by_word():
    contractions = {"im": ("in", "dem"), "zur": ("zu", "der")}
    words, replaced_tokens = expand_contractions(["Im", "Zug", "zur", "Stadt"], contractions)
    assert words == ["in", "dem", "Zug", "zu", "der", "Stadt"]
    assert replaced_tokens == {0: "im", 3: "zur"}
