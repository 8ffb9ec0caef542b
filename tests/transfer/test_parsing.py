"""Parsing a synthetic language, a cipher of the synthetic Italian treebank."""

import json
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.cli.main import main
from spacy_ensemble.errors import InputError
from spacy_ensemble.parsers.augmentation import augment_word_order, linearize_trees
from spacy_ensemble.training import hyperparameter_search
from spacy_ensemble.transfer.lexicon import Lexicon
from spacy_ensemble.transfer.relexicalize import Relexicalizer
from spacy_ensemble.transfer.translator import Candidate
from spacy_ensemble.transfer.vocabulary import Vocabulary
from spacy_ensemble.trees.validity import are_trees, find_non_projective_arcs
from spacy_ensemble.types import Column, Words
from spacy_ensemble.wrappers.command import allow_commands

from ..helpers import assert_valid_trees, tree_strategy
from ..synthetic_treebank import NAMES, generate_conllu, generate_treebank, parse_conll_text

NARROW_OPTIONS = "--set", "vars.hidden_width=32", "--set", "vars.embed_width=32"


def encode_word(word):
    return word if word in NAMES or not word.isalpha() else "ŝ" + word[::-1].lower() + "k"


def generate_encoded_conllu(sentence_count, seed):
    sentences = parse_conll_text(generate_conllu(sentence_count, seed))
    for sentence in sentences:
        sentence.comments, sentence.rows = [], sentence.words
        sentence.set_column("form", map(encode_word, sentence.get_column("form")))
    return "".join(map(str, sentences))


def extract_forms(conllu):
    return [sentence.get_column("form") for sentence in parse_conll_text(conllu)]


def format_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def input_directory(synthetic_treebank_directory, tmp_path_factory):
    """Lexicons, text and trees of the cipher, and `source`, an Italian `transfer` model."""
    directory = tmp_path_factory.mktemp("transfer")
    forms = generate_treebank(300).words.forms.values
    word_pairs = [(encode_word(form), form) for form in forms if encode_word(form) != form]
    sentences = extract_forms(generate_conllu(320, 8))
    sentence_pairs = [(" ".join(map(encode_word, x)), " ".join(x)) for x in sentences]
    for name, text in {
        "words.tsv": format_tsv(word_pairs),
        "reversed.tsv": format_tsv(map(reversed, word_pairs)),
        "unrelated.tsv": "Haus\tcasa\nZug\ttreno\n",
        "test.conllu": generate_encoded_conllu(40, 5),
        # The source treebank lacks the label `obl:new`.
        "trees.conllu": generate_encoded_conllu(10, 6).replace("obl", "obl:new"),
        "parallel.tsv": format_tsv(sentence_pairs),
        "text.txt": " ".join(encoded for encoded, _ in sentence_pairs[:40]),
    }.items():
        (directory / name).write_text(text, "utf-8")
    options = "--preset", "transfer", *NARROW_OPTIONS, "--epochs", "30", "--lang", "it"
    train_path = synthetic_treebank_directory / "train.conllu"
    main(["train", str(train_path), *options, "-o", str(directory / "source")])
    return directory


@pytest.fixture
def run_successfully(run_cli):
    """Run a command, assert that its exit status is 0, and return its stdout and stderr."""

    def run_command(*arguments):
        status, stdout, stderr = run_cli(*arguments)
        assert status == 0, stderr
        return stdout, stderr

    return run_command


@pytest.fixture
def compute_las(run_successfully, input_directory, tmp_path):
    def score_model(model_path, *options):
        gold_path, output_path = input_directory / "test.conllu", tmp_path / "parsed.conllu"
        run_successfully("parse", gold_path, "--model", model_path, *options, "-o", output_path)
        stdout, _ = run_successfully("evaluate", gold_path, output_path, "--json")
        (scores,) = json.loads(stdout)["systems"].values()
        return scores["las"]

    return score_model


