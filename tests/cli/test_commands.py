"""`parse`, `convert` and `evaluate` on each input and output format."""

import json
from functools import partial

import pytest
import spacy
from spacy.tokens import DocBin

from ..commands import run_command, run_failing_command
from ..formats.test_conll import FULL_FEATURED_SENTENCE
from ..helpers import assert_passes_udvalidate, run_module
from ..synthetic_treebank import format_conllu, parse_conll_text


@pytest.fixture
def write_file(tmp_path):
    def write_text(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write_text


@pytest.fixture
def run_parse(run_cli, model_directory):
    return partial(run_command, run_cli, "parse", "--model", model_directory)


@pytest.fixture
def dev_path(synthetic_treebank_directory):
    return synthetic_treebank_directory / "dev.conllu"


def compute_scores(run_cli, gold, system, non_tree_count=0):
    """Return the scores of the file `system`, which must have `non_tree_count` non-trees."""
    report = json.loads(run_command(run_cli, "evaluate", gold, system, "--json"))
    scores = report["systems"][str(system)]
    assert scores.pop("non_trees", 0) == non_tree_count
    return {name: score for name, score in scores.items() if score is not None}


def clear_columns(text, *columns):
    sentences = parse_conll_text(text)
    for sentence in sentences:
        for name in columns:
            sentence.set_column(name, ["_"] * len(sentence.words))
    return "".join(map(str, sentences))


def test_parse_predicts_trees_and_tags(run_cli, model_directory, dev_path, write_file, tmp_path):
    text = clear_columns(dev_path.read_text("utf-8"), "upos", "feats", "head", "deprel")
    source, output = write_file("in.conllu", text), tmp_path / "out.conllu"
    assert run_cli("parse", source, "--model", model_directory, "-o", output) == (0, "", "")
    assert_passes_udvalidate(output)
    assert min(compute_scores(run_cli, dev_path, output).values()) > 98


@pytest.mark.parametrize("method", ["vote", "switch", "reparse"])
def test_parse_preserves_unpredicted_columns(run_parse, write_file, method):
    text = FULL_FEATURED_SENTENCE
    output = run_parse(write_file("a.conllu", text), "--method", method)
    basic = "".join(line for line in text.splitlines(True) if not line.startswith("5.1"))
    assert clear_columns(output, "head", "deprel") == clear_columns(basic, "head", "deprel", "deps")
    headless_path = write_file("b.conllu", clear_columns(text, "head"))
    assert run_parse(headless_path, "--method", method) == output


@pytest.mark.parametrize("suffix", [".conll", ".conll09", ".spacy"])
def test_convert_round_trip_preserves_treebank(run_cli, dev_path, tmp_path, suffix):
    converted, restored = tmp_path / f"converted{suffix}", tmp_path / "restored.conllu"
    run_command(run_cli, "convert", dev_path, "-o", converted)
    run_command(run_cli, "convert", converted, "--to", "conllu", "-o", restored)
    assert_passes_udvalidate(restored)
    assert set(compute_scores(run_cli, dev_path, restored).values()) == {100}
    if suffix == ".spacy":
        assert restored.read_bytes() == dev_path.read_bytes()


def test_conll_2009_output_is_scored_on_its_predicted_tree(
    run_cli, run_parse, write_file, tmp_path
):
    text = format_conllu("1 Anna _ X _ _ 0 root", "2 vede _ X _ _ 1 flat")
    gold, parsed = tmp_path / "gold.conll09", tmp_path / "parsed.conll09"
    run_command(run_cli, "convert", write_file("gold.conllu", text), "-o", gold)
    run_parse(gold, "-o", parsed)
    assert compute_scores(run_cli, parsed, parsed)["las"] < 100
    error = run_failing_command(run_cli, "convert", parsed)
    assert "parsed.conll09:" in error and "--tree" in error
    assert run_command(run_cli, "convert", parsed, "--tree", "gold").endswith(text)


def test_file_with_empty_nodes_scores_100_against_itself(run_cli, write_file):
    path = write_file("a.conllu", FULL_FEATURED_SENTENCE)
    assert set(compute_scores(run_cli, path, path).values()) == {100}


def test_scores_equal_those_of_udeval(run_cli, data_directory):
    udeval = pytest.importorskip("udtools.udeval")
    gold = data_directory / "treebanks" / "it_partut" / "it_partut-ud-test.conllu"
    system = data_directory / "parser-outputs" / "udpipe-test.conllu"
    expected = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, system)))
    actual = compute_scores(run_cli, gold, system)
    for name in "uas", "las", "clas":
        assert actual[name] == round(100 * expected[name.upper()].f1, 2)
    assert expected["UPOS"].f1 == 1 and "upos" not in actual  # The parser copied the gold tags.
    mate_output = data_directory / "parser-outputs" / "mate-test.conll09"
    assert compute_scores(run_cli, gold, mate_output, non_tree_count=1)["las"] == 89.78


