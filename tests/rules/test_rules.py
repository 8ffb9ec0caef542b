"""The rule check against UD's validator, the learning of rules, and the repair's invariants."""

import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import srsly
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.combine.combiner import Combiner
from spacy_ensemble.formats.arrays import read_gold, read_words
from spacy_ensemble.relations import UNIVERSAL_RELATIONS, UNIVERSAL_TAGS
from spacy_ensemble.rules.guidelines import list_guideline_rules
from spacy_ensemble.rules.kernels import count_violations
from spacy_ensemble.rules.repair import repair_parse
from spacy_ensemble.rules.rule_set import RuleSet
from spacy_ensemble.types import ABSENT, Column, Options, Parse, Treebank

from ..helpers import is_tree, make_parse, make_words, tree_strategy
from ..synthetic_treebank import format_conllu, parse_conll_text

# The validator only warns about a missing ExtPos.
RULES = RuleSet(rule for rule in list_guideline_rules() if rule[2] != "no_extpos")
LABELS = [*sorted(UNIVERSAL_RELATIONS - {"root"}), "nsubj:outer", "nsubj:pass"]
TYPICAL_TAGS = {"punct": "PUNCT", "aux": "AUX", "cop": "AUX", "det": "DET", "goeswith": "X"}
FEATS = ["_"] * 4 + ["Polarity=Neg", "Poss=Yes", "Typo=Yes", "ExtPos=ADV"]


def read_treebank(text):
    sentences = parse_conll_text(text)
    return Treebank(read_words(sentences), read_gold(sentences))


def count_sentence_violations(rules, words, parse, tags):
    violations, _ = count_violations(rules.encode_trees(words, parse, tags))
    return np.add.reduceat(violations, words.starts[:-1])


def generate_random_sentence(rng, number):
    """Return a sentence with few distinct labels, so that rules about two arcs apply often."""
    order = rng.sample(range(1, (length := rng.randint(2, 6)) + 1), length)
    heads = {word: rng.choice(order[:i] or [0]) for i, word in enumerate(order)}
    labels, rows = ["dep", "punct", rng.choice(["obl", "nsubj", "obj"]), *rng.sample(LABELS, 2)], []
    for word in range(1, length + 1):
        label = rng.choice(labels) if heads[word] else "root"
        upos = TYPICAL_TAGS.get(label, "NOUN") if rng.random() < 0.8 else rng.choice(UNIVERSAL_TAGS)
        rows.append(f"{word} w _ {upos} _ {rng.choice(FEATS)} {heads[word]} {label}")
    return f"# sent_id = {number}\n# text = {' '.join('w' * length)}\n" + format_conllu(*rows)


def test_check_flags_the_sentences_that_udvalidate_rejects(tmp_path):
    rng = random.Random(0)
    text = "".join(generate_random_sentence(rng, number) for number in range(1500))
    (tmp_path / "random.conllu").write_text(text)
    validator = Path(sys.executable).parent / "udvalidate"
    command = [validator, "--lang", "ud", "--level", "3", "--max-err", "0", "random.conllu"]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    errors = re.findall(r"Sent (\d+).*\[L3 (?!WARNING)", process.stdout + process.stderr)
    words, gold = read_treebank(text)
    flagged = np.flatnonzero(count_sentence_violations(RULES, words, gold, words.tags))
    assert 300 < len(flagged) < 1300
    assert flagged.tolist() == sorted(set(map(int, errors)))


def test_only_rules_that_the_treebank_keeps_are_learned():
    sentence = format_conllu(
        "1 she she PRON _ _ 3 nsubj",
        "2 has have VERB _ _ 3 aux",
        "3 given give VERB _ _ 0 root",
        "4 him he PRON _ _ 3 obj",
        "5 tea tea NOUN _ _ 3 obj",
        "6 . . PUNCT _ _ 3 P",
    )
    rules = RuleSet.learn(read_treebank(sentence)).rules
    assert {("nsubj", "siblings", "nsubj"), ("aux", "word", "NOUN")} <= set(rules)
    assert not {("obj", "siblings", "obj"), ("aux", "word", "VERB")} & set(rules)
    assert {relation for relation, _, _ in rules} == {"nsubj", "aux", "root", "obj"}


@pytest.mark.parametrize("copy_count, expected", [(1, []), (2, ["be"])])
def test_lemma_lists_are_learned_only_if_closed(copy_count, expected):
    sentence = format_conllu("1 is be AUX _ _ 2 cop", "2 red red ADJ _ _ 0 root")
    state = RuleSet.learn(read_treebank(sentence * copy_count)).to_state()
    rules = RuleSet(**srsly.msgpack_loads(srsly.msgpack_dumps(state)))
    assert rules.auxiliaries == rules.copulas == expected


