import json
import re

import numpy as np
import pytest
import spacy

from spacy_ensemble.layers.softmax import compute_cross_entropy
from spacy_ensemble.training import labelling, stream
from spacy_ensemble.training.soft_targets import GOLD_WEIGHT, build_soft_targets, label_words
from spacy_ensemble.types import Options

from ..helpers import assert_valid_trees
from ..synthetic_treebank import generate_conllu, generate_treebank, parse_conll_text
from .helpers import generate_text


def test_soft_target_gradient_matches_finite_differences():
    scores = np.random.default_rng(0).normal(size=(3, 4))
    targets = Options(
        np.array([[0, 0], [3, -1], [1, 2]]), np.array([[0.5, 0.5], [0.6, 0.4], [0.1, 0.9]])
    )
    gradient = compute_cross_entropy(scores, targets)[1]
    for index in np.ndindex(scores.shape):
        step = np.zeros_like(scores)
        step[index] = 1e-5
        upper_loss = compute_cross_entropy(scores + step, targets)[0]
        lower_loss = compute_cross_entropy(scores - step, targets)[0]
        assert gradient[index] == pytest.approx((upper_loss - lower_loss) / 2e-5, abs=1e-6)


def test_soft_targets_are_normalized_and_include_gold_weight(nlp):
    words, gold = generate_treebank(20, 3)
    labelled = label_words(nlp.get_pipe("ensemble_parser"), words, gold)
    parse = build_soft_targets(labelled, GOLD_WEIGHT).gold
    for options, gold_ids in (parse.head_options, gold.heads), (parse.dep_options, parse.deps.ids):
        assert options.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
        is_gold = options.values == gold_ids[:, None]
        assert (is_gold * options.probabilities).sum(axis=1).min() >= 0.499
    assert parse.deps.strings() == gold.deps.strings()


def test_student_learns_a_relation_from_text_alone(run_cli, model_directory, dev_path, tmp_path):
    treebank_path, text_path = tmp_path / "small.conllu", tmp_path / "text.txt"
    student_path, parsed_path = tmp_path / "student", tmp_path / "parsed.conllu"
    sentences = parse_conll_text(generate_conllu(30))
    without_obl = [sentence for sentence in sentences if "obl" not in sentence.get_column("deprel")]
    treebank_path.write_text("".join(map(str, without_obl[:6])), "utf-8")
    sentences = parse_conll_text(generate_conllu(300, 9))
    text_path.write_text(" ".join(sentence.metadata["text"] for sentence in sentences), "utf-8")
    options = "--teacher", model_directory, "--text", text_path, "--no-dev", "--epochs", 15
    options += "--set", "vars.hidden_width=32"
    assert run_cli("distill", treebank_path, *options, "-o", student_path)[0] == 0
    assert run_cli("parse", dev_path, "--model", student_path, "-o", parsed_path)[0] == 0
    status, output, _ = run_cli("evaluate", dev_path, parsed_path, "--json")
    assert status == 0 and json.loads(output)["systems"][str(parsed_path)]["las"] > 95
    student = spacy.load(student_path)
    student.get_pipe("ensemble_parser").nbest = 3
    doc = student("Anna vede il gatto.")
    assert student.lang == "it" and len(doc[:]._.nbest) == 3 and doc[0]._.dep_confidence > 0.5


def test_model_option_fine_tunes_a_trained_student(run_cli, model_directory, dev_path, tmp_path):
    treebank_path, tuned_path = tmp_path / "small.conllu", tmp_path / "tuned"
    treebank_path.write_text(generate_conllu(3), "utf-8")
    options = "--teacher", model_directory, "--model", model_directory, "--dev", dev_path
    options += "--epochs", 2
    status, _, messages = run_cli("distill", treebank_path, *options, "-o", tuned_path)
    assert status == 0, messages
    original, tuned = spacy.load(model_directory), spacy.load(tuned_path)
    assert tuned.meta["performance"]["reparse_las"] > 0.95
    before, after = (nlp.get_pipe("ensemble_parser").engine for nlp in (original, tuned))
    assert set(before.training_hashes) <= set(after.training_hashes)
    biases = (
        engine.embedded.members["graph"].to_state()["weights"]["labels/output/b"]
        for engine in (before, after)
    )
    assert not np.array_equal(*biases)


