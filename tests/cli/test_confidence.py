"""--confidence, --nbest, --keep-arcs and `review`."""

import json

import pytest

from ..helpers import assert_passes_udvalidate, is_tree
from ..synthetic_treebank import format_conllu, generate_conllu, parse_conll_text


@pytest.mark.parametrize("is_text", [False, True])
def test_nbest_with_confidence_is_valid_conllu(
    run_passing_command, model_directory, tmp_path, is_text
):
    input_path = tmp_path / ("in.txt" if is_text else "in.conllu")
    output_path = tmp_path / "out.conllu"
    input_path.write_text(
        "Anna vede il gatto al mare. Luca apre la porta!" if is_text else generate_conllu(2)
    )
    command = "parse", input_path, "--model", model_directory
    run_passing_command(*command, "--nbest", 3, "--confidence", "-o", output_path)
    assert_passes_udvalidate(output_path)
    sentences = parse_conll_text(output_path.read_text("utf-8"))
    heads = [sentence.get_column("head") for sentence in sentences]
    assert [sentence.metadata["rank"] for sentence in sentences] == list("123123")
    assert all(is_tree(list(map(int, column))) for column in heads)
    probabilities = [float(sentence.metadata["probability"]) for sentence in sentences]
    assert 1 >= probabilities[0] > probabilities[1]
    assert all("DepConfidence=0." in misc for misc in sentences[0].get_column("misc"))
    one_best = parse_conll_text(run_passing_command(*command))
    assert [sentence.get_column("head") for sentence in one_best] == heads[::3]


def test_stored_confidence_is_evaluated_reviewed_and_dropped_on_reparsing(
    run_cli, run_passing_command, model_directory, synthetic_treebank_directory, tmp_path
):
    gold_path = synthetic_treebank_directory / "dev.conllu"
    parsed_path, html_path = tmp_path / "out.conllu", tmp_path / "page.html"
    run_passing_command(
        "parse", gold_path, "--model", model_directory, "--confidence", "-o", parsed_path
    )
    evaluate = "evaluate", gold_path, parsed_path
    scores = json.loads(run_passing_command(*evaluate, "--json"))["systems"][str(parsed_path)]
    assert scores["confidence"]["dep"]["calibration_error"] < 0.05
    assert "Reliability" in run_passing_command(*evaluate, "--html", html_path)
    assert "Reliability curve" in html_path.read_text("utf-8")
    reparsed = run_passing_command("parse", parsed_path, "--model", model_directory)
    assert len(parse_conll_text(reparsed)) == 60 and "Confidence" not in reparsed
    assert len(run_passing_command("review", parsed_path, "--top", 3, "--json").splitlines()) == 3
    text = parsed_path.read_text("utf-8")
    parsed_path.write_text(text.replace("DepConfidence=0.", "DepConfidence=7.", 1))
    status, _, messages = run_cli(*evaluate)
    assert status == 1 and "out.conllu:3: DepConfidence must be" in messages


def test_combine_calibrates_confidence_on_dev_files(run_passing_command, data_directory, tmp_path):
    gold_pattern = str(data_directory / "treebanks/it_partut/it_partut-ud-{}.conllu")
    patterns = "mate-{}.conll09", "udpipe-{}.conllu", "malt-eager-{}.conll"
    test_paths, dev_paths = (
        [data_directory / "parser-outputs" / pattern.format(split) for pattern in patterns]
        for split in ("test", "dev")
    )
    output_path = tmp_path / "out.conllu"
    dev_options = "--dev", *dev_paths, "--dev-gold", gold_pattern.format("dev")
    run_passing_command("combine", *test_paths, *dev_options, "--confidence", "-o", output_path)
    report = json.loads(
        run_passing_command("evaluate", gold_pattern.format("test"), output_path, "--json")
    )
    scores = report["systems"][str(output_path)]["confidence"]["dep"]
    assert scores["calibration_error"] < 0.03 and scores["auc"] > 0.85