@given(tree_strategy(), st.integers(0, 100))
def test_linearize_trees_orders_dependents_by_key_and_is_projective(heads, seed):
    heads, starts = np.array(heads), np.array([0, len(heads)])
    keys = np.random.default_rng(seed).normal(size=len(heads))
    positions = linearize_trees(heads, starts, keys)
    assert sorted(positions) == list(range(1, len(heads) + 1))
    new_heads = np.append(0, positions)[heads][positions.argsort()]
    assert not find_non_projective_arcs(new_heads, starts).any()
    for word in range(len(heads)):
        is_dependent = heads == word + 1
        order = np.append(0, keys[is_dependent]).argsort()
        assert (np.diff(np.append(positions[word], positions[is_dependent])[order]) > 0).all()


def test_augment_word_order_preserves_arcs_and_reorders_objects():
    def list_arcs(words, gold):
        tags = np.array(words.upos.strings())
        heads = np.where(gold.heads > 0, tags[words.sentence_offsets + gold.heads - 1], "")
        return sorted(zip(words.sentence_offsets, tags, gold.deps.strings(), heads, strict=True))

    treebank = generate_treebank(60)
    words, gold = augment_word_order(treebank, 1.0, np.random.default_rng(0))
    assert are_trees(gold.heads, words.starts).all()
    assert list_arcs(words, gold) == list_arcs(*treebank)
    assert 0.2 < (gold.heads > words.positions)[gold.deps.match_value("obj")].mean() < 0.8


def test_relexicalizer_chooses_one_word_in_each_coverage_category():
    entries = {
        "que": [("che", 0.6), ("quale", 0.4)],
        "canto": [("canto", 0.6), ("angolo", 0.4)],
        "casas": [("magioni", 0.6), ("case", 0.4)],
        "del": [("del", 1)],
        "madrugada": [("la mattina", 1)],
        "hablamos": [("parliamo", 1)],
    }
    lexicon = Lexicon({word: [Candidate(*x) for x in rows] for word, rows in entries.items()})
    tags = {"che": "SCONJ", "quale": "DET", "canto": "VERB", "di": "ADP", "la": "DET"}
    tags |= {"parliamo": "VERB"} | dict.fromkeys(["angolo", "case", "mattina", "telefono"], "NOUN")
    tag_counts = {word: {tag: 9} for word, tag in tags.items()}
    relexicalize = Relexicalizer(lexicon, Vocabulary(tag_counts, {}, {"del": ["di", "il"]}))
    forms = "Que canto casas del madrugada hablas teléfonos Toledo 12 “ zzz".split()
    words = Words.from_forms([forms])
    expected = 'Che canto case di mattina parliamo telefono Toledo 12 " zzz'.split()
    assert relexicalize(words, use_tags=False).forms.strings() == expected
    assert relexicalize.coverage.tolist() == [5, 1, 1, 1, 3]
    upos = Column.of("DET NOUN NOUN ADP NOUN VERB NOUN PROPN NUM PUNCT X".split())
    actual = relexicalize(words.replace_tags({"upos": upos}), use_tags=True)
    assert actual.forms.strings() == ["Quale", "angolo", *expected[2:]]


@pytest.mark.parametrize(
    ("upos", "expected"),
    [
        (None, "Casa porta Roma Bonn"),
        (["NOUN", "NOUN", "NOUN", "PROPN"], "Casa porta roma Bonn"),
    ],
)
def test_relexicalizer_lowercases_nouns_of_a_language_that_capitalizes_them(upos, expected):
    entries = {"Haus": "casa", "Pforte": "porta", "Rom": "roma"}
    lexicon = Lexicon({word: [Candidate(text, 1.0)] for word, text in entries.items()})
    vocabulary = Vocabulary({text: {"NOUN": 1} for text in entries.values()}, {"roma": 1.0})
    words = Words.from_forms([["Haus", "Gartenpforte", "Rom", "Bonn"]])
    words = words.replace_tags({"upos": Column.of(upos)}) if upos else words
    actual = Relexicalizer(lexicon, vocabulary)(words, use_tags=bool(upos))
    assert actual.forms.strings() == expected.split()


