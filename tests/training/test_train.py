import signal
import subprocess
import sys

import numpy as np
import pytest
import spacy

from spacy_ensemble.errors import InputError
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.training.train import split_train_dev

from ..helpers import PROJECT_ROOT, assert_valid_trees, make_sentence_doc, run_module
from ..synthetic_treebank import format_conllu, generate_conllu
from .helpers import read_files


def test_training_is_deterministic_per_seed_and_prints_scores(
    train_synthetic_model, tmp_path, capfd
):
    files, same_seed_files, other_seed_files = (
        read_files(train_synthetic_model(tmp_path / name, "--epochs", 2, "--seed", seed))
        for name, seed in [("a", 1), ("b", 1), ("c", 2)]
    )
    assert files == same_seed_files != other_seed_files
    output, messages = capfd.readouterr()
    row_names = [line.split()[0] for line in output.splitlines()[:7]]
    assert row_names == ["dev", "graph", "swap", "attardi", "vote", "switch", "reparse"]
    assert "Holding out" in messages and "100%" in messages
    assert not any(str(tmp_path.parent).encode() in content for content in files.values())


def test_split_train_dev_keeps_duplicates_on_one_side(train_path):
    examples = list(TreebankCorpus(train_path)(spacy.blank("it"))) * 2
    train, dev = (
        {example.reference.text for example in split} for split in split_train_dev(examples, 0)
    )
    assert dev and len(train) > 5 * len(dev) and not train & dev


def test_dev_file_equal_to_training_file_is_ignored(
    train_synthetic_model, train_path, tmp_path, capfd
):
    train_synthetic_model(tmp_path / "model", "--dev", train_path, "--epochs", 1)
    assert "Holding out" in capfd.readouterr().err


def test_no_dev_trains_on_all_files_with_equal_weights(
    run_cli, train_path, dev_path, narrow_preset, tmp_path
):
    options = "--no-dev", "--preset", narrow_preset, "--epochs", 1, "-o", tmp_path / "model"
    status, output, messages = run_cli("train", train_path, dev_path, *options)
    assert (status, output) == (0, "") and "Training on 360 sentences" in messages
    ensemble = spacy.load(tmp_path / "model").get_pipe("ensemble_parser")
    assert ensemble.best_member == "graph" and np.ptp(ensemble.weights.heads[:, 0]) == 0


def test_use_tags_model_rejects_untagged_input(train_synthetic_model, run_cli, tmp_path):
    nlp = spacy.load(train_synthetic_model(tmp_path / "model", "--use-tags", "--epochs", 25))
    forms, tags = ["Xeno", "xyzzy", "xy", "xyzzy", "?"], ["PROPN", "VERB", "DET", "NOUN", "PUNCT"]
    doc = nlp(make_sentence_doc(nlp, forms, pos=tags))
    assert [token.dep_ for token in doc] == ["nsubj", "ROOT", "det", "obj", "punct"]
    with pytest.raises(InputError, match=r"--use-tags.*'Anna'"):
        nlp("Anna vede il gatto.")
    (tmp_path / "in.conllu").write_text(format_conllu("1 a _ X", "2 b"))
    status, _, messages = run_cli("parse", tmp_path / "in.conllu", "--model", tmp_path / "model")
    assert status == 1 and "--use-tags" in messages and "in.conllu:2" in messages


def test_pretrained_vectors_are_read_and_saved(train_synthetic_model, tmp_path):
    source = spacy.blank("it")
    for word, vector in zip(["anna", "gatto", "zebra"], np.eye(3, dtype="f"), strict=True):
        source.vocab.set_vector(word, vector)
    source.to_disk(tmp_path / "vectors")
    nlp = spacy.load(
        train_synthetic_model(tmp_path / "model", "--vectors", tmp_path / "vectors", "--epochs", 2)
    )

    def predict_confidence():
        doc = make_sentence_doc(nlp, ["Anna", "vede", "la", "zebra"])
        return nlp.get_pipe("ensemble_parser").predict([doc])[0].members["graph"].confidence

    before = predict_confidence()
    nlp.vocab.set_vector("zebra", np.array([0, 1, 0], "f"))
    assert (predict_confidence() != before).any()


@pytest.mark.parametrize(("lang", "expected_lang"), [("cop", "xx"), ("ja", "ja"), ("zh", "zh")])
def test_unsupported_language_trains_with_a_fallback_tokenizer(
    train_synthetic_model, tmp_path, lang, expected_lang
):
    nlp = spacy.load(train_synthetic_model(tmp_path / "model", "--lang", lang, "--epochs", 1))
    assert nlp.lang == expected_lang
    assert_valid_trees(nlp("Anna vede il gatto."))