def test_input_arcs_are_constraints_only_with_keep_arcs(run_cli, run_passing_command, tmp_path):
    path = tmp_path / "in.conllu"
    path.write_text(format_conllu("1 Ann _ _ _ _ 3 vocative", "2 saw", "3 men _ _ _ _ _ iobj"))
    (constrained,) = parse_conll_text(run_passing_command("parse", path, "--keep-arcs"))
    assert constrained.get_column("head") == ["3", "0", "2"]
    assert constrained.get_column("deprel") == ["vocative", "root", "iobj"]
    (unconstrained,) = parse_conll_text(run_passing_command("parse", path))
    assert unconstrained.get_column("deprel") == ["nsubj", "root", "obj"]
    path.write_text(format_conllu("1 Ann", "2 saw _ _ _ _ 3", "3 men _ _ _ _ 2"))
    status, _, messages = run_cli("parse", path, "--keep-arcs")
    assert status == 1
    assert "in.conllu:2: these fixed arcs make a cycle: 2 'saw' ← 3 'men'" in messages


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--nbest", 5000], "from 1 to 1,000"), (["--confidence", "--to", "conllx"], "cannot store")],
)
def test_invalid_parse_options_are_rejected(run_cli, synthetic_treebank_directory, options, cause):
    status, _, messages = run_cli("parse", synthetic_treebank_directory / "dev.conllu", *options)
    assert status == 1 and cause in messages


def write_corrupted_treebank(text, path):
    """Write `text` to `path` with one wrong head that forms a cycle. Return that word's line."""
    sentences = parse_conll_text(text)
    corrupted = next(sentence for sentence in sentences if sentence.words[1][1] == "vede")
    corrupted.words[3][6], corrupted.words[0][1] = "3", "<script>"
    path.write_text("".join(map(str, sentences)), "utf-8")
    return corrupted.get_line_number(3)


def test_review_ranks_wrong_head_first_and_suggests_gold_head(run_cli, model_directory, tmp_path):
    path, html_path = tmp_path / "trees.conllu", tmp_path / "page.html"
    text = generate_conllu(30, seed=7).replace("Anna", "Anne").replace("Luca", "Lucio")
    blocks = map(str, parse_conll_text(text))
    text = "".join(block for block in blocks if "Marco" not in block and "Sara" not in block)
    line_number = write_corrupted_treebank(text, path)
    options = "--model", model_directory, "--top", 2, "--html", html_path
    status, output, messages = run_cli("review", path, *options)
    assert status == 0 and "Cross-validating" not in messages
    top_entry = output.split("\n\n")[0]
    assert f"1. {path}:{line_number} " in top_entry and "or:          obj of vede (2)" in top_entry
    html = html_path.read_text("utf-8")
    assert "<script>" not in html and "&lt;script&gt;" in html


@pytest.mark.parametrize("has_model", [False, True])
def test_review_cross_validates_without_model_or_on_its_training_data(
    run_cli, model_directory, synthetic_treebank_directory, tmp_path, has_model
):
    path = tmp_path / "trees.conllu"
    text = (synthetic_treebank_directory / "train.conllu").read_text("utf-8")
    line_number = write_corrupted_treebank(text, path)
    preset = synthetic_treebank_directory / "narrow.cfg"
    options = ("--model", model_directory) if has_model else ("--preset", preset)
    options += "--folds", 2, "--epochs", 15, "--json"
    status, output, messages = run_cli("review", path, *options)
    assert status == 0 and "Cross-validating in 2 folds" in messages
    top_entry = json.loads(output.splitlines()[0])
    assert (top_entry["line"], top_entry["readings"][0]["head"]) == (line_number, 2)


def test_review_selects_preset_by_treebank_size(run_cli, synthetic_treebank_directory):
    path = synthetic_treebank_directory / "dev.conllu"
    status, _, messages = run_cli("review", path, "--folds", 2, "--epochs", 1)
    assert status == 0 and "using --preset small" in messages
