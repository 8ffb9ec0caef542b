"""Without `--model`, `parse` rejects input that is clearly not English."""

import json
import subprocess
import sys

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_ensemble.batch.language import is_foreign

from ..commands import run_failing_command
from ..synthetic_treebank import format_conllu

ITALIAN = (
    "Ieri sera sono andato al mercato con mia sorella, ma non abbiamo trovato niente di buono. "
    "Per questo siamo tornati a casa e abbiamo preparato una cena con quello che era nel frigo. "
    "Dopo la cena lei ha letto un libro, mentre io ho scritto una lettera alla nostra amica.\n"
)
ENGLISH = "The committee said that it would publish the report when the inquiry was over.\n" * 5


@pytest.mark.parametrize(
    "text",
    [
        ITALIAN,
        ITALIAN.upper(),
        "我们昨天晚上去了市场，但是没有找到好吃的东西。" * 5,
        "昨日の夜、妹と市場へ行きましたが、何も見つかりませんでした。" * 4,
        "Вчера вечером мы ходили на рынок, но ничего не нашли. " * 6,
    ],
)
def test_other_languages_are_foreign(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH,
        ENGLISH + "He wrote: non abbiamo trovato niente di buono, 我们昨天去了市场.",
        "Storm Hits Coast\nMan Bites Dog\nTroops Die Despite War Truce\n" * 10,
        "flour\nsugar\neggs\nbutter\nsalt\n" * 20,
        "AL DE LA MA ME MI NE IL CO PA\n" * 20,
        "12.5\t1,300\t-7\n" * 100,
        "Non abbiamo trovato niente.",
        "",
    ],
)
def test_english_and_short_texts_are_not_foreign(text):
    assert not is_foreign(text)


@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".conllu", ".spacy"])
def test_foreign_second_input_fails_before_any_output(run_cli, tmp_path, suffix):
    english, italian = tmp_path / "en.txt", tmp_path / f"it{suffix}"
    english.write_text(ENGLISH)
    contents = {
        ".txt": ITALIAN.encode(),
        ".jsonl": json.dumps({"text": ITALIAN}).encode(),
        ".conllu": format_conllu(*(f"{i} {x}" for i, x in enumerate(ITALIAN.split(), 1))).encode(),
        ".spacy": DocBin(docs=[spacy.blank("it")(ITALIAN)]).to_bytes(),
    }
    italian.write_bytes(contents[suffix])
    status, output, error = run_cli("parse", english, italian)
    assert (status, output) == (1, "") and italian.name in error and "--model" in error


def test_short_inputs_are_classified_together_and_model_en_overrides(run_cli, tmp_path):
    for index, sentence in enumerate(ITALIAN.split(". ")):
        (tmp_path / f"{index}.txt").write_text(sentence)
    assert "0.txt and 2 other short input(s)" in run_failing_command(run_cli, "parse", tmp_path)
    status, output, _ = run_cli("parse", tmp_path, "--model", "en")
    assert status == 0 and "\tmercato\t" in output


def test_standard_input_is_checked_without_being_consumed():
    command = [sys.executable, "-m", "spacy_ensemble", "parse", "-"]
    rejected = subprocess.run(command, input=ITALIAN, capture_output=True, text=True)
    assert (rejected.returncode, rejected.stdout) == (1, "") and "--model" in rejected.stderr
    accepted = subprocess.run(command, input=ENGLISH, capture_output=True, text=True, check=True)
    assert accepted.stdout.count("\tcommittee\t") == 5
