"""Shi and Chen's parser as a component: its presets, its files and its workflow."""

import pickle
import re
import shutil

import numpy as np
import pytest
import spacy
from spacy.cli.train import train as spacy_train

from spacy_ensemble.cli.main import main
from spacy_ensemble.errors import InputError
from spacy_ensemble.parsers.shi_chen.classes import read_classes
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.relations import match_labeled_arcs

from ..helpers import (
    PROJECT_ROOT,
    assert_valid_trees,
    get_token_arcs,
    make_sentence_doc,
    run_module,
)
from ..synthetic_treebank import format_conllu, generate_treebank
from .test_shi_chen import compute_tree_scores

SAMPLE = PROJECT_ROOT / "assets" / "sample"


def train_preset(treebank_directory, output, preset, *options, **settings):
    overrides = [x for key, value in settings.items() for x in ("--set", f"vars.{key}={value}")]
    data_options = (
        treebank_directory / "train.conllu",
        "--dev",
        treebank_directory / "dev.conllu",
        "--lang",
        "it",
    )
    arguments = "train", *data_options, "--preset", preset, "-o", output, *options, *overrides
    main(list(map(str, arguments)))  # A failure raises SystemExit.
    return output


def parse_example(nlp):
    words, tags = ["Anna", "vede", "il", "mare", "."], ["PROPN", "VERB", "DET", "NOUN", "PUNCT"]
    return nlp(make_sentence_doc(nlp, words, pos=tags))


def test_trained_pipeline_does_not_need_class_files(
    synthetic_treebank_directory, tmp_path, run_cli
):
    frames, classes = tmp_path / "frames.tsv", tmp_path / "classes.tsv"
    frames.write_text("vede\tPerception\nguarda\tPerception\n")
    classes.write_text("gatto\tanimal\nmare\tplace\nponte\tplace\n")
    model = train_preset(
        synthetic_treebank_directory,
        tmp_path / "model",
        "shi-chen",
        "--use-tags",
        frames=frames,
        classes=classes,
    )
    frames.unlink()
    classes.unlink()
    nlp = spacy.load(model, config={"components.shi_chen_parser.n": 5})
    member = nlp.get_pipe("shi_chen_parser").member
    assert member.n == 5 and member.model_names[-2:] == ["P3", "P4"]
    expected = [(1, "nsubj"), (1, "ROOT"), (3, "det"), (1, "obj"), (1, "punct")]
    assert (
        get_token_arcs(parse_example(nlp))
        == get_token_arcs(parse_example(pickle.loads(pickle.dumps(nlp))))
        == expected
    )
    status, out, _ = run_cli("parse", synthetic_treebank_directory / "dev.conllu", "--model", model)
    assert status == 0 and out.count("\troot\t") == 60
    with pytest.raises(InputError, match="add a tagger before the parser"):
        nlp("Anna vede il mare.")


def test_spacy_train_accepts_preset(synthetic_treebank_directory, tmp_path):
    paths = {
        "paths.train": str(synthetic_treebank_directory / "train.conllu"),
        "paths.dev": str(synthetic_treebank_directory / "dev.conllu"),
    }
    spacy_train(PROJECT_ROOT / "configs" / "shi-chen.cfg", tmp_path, overrides=paths)
    assert spacy.load(tmp_path / "model-best").meta["performance"]["dep_las"] > 0.9


def test_parser_is_ensemble_member_as_component_and_embedded(synthetic_treebank_directory):
    nlp = spacy.blank("it")
    nlp.add_pipe("shi_chen_parser", config={"n": 3})
    embedded = {"@misc": "spacy_ensemble.ShiChenParser.v1", "models": ["P1"]}
    nlp.add_pipe(
        "ensemble_parser", config={"members": {"shi_chen_parser": None, "embedded": embedded}}
    )
    nlp.initialize(
        lambda: TreebankCorpus(synthetic_treebank_directory / "dev.conllu", tags=True)(nlp)
    )
    doc = parse_example(nlp)
    assert_valid_trees(doc)
    assert set(doc._.parses) == {"shi_chen_parser", "embedded"} and doc[1].dep_ == "ROOT"