def test_parse_with_lexicon_improves_las_and_preserves_forms(
    run_successfully, input_directory, model_directory, compute_las
):
    input_path = input_directory / "test.conllu"
    options = "--lexicon", input_directory / "words.tsv"
    assert compute_las(input_directory / "source", *options) > 85
    assert compute_las(model_directory, *options) > 85
    assert compute_las(model_directory) < 80
    stdout, stderr = run_successfully("parse", input_path, "--model", model_directory, *options)
    assert extract_forms(stdout) == extract_forms(input_path.read_text("utf-8"))
    assert "Coverage of 341 words: 76.5% listed" in stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("reversed.tsv", "direction is reversed"), ("unrelated.tsv", "covers only 0%")],
)
def test_parse_rejects_unusable_lexicon(run_cli, input_directory, tmp_path, name, message):
    output_path = tmp_path / "parsed.conllu"
    options = "--model", input_directory / "source", "--lexicon", input_directory / name
    status, _, stderr = run_cli(
        "parse", input_directory / "test.conllu", *options, "-o", output_path
    )
    assert status == 1 and message in stderr and not output_path.exists()


def test_lexicalizer_serializes_lexicon(input_directory, model_directory, tmp_path):
    lexicon_path = (input_directory / "words.tsv").copy_into(tmp_path)
    nlp = spacy.blank("xx")
    nlp.add_pipe("translation_lexicalizer", config={"lexicon": str(lexicon_path)})
    nlp.add_pipe("ensemble_parser", source=spacy.load(model_directory))
    text = " ".join(map(encode_word, "Anna vede il gatto .".split())) + " della"
    nlp.to_disk(tmp_path / "saved")
    lexicon_path.unlink()
    for copy in nlp, spacy.load(tmp_path / "saved"), pickle.loads(pickle.dumps(nlp)):
        for doc in copy(text), *copy.pipe([text], n_process=2):
            assert_valid_trees(doc)
            assert doc.text == text and len(doc[-1]._.syntactic_words) == 1
            assert [token._.translated_form for token in doc[:4]] == "Anna vede il gatto".split()
    with nlp.select_pipes(disable="translation_lexicalizer"):
        assert nlp(text)[1]._.translated_form is None


class FakeRemoteTranslator:
    remote = True

    def translate(self, words):
        return [[Candidate("casa", 1.0)] for _ in words]


spacy.registry.misc.register("test_service.v1", func=FakeRemoteTranslator)


def test_wrapper_receives_translations_and_loaded_remote_translator_requires_consent(tmp_path):
    log_path = tmp_path / "stdin.conllu"
    program = (
        "import sys; t = sys.stdin.read(); open(sys.argv[1], 'w').write(t);"
        "print(t.replace('_\\t_\\t_\\t_\\n', '0\\troot\\t_\\t_\\n'))"
    )
    command = [sys.executable, "-c", program, str(log_path)]
    nlp = spacy.blank("xx")
    nlp.add_pipe("translation_lexicalizer", config={"translator": {"@misc": "test_service.v1"}})
    nlp.add_pipe("command_parser", config={"command": command})
    assert nlp("haus")[0].text == "haus" and log_path.read_text().startswith("1\tcasa\t")
    nlp.to_disk(tmp_path / "saved")
    loaded = spacy.load(tmp_path / "saved")
    with pytest.raises(InputError, match="would send your words"):
        loaded("haus")
    allow_commands(loaded)
    assert loaded("haus")[0]._.translated_form == "casa"


def test_members_train_on_translated_forms(
    run_successfully, input_directory, synthetic_treebank_directory, tmp_path, compute_las
):
    config = spacy.util.load_config(synthetic_treebank_directory / "narrow.cfg")
    config["nlp"]["pipeline"].insert(0, "words")
    config["components"]["words"] = {
        "factory": "translation_lexicalizer",
        "lexicon": str(input_directory / "words.tsv"),
    }
    config.to_disk(tmp_path / "preset.cfg", interpolate=False)
    (tmp_path / "train.conllu").write_text(generate_encoded_conllu(200, 0), "utf-8")
    options = "--preset", tmp_path / "preset.cfg", "--epochs", 20, "-o", tmp_path / "model"
    run_successfully("train", tmp_path / "train.conllu", *options)
    assert compute_las(tmp_path / "model") > 90
    engine = spacy.load(tmp_path / "model").get_pipe("ensemble_parser").engine
    assert "gatto" in engine.embedded.members["graph"].to_state()["word_classes"]


