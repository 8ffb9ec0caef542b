"""CoNLL-U Plus, stale annotation and `--retag`, through the commands."""

import json
from functools import partial

import pytest

from spacy_ensemble.pipes import base

from .. import commands
from ..helpers import assert_passes_udvalidate
from ..synthetic_treebank import format_conllu, generate_conllu, parse_conll_text
from .test_commands import clear_columns

STANDARD_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
PLUS_COLUMNS = "FORM MISC ID DEPREL HEAD MY:NE UPOS FEATS LEMMA XPOS DEPS"
ENHANCED = format_conllu(
    "1 Anna Anna PROPN SP _ 2 nsubj 2:nsubj|2.1:nsubj",
    "2 vede vedere VERB V _ 0 root 0:root",
    "2.1 vede vedere VERB V _ _ _ 2:conj",
    "3 Luca Luca PROPN SP _ 2 obj 2:obj",
)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(base, "BATCH_TOKENS", 100)


@pytest.fixture
def run_command(run_cli):
    return partial(commands.run_command, run_cli)


def write_file(path, text):
    path.write_text(text, "utf-8")
    return path


def format_plus(text, columns=PLUS_COLUMNS):
    """Return CoNLL-U `text` with these columns. MY:NE holds the FORM in upper case."""
    lines = [f"# global.columns = {columns}"]
    for line in text.split("\n"):
        if "\t" in line:
            cells = dict(zip(STANDARD_COLUMNS.split(), line.split("\t"), strict=True))
            line = "\t".join(cells.get(name, cells["FORM"].upper()) for name in columns.split())
        lines.append(line)
    return "\n".join(lines)


def add_comments(*sentences):
    return "".join(
        f"# sent_id = s{i}\n# text = Anna vede Luca\n{x}" for i, x in enumerate(sentences)
    )


@pytest.mark.parametrize("options", [[], ["--confidence", "--nbest", 3], ["--retag"]])
def test_parse_writes_plus_columns_in_every_chunk(run_command, model_directory, tmp_path, options):
    plain = write_file(tmp_path / "a.conllu", generate_conllu(60))
    plus = write_file(tmp_path / "a.conllup", format_plus(generate_conllu(60)))
    expected = format_plus(run_command("parse", plain, "--model", model_directory, *options))
    assert run_command("parse", plus, "--model", model_directory, *options) == expected


def test_inputs_with_different_headers_share_one_output(run_command, model_directory, tmp_path):
    text = generate_conllu(30)
    plain = write_file(tmp_path / "a.conllu", text)
    other_columns = f"{STANDARD_COLUMNS} MY:NE"
    plus = write_file(tmp_path / "b.conllup", format_plus(text, other_columns) + format_plus(text))
    output = tmp_path / "out.conllup"
    run_command("parse", plain, plus, plain, "--model", model_directory, "-o", output)
    parsed = run_command("parse", plain, "--model", model_directory)
    all_columns = STANDARD_COLUMNS, other_columns, PLUS_COLUMNS, STANDARD_COLUMNS
    assert output.read_text("utf-8") == "".join(format_plus(parsed, x) for x in all_columns)


def test_parse_adds_missing_columns(run_command, model_directory, tmp_path):
    source = write_file(tmp_path / "a.conllup", "# global.columns = FORM MY:NE\nAnna\tPER\n#\tO\n")
    run_command(
        "parse", source, "--model", model_directory, "--confidence", "-o", f"{tmp_path}/out/"
    )
    (sentence,) = parse_conll_text((tmp_path / "out" / "a.conllup").read_text("utf-8"))
    assert sentence.comments[0] == "# global.columns = ID FORM MY:NE HEAD DEPREL MISC"
    assert [(row[1], row[10]) for row in sentence.words] == [("Anna", "PER"), ("#", "O")]
    assert sentence.get_column("head").count("0") == 1
    assert all("HeadConfidence=" in misc for misc in sentence.get_column("misc"))


def test_convert_combine_and_evaluate_read_plus_columns(run_command, tmp_path):
    text = generate_conllu(5)
    plain = write_file(tmp_path / "a.conllu", text)
    plus = write_file(tmp_path / "a.conllup", format_plus(text))
    assert run_command("convert", plus) == format_plus(text)
    assert run_command("combine", plus, plain) == format_plus(text)
    for target in "conllx", "conll09", "jsonl":
        expected = run_command("convert", plain, "--to", target)
        assert run_command("convert", plus, "--to", target) == expected
    report = json.loads(run_command("evaluate", plain, plus, "--json"))
    assert report["systems"][str(plus)]["las"] == 100
    run_command("convert", plain, "-o", tmp_path / "b.conllup")
    assert (tmp_path / "b.conllup").read_text("utf-8") == format_plus(text, STANDARD_COLUMNS)