def repair_member_parse(member, words, nbest=None, rules=RULES):
    combiner = Combiner.make_uniform(1)
    parse = combiner.combine_parses([member], words, nbest=nbest)
    return repair_parse(rules, parse, words, [member], combiner, nbest)


@pytest.mark.parametrize(
    "ambiguous_word, expected", [(0, ["obl", "nsubj", "root"]), (1, ["nsubj", "obl", "root"])]
)
def test_less_probable_subject_is_relabeled(ambiguous_word, expected):
    probabilities = np.array([[0.99, 0.01], [0.99, 0.01], [1, 0]], np.float32)
    probabilities[ambiguous_word] = 0.6, 0.4
    member = Parse(
        np.array([3, 3, 0]),
        Column(["root", "nsubj", "obl"], np.array([1, 1, 0])),
        dep_options=Options(np.array([[1, 2], [1, 2], [0, 0]]), probabilities),
        tags={"upos": Column.of(["NOUN", "NOUN", "VERB"])},
    )
    parse = repair_member_parse(member, make_words(3))
    assert parse.deps.strings() == expected
    assert parse.calibrated.dep[ambiguous_word] < 0.5 < parse.calibrated.dep[1 - ambiguous_word]


def test_misspelled_auxiliary_gets_a_listed_lemma():
    tags = {"upos": Column.of(["AUX", "VERB"]), "lemmas": Column.of(["wuold", "go"])}
    member = replace(make_parse([2, 0], ["aux", "root"]), tags=tags)
    rules = RuleSet(list_guideline_rules(), ["be", "would"], ["be"])
    parse = repair_member_parse(member, make_words(2), rules=rules)
    assert parse.tags["lemmas"].strings() == ["would", "go"]
    assert parse.deps.strings() == ["aux", "root"]


def make_random_member_parse(heads, seed):
    rng = random.Random(seed)
    deps = [rng.choice(LABELS + ["punct"] * 8) if head else "root" for head in heads]
    upos = Column.of(TYPICAL_TAGS.get(dep, rng.choice(["NOUN", "VERB"])) for dep in deps)
    return replace(make_parse(heads, deps), tags={"upos": upos})


@given(tree_strategy(), st.integers(0, 1000))
def test_repair_gives_a_valid_tree_that_is_first_of_the_n_best(heads, seed):
    words = make_words(len(heads))
    parse = repair_member_parse(make_random_member_parse(heads, seed), words, nbest=4)
    assert is_tree(parse.heads.tolist())
    assert count_sentence_violations(RULES, words, parse, parse.tags) == [0]
    probabilities, change_lists = zip(*parse.nbest[0], strict=True)
    assert change_lists[0] == [] and len(set(map(tuple, change_lists))) == len(change_lists)
    assert len(change_lists) == 4 or len(heads) < 3
    assert list(probabilities) == sorted(probabilities, reverse=True)
    assert sum(probabilities) < 1 + 1e-6
    for changes in change_lists:
        changed_heads = dict(enumerate(parse.heads.tolist())) | {x[0]: x[1] for x in changes}
        assert is_tree(list(changed_heads.values()))


@given(tree_strategy(), st.integers(0, 1000))
def test_repair_keeps_fixed_arcs(heads, seed):
    member = make_random_member_parse(heads, seed)
    has_head, has_label = np.random.default_rng(seed).random((2, len(heads))) < 0.6
    deps = member.deps.where(has_label, Column.of([ABSENT] * len(heads)))
    words = replace(make_words(len(heads)), fixed=Parse(np.where(has_head, heads, -1), deps))
    parse = repair_member_parse(member, words)
    assert (parse.heads == heads)[has_head].all()
    assert parse.deps.match_column(member.deps)[has_label].all()


@given(st.lists(tree_strategy(), min_size=2, max_size=4))
def test_repair_is_independent_of_the_batch(trees):
    members = [make_random_member_parse(heads, seed) for seed, heads in enumerate(trees)]
    batch = repair_member_parse(Parse.from_parts(members), make_words(*map(len, trees)))
    separate = Parse.from_parts([repair_member_parse(x, make_words(len(x.heads))) for x in members])
    assert batch.heads.tolist() == separate.heads.tolist()
    assert batch.deps.strings() == separate.deps.strings()
    assert batch.calibrated.dep.tolist() == separate.calibrated.dep.tolist()