def test_network_cost_is_exact_and_stored(synthetic_treebank_directory, tmp_path):
    cost = train_preset(
        synthetic_treebank_directory,
        tmp_path / "cost",
        "shi-chen-cost",
        "--epochs",
        15,
        hidden_width=32,
    )
    model = train_preset(
        synthetic_treebank_directory,
        tmp_path / "model",
        "shi-chen",
        parsing_cost=cost,
        held_out=synthetic_treebank_directory / "dev.conllu",
    )
    shutil.rmtree(cost)
    parser = spacy.load(model).get_pipe("shi_chen_parser").member
    words, gold = generate_treebank(20, seed=2)
    assert match_labeled_arcs(gold, parser.parse(words)).mean() > 0.9
    assert parser.function_values(words, gold)[:, -3:].all()
    for i, trees in enumerate(parser.nbest(words)):
        expected = compute_tree_scores(parser, words.select_sentences(np.array([i])), trees)
        assert trees.scores == pytest.approx(expected, abs=1e-3)


def test_registered_member_takes_cost_from_embedded_parser(synthetic_treebank_directory, tmp_path):
    dev_path = synthetic_treebank_directory / "dev.conllu"
    encoder = {
        "@architectures": "spacy_ensemble.Encoder.v1",
        "embed_width": 16,
        "hidden_width": 16,
        "depth": 1,
    }
    network = {"@architectures": "spacy_ensemble.TransitionNetwork.v1", "encoder": encoder}
    members = {
        system: {"@misc": "spacy_ensemble.TransitionParser.v1", "model": network, "system": system}
        for system in ("swap", "arc_eager")
    }
    # A member on the shared encoder cannot be copied alone, so it must be skipped.
    upper_encoder = {"@architectures": "spacy_ensemble.UpperEncoder.v1", "hidden_width": 16}
    upper = members["arc_eager"] | {"model": network | {"encoder": upper_encoder}}
    config = {"members": {"a_upper": upper, **members}, "shared": encoder, "segmenter": None}
    nlp = spacy.blank("it")
    ensemble = nlp.add_pipe("ensemble_parser", config=config)
    nlp.initialize(lambda: TreebankCorpus(dev_path)(nlp))
    nlp.to_disk(tmp_path)
    config = {"@misc": "spacy_ensemble.ShiChenParser.v1", "n": 2, "models": []}
    config |= {"parsing_cost": str(tmp_path), "held_out": str(dev_path)}
    parser = spacy.registry.resolve({"member": config})["member"]
    parser.train(generate_treebank(20))
    words, _ = generate_treebank(5, seed=2)
    expected = ensemble.engine.embedded.members["arc_eager"].parse(words)
    actual = parser.grammar.network.parser.parse(words)
    assert actual.confidence == pytest.approx(expected.confidence, abs=1e-3)


def test_invalid_settings_give_one_line_error(synthetic_treebank_directory, tmp_path, run_cli):
    nlp = spacy.blank("it")
    nlp.to_disk(tmp_path / "blank")
    nlp.add_pipe("shi_chen_parser")
    nlp.to_disk(tmp_path / "untrained")
    (tmp_path / "swapped.tsv").write_text("animal\tgatto\n")
    arguments = (
        "train",
        synthetic_treebank_directory / "dev.conllu",
        "--no-dev",
        "--preset",
        "shi-chen",
        "-o",
        tmp_path / "out",
    )
    for setting, message in {
        "n=1001": "from 1 to 1000",
        f"classes={tmp_path / 'swapped.tsv'}": "no word in its first column",
        f"frames={tmp_path / 'lost.tsv'}": "lost.tsv: No such file",
        f"parsing_cost={tmp_path / 'blank'}": "parsing_cost: .* has no component",
        f"parsing_cost={tmp_path / 'untrained'}": "has no trained transition_parser",
        f"parsing_cost={tmp_path / 'lost'}": "cannot load",
    }.items():
        held_out = f"vars.held_out={synthetic_treebank_directory / 'dev.conllu'}"
        status, _, error = run_cli(*arguments, "--set", f"vars.{setting}", "--set", held_out)
        assert status == 1 and re.search(message, error.splitlines()[-1])