def test_non_ud_treebank_keeps_its_tags_and_labels(run_cli, narrow_preset, tmp_path):
    text = "".join(
        format_conllu(f"1 w{i} _ S SP m|s 2 SBJ", "2 va _ V V p=3|s 0 ROOT") for i in range(20)
    )
    (tmp_path / "old.conll").write_text(
        text + format_conllu("1 a _ S _ _ 0 ROOT", "2 b _ S _ _ 0 ROOT")
    )
    options = "--preset", narrow_preset, "-o", tmp_path / "model"
    status, _, messages = run_cli("train", tmp_path / "old.conll", *options)
    assert status == 0 and "1 sentence(s) with several roots" in messages
    status, output, _ = run_cli("parse", tmp_path / "old.conll", "--model", tmp_path / "model")
    assert status == 0 and output.startswith(text)
    assert [token.dep_ for token in spacy.load(tmp_path / "model")("w1 va")] == ["SBJ", "ROOT"]


def test_failed_or_interrupted_run_preserves_existing_output(
    train_synthetic_model, run_cli, train_path, tmp_path
):
    model = train_synthetic_model(tmp_path / "out" / "model", "--epochs", 1)
    before = read_files(model.parent)
    (tmp_path / "bad.conllu").write_text(generate_conllu(3) + format_conllu("1 a _ _ _ _ 1 dep"))
    status, _, messages = run_cli("train", tmp_path / "bad.conllu", "-o", model)
    assert status == 1 and "bad.conllu:" in messages and "cycle" in messages
    command = ["train", train_path, "--epochs", "9999", "-o", model]
    for signal_number in signal.SIGINT, signal.SIGTERM:
        with subprocess.Popen(
            [sys.executable, "-m", "spacy_ensemble", *command],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            next(line for line in process.stderr if line.startswith("Training"))
            process.send_signal(signal_number)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() == 128 + signal_number
    assert read_files(model.parent) == before and list(model.parent.iterdir()) == [model]


def test_output_directory_that_is_not_a_pipeline_is_rejected(run_cli, train_path):
    status, _, messages = run_cli("train", train_path, "-o", train_path.parent)
    assert status == 1 and "not a spaCy pipeline" in messages


def test_spacy_train_reads_treebanks_and_fits_weights(
    train_path, dev_path, narrow_preset, tmp_path
):
    overrides = "--nlp.lang", "it", "--paths.train", train_path, "--paths.dev", dev_path
    overrides += "--training.max_steps", 150, "--training.eval_frequency", 75
    overrides += "--training.batcher.size", 200
    run_module("spacy", "train", narrow_preset, "-o", tmp_path, *overrides)
    nlp = spacy.load(tmp_path / "model-best")
    assert nlp.meta["performance"]["dep_las"] > 0.9
    assert np.ptp(nlp.get_pipe("ensemble_parser").weights.heads[:, 0]) > 0
    assert len(nlp("Anna vede il gatto al Colosseo.")[4]._.syntactic_words) == 2


@pytest.mark.parametrize(
    ("token_limit", "options", "is_default"),
    [
        (None, [], False),
        (None, ["--set", "vars.hidden_width=8"], False),
        (None, ["--set", "vars.recurrence_width=8"], True),
        (None, ["--preset", "default"], True),
        (100, [], True),
    ],
)
def test_small_treebank_selects_small_preset(
    run_cli, dev_path, tmp_path, monkeypatch, token_limit, options, is_default
):
    if token_limit:
        monkeypatch.setattr("spacy_ensemble.training.setup.SMALL_TREEBANK_TOKENS", token_limit)
    options = *options, "--lang", "it", "--epochs", 1, "-o", tmp_path / "model"
    status, _, messages = run_cli("train", dev_path, *options)
    nlp = spacy.load(tmp_path / "model")
    assert status == 0 and ("--preset small" not in messages) == is_default
    assert ("recurrence_width" in nlp.config["vars"]) == is_default
    assert nlp.lang == "it" and "gatto" not in nlp.vocab.strings


@pytest.mark.parametrize(("token_limit", "expected_width"), [(100, 8), (100_000, 12)])
def test_treebank_size_selects_config_from_preset_directory(
    run_cli, dev_path, tmp_path, monkeypatch, token_limit, expected_width
):
    monkeypatch.setattr("spacy_ensemble.training.setup.SMALL_TREEBANK_TOKENS", token_limit)
    for name, width in ("default", 8), ("small", 12):
        config = spacy.util.load_config(
            PROJECT_ROOT / "configs" / "fast.cfg", {"vars.hidden_width": width}
        )
        config.to_disk(tmp_path / f"{name}.cfg", interpolate=False)
    options = "--preset", tmp_path, "--lang", "zz", "--epochs", 1, "-o", tmp_path / "model"
    status, _, messages = run_cli("train", dev_path, *options)
    assert status == 0
    assert spacy.load(tmp_path / "model").config["vars"]["hidden_width"] == expected_width
    assert messages.count("no class for 'zz'") == 1


def test_parsing_does_not_import_the_training_loop():
    program = "import sys, spacy; spacy.blank('xx').add_pipe('graph_parser'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "spacy_ensemble.training.trainer" in modules
    assert not {"spacy_ensemble.training.loop", "spacy_ensemble.training.checkpoint"} & {*modules}