@pytest.mark.parametrize("command", ["parse", "combine"])
def test_new_tree_removes_stale_annotation(run_command, model_directory, tmp_path, command):
    text = "".join(
        f"# sent_id = {sent_id}\n# text = Anna vede Luca\n{comments}{ENHANCED}"
        for sent_id, comments in [
            ("a", "# rank = 1\n# probability = 0.9\n"),
            ("a-rank2", "# rank = 2\n# probability = 1e-05\n"),
            ("my-rank2", ""),
        ]
    )
    source, output = write_file(tmp_path / "a.conllu", text), tmp_path / "out.conllu"
    options = ["--model", model_directory] if command == "parse" else [source]
    run_command(command, source, *options, "-o", output)
    assert_passes_udvalidate(output)
    sentences = parse_conll_text(output.read_text("utf-8"))
    assert [x.metadata["sent_id"] for x in sentences] == ["a", "a-copy2", "my-rank2"]
    for sentence in sentences:
        assert set(sentence.metadata) == {"sent_id", "text"}
        assert [row[8] for row in sentence.rows] == ["_"] * 3


def test_parse_removes_projective_tree(run_command, model_directory, tmp_path):
    text = format_conllu("1 Anna _ X _ _ 0 root 0 root", "2 vede _ X _ _ 1 flat 1 flat")
    output = run_command(
        "parse", write_file(tmp_path / "a.conll", text), "--model", model_directory
    )
    assert [row[8:] for row in parse_conll_text(output)[0].rows] == [["_", "_"]] * 2


def test_keep_arcs_keeps_the_graph_of_unchanged_trees(run_command, model_directory, tmp_path):
    unparsed = clear_columns(ENHANCED, "head", "deprel")
    source = write_file(tmp_path / "a.conllu", add_comments(ENHANCED, *[unparsed] * 80, ENHANCED))
    output = tmp_path / "out.conllu"
    run_command(
        "parse", source, "--model", model_directory, "--keep-arcs", "--nbest", 2, "-o", output
    )
    assert_passes_udvalidate(output)
    first, *changed, last = parse_conll_text(output.read_text("utf-8"))
    assert first.rows == last.rows == parse_conll_text(ENHANCED)[0].rows
    assert len(changed) == 160
    assert all(row[8] == f"{row[6]}:{row[7]}" for sentence in changed for row in sentence.rows)

    write_file(source, add_comments(unparsed))
    (sentence,) = parse_conll_text(
        run_command("parse", source, "--model", model_directory, "--keep-arcs")
    )
    assert [row[8] for row in sentence.rows] == ["_"] * 3


def test_keep_arcs_reports_the_line_of_an_unknown_label(run_cli, model_directory, tmp_path):
    source = write_file(tmp_path / "a.conllu", format_conllu("1 vede", "2 Anna _ _ _ _ 1 nsbj"))
    status, _, error = run_cli("parse", source, "--model", model_directory, "--keep-arcs")
    assert status == 1 and "a.conllu:2:" in error and "nsbj" in error and "nsubj" in error


@pytest.mark.parametrize("option", ["--retag", "--retag-if-supported"])
@pytest.mark.parametrize("target", ["conllu", "conll09", "jsonl"])
def test_retag_copies_no_tag_or_lemma(run_command, model_directory, tmp_path, option, target):
    text = format_conllu("1 Anna a SYM S Foreign=Yes", "2 vede v SYM S Foreign=Yes")
    tagged = write_file(tmp_path / "a.conllu", text)
    untagged = write_file(tmp_path / "b.conllu", format_conllu("1 Anna", "2 vede"))
    expected = run_command("parse", untagged, "--model", model_directory, "--to", target)
    assert "VERB" in expected
    assert (
        run_command("parse", tagged, "--model", model_directory, "--to", target, option) == expected
    )


def test_retag_with_a_model_that_reads_tags(
    run_cli, run_command, train_synthetic_model, synthetic_treebank_directory, tmp_path
):
    model = train_synthetic_model(tmp_path / "model", "--no-dev", "--epochs", 1, "--use-tags")
    arguments = "parse", synthetic_treebank_directory / "dev.conllu", "--model", model
    status, output, error = run_cli(*arguments, "--retag")
    assert (status, output) == (1, "") and "--use-tags" in error
    assert run_command(*arguments, "--retag-if-supported") == run_command(*arguments)