def test_evaluate_reports_first_word_mismatch(run_cli, write_file):
    gold, system = (
        write_file(f"{x}.conllu", format_conllu("1 a _ _ _ _ 0 root", f"2 {x} _ _ _ _ 1 dep"))
        for x in "bc"
    )
    assert "c.conllu:2: the word is 'c'" in run_failing_command(run_cli, "evaluate", gold, system)


def test_raw_text_gives_valid_conllu(run_cli, run_parse, dev_path, write_file, tmp_path):
    sentences, output = parse_conll_text(dev_path.read_text("utf-8")), tmp_path / "out.conllu"
    text = "\n".join(sentence.metadata["text"] for sentence in sentences)
    run_parse(write_file("in.txt", f"\ufeff{text}"), "-o", output)
    assert_passes_udvalidate(output)
    assert min(compute_scores(run_cli, dev_path, output).values()) > 98


def test_conllu_output_normalizes_whitespace_and_has_multiword_tokens(model_directory):
    text = "Go\tnow\n\nAnna vuole vederlo!"
    output = run_module("spacy_ensemble", "parse", "-", "--model", model_directory, input=text)
    first, second = parse_conll_text(output)
    assert first.get_column("form") == ["Go", "now"] and first.metadata["text"] == "Go now"
    assert second.rows[2] == ["3-4", "vederlo", *"_" * 7, "SpaceAfter=No"]


def test_json_lines_output_preserves_text_and_fields(run_parse, write_file):
    records = [{"id": "a\n1", "text": "Luca apre  la porta al mare.", "n": [1]}, {"text": ""}]
    path = write_file("in.jsonl", "\n".join(map(json.dumps, records)))
    json_docs = list(map(json.loads, run_parse(path, "--to", "jsonl").splitlines()))
    for record, json_doc in zip(records, json_docs, strict=True):
        assert record.items() <= json_doc.items()
    forms = [[word["text"] for word in token["words"]] for token in json_docs[0]["tokens"][2:6]]
    assert forms == [[], ["la"], ["porta"], ["a", "il"]]
    assert run_parse(path).startswith("# newdoc id = a 1\n")


def test_docbin_output_equals_pipeline_output(run_parse, nlp, tmp_path):
    doc = nlp.make_doc("Luca apre la porta al mare.")
    doc.ents = [doc.char_span(0, 4, "PER")]
    DocBin(docs=[doc]).to_disk(tmp_path / "in.spacy")
    run_parse(tmp_path / "in.spacy", "-o", tmp_path / "out.spacy")
    docbin = DocBin(store_user_data=True).from_disk(tmp_path / "out.spacy")
    (parsed,) = docbin.get_docs(spacy.blank("it").vocab)
    assert parsed.to_json() == nlp(doc).to_json() and parsed._.parses == doc._.parses


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "in.conllu",
            FULL_FEATURED_SENTENCE.encode() * 5000 + b"1\ttruncated",
            "in.conllu:65001: CoNLL-U has 10 columns",
        ),
        ("in.txt", "Ciao\nCittà\n".encode("latin-1"), "in.txt:2: the text is not UTF-8"),
        ("in.txt", "Ciao".encode("utf-16-le"), "in.txt:1: the line has a NUL"),
        ("in.txt", FULL_FEATURED_SENTENCE.encode(), "--format conllu"),
        ("in.spacy", b"nonsense", "in.spacy: the file is not a DocBin"),
        ("in.pdf", b"%PDF", "--format"),
        ("in.txt", None, "in.txt: No such file"),
    ],
    ids=range(7),
)
def test_bad_input_gives_one_line_and_preserves_output(
    run_cli, model_directory, write_file, tmp_path, name, content, message
):
    source, output = tmp_path / name, write_file("out.conllu", "old")
    if content:
        source.write_bytes(content)
    error = run_failing_command(run_cli, "parse", source, "--model", model_directory, "-o", output)
    assert message in error
    assert output.read_text() == "old" and len(list(tmp_path.glob("[!.]*"))) == 1 + bool(content)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.txt", ["--member", "graph"], "--member requires CoNLL"),
        ("a.conllu", ["--member", "graph", "--nbest", 2], "--member cannot be combined"),
        ("a.txt", ["--keep-arcs"], "--keep-arcs requires CoNLL"),
        ("a.spacy", ["--retag"], "--retag does not read a DocBin"),
        ("a.conll", ["--confidence"], "conllx cannot store --confidence"),
        ("a.txt", ["--nbest", 2, "--to", "jsonl"], "jsonl cannot store --nbest"),
    ],
)
def test_parse_rejects_conflicting_options(run_cli, write_file, name, options, message):
    assert message in run_failing_command(run_cli, "parse", write_file(name, ""), *options)


def test_encoding_option_decodes_input(run_parse, tmp_path):
    (tmp_path / "in.txt").write_bytes("Città".encode("cp1252"))
    assert "\tCittà\t" in run_parse(tmp_path / "in.txt", "--encoding", "cp1252")


def test_missing_model_gives_one_line(run_cli, dev_path, tmp_path):
    error = run_failing_command(run_cli, "parse", dev_path, "--model", tmp_path / "none")
    assert "cannot load" in error