@pytest.mark.parametrize(
    "options",
    [
        "--model source --parallel parallel.tsv --text text.txt --dev trees.conllu",
        "--model source --lexicon words.tsv --text text.txt --text trees.conllu --use-tags",
        "--lexicon words.tsv --trees trees.conllu",
    ],
)
def test_adapt_trains_pipeline_for_target_language(
    run_successfully, input_directory, synthetic_treebank_directory, tmp_path, compute_las, options
):
    run_successfully(
        *("adapt", synthetic_treebank_directory / "train.conllu"),
        *(x if x.startswith("--") else input_directory / x for x in options.split()),
        *("--lang", "xx", *NARROW_OPTIONS, "--epochs", 20, "--rounds", 1, "-o", tmp_path / "model"),
    )
    assert compute_las(tmp_path / "model") > 85


def test_adapt_trains_shared_layers_on_several_sources(
    run_successfully, input_directory, synthetic_treebank_directory, tmp_path, compute_las
):
    sentences = parse_conll_text(generate_conllu(300))
    source_paths = tmp_path / "without_obl.conllu", tmp_path / "with_obl.conllu"
    for path, has_obl in zip(source_paths, (False, True), strict=True):
        subset = [x for x in sentences if ("obl" in x.get_column("deprel")) == has_obl]
        path.write_text("".join(map(str, subset)), "utf-8")
    run_successfully(
        *("adapt", *source_paths, "--lang", "xx", "--lexicon", input_directory / "words.tsv"),
        *("--trees", input_directory / "trees.conllu", "--epochs", 20),
        *("--preset", synthetic_treebank_directory / "narrow.cfg", "-o", tmp_path / "model"),
    )
    assert compute_las(tmp_path / "model") > 85


@pytest.fixture
def simulated_trial_clock(monkeypatch):
    """Give the search a clock that advances by one second per trial, and at no other time."""
    study_class = pytest.importorskip("optuna").Study
    create_trial, trials = study_class.ask, []

    def record_trial(study):
        trials.append(create_trial(study))
        return trials[-1]

    monkeypatch.setattr(study_class, "ask", record_trial)
    clock = SimpleNamespace(monotonic=lambda: float(len(trials)))
    monkeypatch.setattr(hyperparameter_search, "time", clock)


@pytest.mark.usefixtures("simulated_trial_clock")
def test_optimize_resumes_and_writes_preset(run_cli, run_successfully, input_directory, tmp_path):
    config_path, train_path = tmp_path / "best.cfg", tmp_path / "train.conllu"
    train_path.write_text(generate_conllu(20), "utf-8")
    command = (
        *("optimize", train_path, "--dev", input_directory / "trees.conllu"),
        *("--lexicon", input_directory / "words.tsv", "-o", config_path),
    )
    _, stderr = run_successfully(*command, "--minutes", 1.5 / 60)  # Trial 2 times out.
    assert "non-projective" in stderr and stderr.count("LAS") == 1
    expected_config = config_path.read_text()
    _, stderr = run_successfully(*command, "--minutes", 1 / 60)  # Trial 1 used this budget.
    assert "Resuming after the 1 trial(s)" in stderr and "LAS" not in stderr
    assert config_path.read_text() == expected_config
    _, stderr = run_successfully(*command, "--minutes", 2.5 / 60)
    assert stderr.count("LAS") == 1 and "from 2 trial(s)" in stderr
    status, _, stderr = run_cli(*command, "--use-tags")
    assert status == 1 and "other data or settings" in stderr

    options = "--preset", config_path, "--epochs", 1, "-o", tmp_path / "model"
    run_successfully("train", train_path, *options)
    assert len(spacy.load(tmp_path / "model").get_pipe("ensemble_parser").members) == 3