@pytest.mark.parametrize(
    "text",
    [
        "Gatto\tanimal\nNew York\tplace\ngatto\ttool\n",
        "\ufeff# word\tclass\r\ngatto\tanimal\r\n\r\nnew york\tplace",
        '"gatto"\t"animal"\t\t\n\t\t\t\n new york \tplace \t\t\n',
    ],
)
def test_read_classes_normalizes_bom_quotes_and_whitespace(tmp_path, text):
    (tmp_path / "classes.tsv").write_bytes(text.encode())
    assert read_classes(tmp_path / "classes.tsv") == {"gatto": "animal", "new york": "place"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"gatto\tanimal\nmare,place\n", ":2: expected a word, a tab and a class"),
        (b"gatto\tNOUN\tanimal\n", ":1: expected a word"),
        (b"\tanimal\n", ":1: expected a word"),
        (b"# nothing\n", "has no words"),
        ("gatto\tanimal\ncittà\tplace\n".encode("cp1252"), ":2: the text is not UTF-8"),
    ],
)
def test_read_classes_reports_line_of_error(tmp_path, content, message):
    (tmp_path / "classes.tsv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_classes(tmp_path / "classes.tsv")


def test_benchmark_script_builds_class_files(tmp_path):
    for name, text in {
        "opencc/TSPhrases.txt": "# none\n",
        "opencc/TSCharacters.txt": "買\t买\n書\t书\n",
        "wordnet30/synsets.tsv": "1-n\tnoun.artifact\t_\tbook\n2-a\tadj.all\t_\tgood\n",
        "omw/cow-cmn.tab": "1-n\tcmn:lemma\t书\n1-n\tcmn:lemma\tGAP!\n",
        "omw/wikt-cmn.tab": "2-a\tcmn:lemma\t好+的\n",
        "propbank/en-lemma-roleset-framenet.tsv": "buy\tv\tbuy.01\tCommerce_buy\n",
        "up_frames/zh-verb-roleset.tsv": "买\tbuy.01\n购\tbuy.01\n",
        "train.conllu": format_conllu("1 買 _ VERB", "2 書 _ NOUN"),
        "test.conllu": format_conllu("1 购 _ VERB", "2 好 _ ADJ"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    files = tmp_path / "train.conllu", tmp_path / "test.conllu"
    run_module("benchmarks.shi_chen_classes", tmp_path, *files, "-o", tmp_path, cwd=PROJECT_ROOT)
    assert read_classes(tmp_path / "frames.tsv") == {"買": "Commerce_buy"}
    assert read_classes(tmp_path / "classes.tsv") == {"書": "noun.artifact", "好": "adj.all"}


def test_workflow_writes_result_tables(tmp_path):
    shutil.copy(PROJECT_ROOT / "project.yml", tmp_path)
    for name in "configs", "benchmarks":
        shutil.copytree(PROJECT_ROOT / name, tmp_path / name)
    shutil.copytree(SAMPLE, tmp_path / "my treebank")
    (tmp_path / "my classes.tsv").write_text("ferry\tvehicle\nharbour\tplace\n")
    settings = {"chinese_folder": "my treebank", "chinese_treebank": "en_sample"}
    settings |= {"chinese_lang": "en", "classes": "my classes.tsv", "set": "vars.hidden_width=32"}
    overrides = [x for key, value in settings.items() for x in (f"--vars.{key}", value)]
    run_module("spacy", "project", "run", "shi-chen", ".", *overrides, cwd=tmp_path)
    counts = (tmp_path / "metrics" / "shi-chen" / "counts.txt").read_text("utf-8")
    assert "Table 2" in counts and "P3 is empty" in counts and "P4 is empty" not in counts
    assert float(re.findall(r"DE refinement +([\d.]+)", counts)[0]) > 40
    assert "n = 50, all models" in (tmp_path / "metrics" / "shi-chen" / "neural.txt").read_text()


def test_documentation_examples_run(capsys, monkeypatch):
    monkeypatch.chdir(PROJECT_ROOT)
    blocks = re.findall(
        r"```python\n(.*?)```", (PROJECT_ROOT / "docs/shi-chen.md").read_text("utf-8"), re.S
    )
    exec("\n".join(blocks), {})
    assert "nsubj" in capsys.readouterr().out
