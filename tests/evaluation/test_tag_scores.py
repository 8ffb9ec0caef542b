"""Tag columns and DEPS get the official scores, unless they are copied or empty."""

import json
import random
from dataclasses import replace

import pytest

from spacy_ensemble.evaluation.scores import AttachmentScorer
from spacy_ensemble.types import Column

from ..helpers import make_parse
from ..synthetic_treebank import format_conllu


def write_tagged_file(path, tags, *, is_split=False):
    root_tag, object_tag = tags.split()
    root = f"1 a _ {root_tag} _ _ 0 root"
    if is_split:
        path.write_text(format_conllu(root) + format_conllu(f"1 b _ {object_tag} _ _ 0 root"))
    else:
        path.write_text(format_conllu(root, f"2 b _ {object_tag} _ _ 1 obj"))
    return path


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize(
    ("gold_tags", "system_tags", "expected"),
    [
        ("VERB NOUN", "VERB NOUN", None),
        ("VERB NOUN", "_ _", None),
        ("_ _", "VERB NOUN", None),
        ("_ _", "_ _", None),
        ("VERB NOUN", "VERB ADJ", 50),
    ],
)
def test_evaluate_scores_only_predicted_tags(
    run_cli, tmp_path, gold_tags, system_tags, expected, is_split
):
    gold = write_tagged_file(tmp_path / "gold.conllu", gold_tags)
    system = write_tagged_file(tmp_path / "system.conllu", system_tags, is_split=is_split)
    status, output, messages = run_cli("evaluate", gold, system, "--json")
    assert status == 0, messages
    assert json.loads(output)["systems"][str(system)]["upos"] == expected
    assert ("--retag" in messages) == (expected is None)


def test_table_and_page_omit_copied_tags(run_cli, tmp_path):
    gold, page = write_tagged_file(tmp_path / "gold.conllu", "VERB NOUN"), tmp_path / "page.html"
    status, output, messages = run_cli("evaluate", gold, gold, "--html", page)
    assert status == 0, messages
    _, header, row, *_ = output.splitlines()
    cells = dict(zip(header.split(), row.split(), strict=False))
    assert (cells["CLAS"], cells["UPOS"]) == ("100.00", "-")
    assert ">-</td>" in page.read_text("utf-8")


def test_dev_scores_omit_copied_tags():
    gold = replace(make_parse([0, 1]), tags={"upos": Column.of(["VERB", "NOUN"])})
    assert "upos" not in AttachmentScorer().add_batch(gold, gold).compute_scores()
    predicted = replace(gold, tags={"upos": Column.of(["VERB", "ADJ"])})
    scorer = AttachmentScorer().add_batch(gold, gold).add_batch(gold, predicted)
    assert scorer.compute_scores()["upos"] == 0.75


def write_random_file(path, seed, sentence_lengths):
    """Write chains of words with random values in every other column that is scored."""
    rng = random.Random(seed)
    feats = ["_", "Case=Nom", "Case=Nom|Typo=Yes", "Number=Sing|Case=Nom", "Case=Nom|Number=Sing"]
    graphs = ["_", "0:root", "1:obj", "1:obl:in", "1:obl:in|2:obj", "1.1:obj|2:obj"]
    choices = ["w"], "ab_", ["NOUN", "VERB"], "NV_", feats
    with path.open("w") as file:
        for length in sentence_lengths:
            for i in range(length):
                cells = [i + 1, *map(rng.choice, choices), i, "dep", rng.choice(graphs), "_"]
                print(*cells, sep="\t", file=file)
            print(file=file)
    return path


@pytest.mark.parametrize("system_lengths", [[5] * 20, [4] * 25], ids=["same", "other sentences"])
def test_every_column_has_the_official_score(run_cli, tmp_path, system_lengths):
    udeval = pytest.importorskip("udtools.udeval")
    gold = write_random_file(tmp_path / "gold.conllu", 0, [5] * 20)
    system = write_random_file(tmp_path / "system.conllu", 1, system_lengths)
    official = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, system)))
    scores = json.loads(run_cli("evaluate", gold, system, "--json")[1])["systems"][str(system)]
    header = run_cli("evaluate", gold, system)[1].splitlines()[0].split()
    for name in "UPOS", "XPOS", "UFeats", "Lemmas", "ELAS":
        assert scores[name.lower()] == pytest.approx(100 * official[name].f1, abs=0.005)
        assert name in header


def test_copied_columns_are_left_out_of_the_table(run_cli, tmp_path):
    gold = write_random_file(tmp_path / "gold.conllu", 0, [5] * 20)
    scores = json.loads(run_cli("evaluate", gold, gold, "--json")[1])["systems"][str(gold)]
    assert [scores[name] for name in ("xpos", "ufeats", "lemmas", "elas")] == [None] * 4
    assert "Lemmas" not in run_cli("evaluate", gold, gold)[1]