def test_students_with_other_seeds_reuse_the_default_store(
    run_cli, model_directory, dev_path, tmp_path, monkeypatch
):
    (tmp_path / "text.txt").write_text(generate_text(10), "utf-8")
    inputs = dev_path, "--teacher", model_directory, "--text", tmp_path / "text.txt"
    assert run_cli("label", *inputs, "--labels", tmp_path / "teacher-labels")[0] == 0
    monkeypatch.delattr(labelling, "_label_chunk")
    options = "--epochs", 1, "--seed", 1, "--gold-repeats", 3, "-o", tmp_path / "student"
    status, _, messages = run_cli("distill", *inputs, *options)
    treebank = generate_treebank(60, seed=1)
    gold_count = int(re.search(r"3 × (\d+) words with gold trees", messages)[1])
    assert status == 0 and 0 < gold_count < len(treebank.words), "Held-out trees are left out."


def test_student_learns_multiword_tokens_from_the_teacher(run_cli, model_directory, tmp_path):
    sentences = [x for x in parse_conll_text(generate_conllu(60)) if not x.ranges]
    (tmp_path / "small.conllu").write_text("".join(map(str, sentences)), "utf-8")
    (tmp_path / "text.txt").write_text(generate_text(150, 9), "utf-8")
    arguments = ["distill", tmp_path / "small.conllu", "--teacher", model_directory, "--no-dev"]
    arguments += ["--teach-segmentation", "--epochs", 12, "-o", tmp_path / "student"]
    status, _, error = run_cli(*arguments)
    assert status == 1 and "needs plain text" in error
    assert run_cli(*arguments, "--text", tmp_path / "text.txt")[0] == 0
    (tmp_path / "input.txt").write_text("Anna vede il gatto del cane.", "utf-8")
    output = run_cli("parse", tmp_path / "input.txt", "--model", tmp_path / "student")[1]
    assert parse_conll_text(output)[0].get_column("form")[4:6] == ["di", "il"]


def test_labels_inside_the_output_are_rejected(run_cli, model_directory, dev_path, tmp_path):
    options = "--teacher", model_directory, "--labels", tmp_path / "student" / "labels"
    status, _, error = run_cli("distill", dev_path, *options, "-o", tmp_path / "student")
    assert status == 1 and "must be outside --output" in error and not any(tmp_path.iterdir())


def test_student_learns_lemmas_and_xpos_from_the_teacher(run_cli, tmp_path):
    sentences = parse_conll_text(generate_conllu(60))
    (tmp_path / "plain.conllu").write_text("".join(map(str, sentences[:3])), "utf-8")
    for sentence in sentences:
        sentence.set_column("lemma", map(str.lower, sentence.get_column("form")))
        sentence.set_column("xpos", map(str.lower, sentence.get_column("upos")))
    (tmp_path / "full.conllu").write_text("".join(map(str, sentences)), "utf-8")
    (tmp_path / "text.txt").write_text(generate_text(60, 9), "utf-8")
    options = "--preset", "fast", "--lang", "it", "--no-dev", "--epochs", 12
    teacher_path, student_path = tmp_path / "teacher", tmp_path / "student"
    assert run_cli("train", tmp_path / "full.conllu", *options, "-o", teacher_path)[0] == 0
    options += "--teacher", teacher_path, "--text", tmp_path / "text.txt"
    assert run_cli("distill", tmp_path / "plain.conllu", *options, "-o", student_path)[0] == 0
    token = spacy.load(student_path)("Anna vede il gatto.")[0]
    assert (token.lemma_, token.tag_) == ("anna", "propn")


def test_student_reads_vectors_in_every_window(run_cli, model_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "WINDOW_WORDS", 100)
    vectors = spacy.blank("it")
    vectors.vocab.set_vector("gatto", np.ones(4, np.float32))
    vectors.to_disk(tmp_path / "vectors")
    (tmp_path / "small.conllu").write_text(generate_conllu(5), "utf-8")
    (tmp_path / "text.txt").write_text(generate_text(20), "utf-8")
    options = "--teacher", model_directory, "--text", tmp_path / "text.txt", "--epochs", 1
    options += "--vectors", tmp_path / "vectors", "-o", tmp_path / "student"
    assert run_cli("distill", tmp_path / "small.conllu", *options)[0] == 0
    student = spacy.load(tmp_path / "student")
    assert student.get_pipe("ensemble_parser").engine.embedded.use_vectors
    assert_valid_trees(student("Anna vede il gatto."))
