"""`parse --enhanced` and `token._.enhanced_deps`."""

import json
import re

import spacy
from spacy.tokens import DocBin

from spacy_ensemble.enhanced.graph import build_graph
from spacy_ensemble.pipes import enhanced
from spacy_ensemble.pipes.extensions import Tree

from ..commands import run_command
from ..helpers import assert_passes_udvalidate
from ..synthetic_treebank import generate_conllu, parse_conll_text

TEXT = "Anna vede il gatto al Colosseo."
ENGLISH_TEXT = "The man who lives in Rome wants to sing and dance."


def format_deps(doc):
    return [" ".join(f"{head}:{label}" for head, label in x._.enhanced_deps) for x in doc]


def test_tokens_have_the_arcs_of_their_words(nlp):
    doc = nlp.make_doc(f"{TEXT}\n\n{TEXT}")
    doc[-2]._.fixed_head, doc[-2]._.fixed_dep = doc[-6], "obl"
    assert format_deps(nlp(doc))[7:] == [
        *("", "vede:nsubj", "vede:root", "gatto:det", "vede:obj"),
        *("Colosseo:case Colosseo:det", "vede:obl:a", "vede:punct"),
    ]
    assert nlp.make_doc(TEXT)[0]._.enhanced_deps is None


def test_a_graph_is_built_once_when_its_sentence_is_read(nlp, monkeypatch):
    calls = []
    monkeypatch.setattr(enhanced, "build_graph", lambda *x: calls.append(x) or build_graph(*x))
    doc = nlp(f"{TEXT}\n\n" * 3)
    assert not calls
    assert doc[-2]._.enhanced_deps == [(doc[-2].head, "punct")] and len(calls) == 1
    format_deps(doc)
    assert len(calls) == 4


def test_builtin_model_follows_its_treebank(run_cli, tmp_path):
    (path := tmp_path / "in.txt").write_text(ENGLISH_TEXT)
    (sentence,) = parse_conll_text(run_command(run_cli, "parse", path, "--enhanced"))
    deps = dict(zip(sentence.get_column("form"), sentence.get_column("deps"), strict=True))
    assert deps["man"] == "4:nsubj|7:nsubj|9:nsubj:xsubj|11:nsubj:xsubj"
    assert (deps["who"], deps["Rome"], deps["dance"]) == ("2:ref", "4:obl:in", "7:xcomp|9:conj:and")
    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble_parser")
    assert "obl:in" in enhanced.get_conventions(nlp.vocab).relations


def test_training_stores_the_conventions(synthetic_treebank_directory, run_cli, tmp_path):
    sentences = parse_conll_text(generate_conllu(20))
    for row in (row for sentence in sentences for row in sentence.words):
        row[8] = f"{row[6]}:{row[7]}" + ":su" * (row[7] == "obl")
    (path := tmp_path / "train.conllu").write_text("".join(map(str, sentences)))
    options = "--lang", "it", "--no-dev", "--epochs", 1, "-o", tmp_path / "model"
    preset = synthetic_treebank_directory / "narrow.cfg"
    run_command(run_cli, "train", path, "--preset", preset, *options)
    relations = enhanced.get_conventions(spacy.load(tmp_path / "model").vocab).relations
    assert "obl:su" in relations and "obl:a" not in relations


def test_each_nbest_tree_has_a_separate_graph(run_cli, model_directory, tmp_path):
    (path := tmp_path / "in.txt").write_text(TEXT)
    options = "--model", model_directory, "--enhanced"
    run_command(run_cli, "parse", path, *options, "--nbest", 4, "-o", tmp_path / "best.conllu")
    output = (tmp_path / "best.conllu").read_text()
    expected = run_command(run_cli, "parse", tmp_path / "best.conllu", *options, "--keep-arcs")
    graphs, expected_graphs = (
        [tuple(x.get_column("deps")) for x in parse_conll_text(text)] for text in (output, expected)
    )
    assert graphs == expected_graphs and len(set(graphs)) == 4
    assert_passes_udvalidate(tmp_path / "best.conllu")


def test_an_input_graph_is_replaced(run_cli, model_directory, tmp_path):
    rows = "1 va 0 root 0:root|1.1 va _ _ 1:conj|2 a 3 case 3:case|3 Roma 1 obl 1.1:obl".split("|")
    template = "{}\t{}\t_\t_\t_\t_\t{}\t{}\t{}\t_\n"
    (path := tmp_path / "in.conllu").write_text("".join(template.format(*x.split()) for x in rows))
    command = "parse", path, "--model", model_directory, "--keep-arcs", "--enhanced"
    output = run_command(run_cli, *command)
    assert re.findall(r"(?m)^\d.*\t(.*)\t_$", output) == ["0:root", "3:case", "1:obl:a"]
    assert "\t1:obl\t" in run_command(run_cli, *command, "--no-case-markers")


def test_json_lines_and_docbins_have_the_graph(run_cli, tmp_path):
    (path := tmp_path / "in.txt").write_text("She has moved to the city.")
    options = "--enhanced", "--no-case-markers"
    record = json.loads(run_command(run_cli, "parse", path, *options, "--to", "jsonl"))
    assert record["tokens"][5]["words"][0]["enhanced_deps"] == [[3, "obl"]]

    run_command(run_cli, "parse", path, *options, "-o", tmp_path / "out.spacy")
    (doc,) = DocBin().from_disk(tmp_path / "out.spacy").get_docs(spacy.blank("xx").vocab)
    assert format_deps(doc)[5] == "moved:obl"
    words = [word for token in doc for word in token._.syntactic_words]
    Tree([x.head for x in words], ["iobj", *(x.dep for x in words[1:])], 1).apply(doc[:])
    assert format_deps(doc)[0] == "moved:iobj"
