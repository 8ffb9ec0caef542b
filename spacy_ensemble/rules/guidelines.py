"""What the UD guidelines forbid for each relation, and the bits that encode it.

The rules are those that UD's validator enforces at its levels 3 and 5.
"""

from collections.abc import Iterable

from ..relations import UNIVERSAL_RELATIONS, UNIVERSAL_TAGS, strip_subtype

RELATIONS = (*sorted(UNIVERSAL_RELATIONS), "outer")
"""`outer` stands for `nsubj:outer` and `csubj:outer`, which do not count as second subjects."""
PROPERTIES = (
    *UNIVERSAL_TAGS,  # The word's ExtPos if it has one, and else its UPOS.
    "nominal",
    "not_x",
    "negator",
    "possessive",
    "no_typo",
    "no_extpos",
    "feats",
    "lemma",
    "unlisted_auxiliary",
    "unlisted_copula",
)
SHAPES = "head_follows", "crossing", "gap", "nominal_head"
KINDS = {
    "word": PROPERTIES,
    "head": PROPERTIES,
    "children": RELATIONS,
    "siblings": RELATIONS,
    "arc": SHAPES,
}
"""The kinds of rule, each with the values that it can forbid. A value's index is its bit."""

_OTHER_CHILDREN = "goeswith fixed reparandum conj cc punct"
_ALLOWED_CHILDREN = {
    "case mark clf": f"advmod obl {_OTHER_CHILDREN}",
    "aux cop": _OTHER_CHILDREN,
    "det": f"det case advmod obl clf flat compound discourse parataxis {_OTHER_CHILDREN}",
    "cc": "goeswith fixed reparandum conj punct",
    "fixed": "goeswith reparandum conj punct",
    "goeswith": "",
    "punct": "punct",
}
_ALLOWED_TAGS = {
    "det": "DET PRON",
    "nummod": "NUM NOUN SYM",
    "advmod": "ADV ADJ CCONJ DET PART SYM",
    "expl": "PRON DET PART",
    "aux": "AUX",
    "cop": "AUX PRON DET SYM",
    "case": "ADP ADV CCONJ INTJ NOUN PART SCONJ SYM VERB X",
    "mark": "ADP ADV CCONJ PART SCONJ SYM VERB X",
    "cc": "ADP ADV CCONJ PART SCONJ SYM X",
    "punct": "PUNCT",
}
_OTHER_RULES = [
    (" ".join(set(RELATIONS) - {"punct", "root"}), "word", "PUNCT"),
    (" ".join(RELATIONS), "word", "unlisted_auxiliary"),
    ("cop", "word", "unlisted_copula"),
    ("fixed", "word", "PROPN"),
    ("fixed", "head", "PROPN no_extpos"),
    ("goeswith", "word", "not_x feats lemma"),
    ("goeswith", "head", "no_typo"),
    ("goeswith", "arc", "gap"),
    ("nsubj csubj", "siblings", "nsubj csubj"),
    ("obj", "siblings", "obj"),
    ("conj fixed flat goeswith appos", "arc", "head_follows"),
    ("punct", "arc", "crossing"),
    ("obl", "arc", "nominal_head"),
]


def list_guideline_rules() -> list[tuple[str, str, str]]:
    """Return every rule as a relation, a key of `KINDS`, and the value that is forbidden."""
    groups = list(_OTHER_RULES)
    for kind, values, table in (
        ("word", UNIVERSAL_TAGS, _ALLOWED_TAGS),
        ("children", RELATIONS, _ALLOWED_CHILDREN),
    ):
        groups += [(k, kind, " ".join(set(values) - set(x.split()))) for k, x in table.items()]
    return sorted(
        {
            (relation, kind, value)
            for relations, kind, values in groups
            for relation in relations.split()
            for value in values.split()
        }
    )


def get_relation(label: str) -> str:
    """Return the name under which `label` has its rules. It is in `RELATIONS` for a UD label."""
    return "outer" if label in ("nsubj:outer", "csubj:outer") else strip_subtype(label)


def encode_bits(names: Iterable[str], inventory: tuple[str, ...] = PROPERTIES) -> int:
    """Return the bit set of those `names` that are in `inventory`."""
    return sum(1 << inventory.index(name) for name in set(names) if name in inventory)
