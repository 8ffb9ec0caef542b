"""The formats `lines` and `tokens`, `--offsets`, English contractions and Penn escapes."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.batch import long_texts, runner
from spacy_ensemble.batch.sources import iter_chunks
from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.inputs import convert_text_or_conll
from spacy_ensemble.formats.offsets import OffsetWriter
from spacy_ensemble.formats.texts import read_json_lines
from spacy_ensemble.layers.features import FORM_SLOT, compute_spelling_keys, unescape_words
from spacy_ensemble.types import Words

from ..commands import run_command, run_failing_command
from ..helpers import assert_passes_udvalidate, run_module
from ..synthetic_treebank import parse_conll_text

TEXT = "\ufeff \r\n Luca apre\tla  porta. Anna vede\r\nil cafe\u0301.\r\n\r\n  𝔸 |\xa0x\u2028y\r"
ESCAPES = {"s": " ", "t": "\t", "r": "\r", "n": "\n", "p": "|", "\\": "\\"}


@pytest.fixture
def parse_text(run_cli, model_directory, tmp_path):
    def parse_content(content, *options, name="in.txt"):
        (tmp_path / name).write_bytes(content.encode())
        return run_command(run_cli, "parse", tmp_path / name, "--model", model_directory, *options)

    return parse_content


def get_token_forms(output):
    return [[token.form for token in sentence.tokens] for sentence in parse_conll_text(output)]


def unescape_spacing(value):
    return re.sub(r"\\(u....|.)", lambda x: ESCAPES.get(x[1]) or chr(int(x[1][1:], 16)), value)


def rebuild_text(output, text):
    """Return the text that the offsets into `text` and the spacing in `output` describe."""
    parts = []
    for misc in re.findall(r"[^\t]*TokenRange=[^\n]*", output):
        values = dict(attribute.split("=") for attribute in misc.split("|"))
        start, end = map(int, values["TokenRange"].split(":"))
        after = values.get("SpacesAfter", "" if "SpaceAfter" in values else " ")
        parts += [
            unescape_spacing(values.get("SpacesBefore", "")),
            text[start:end],
            unescape_spacing(after),
        ]
    return "".join(parts)


def test_each_line_is_one_sentence_and_a_blank_line_ends_a_paragraph(parse_text):
    output = parse_text(" Luca dorme. Anna dorme.\r\nAnna\n\n\nvede il gatto", "--format", "lines")
    assert re.findall(r"# (newpar|text.*)", output) == [
        *("newpar", "text = Luca dorme. Anna dorme.", "text = Anna"),
        *("newpar", "text = vede il gatto"),
    ]


def test_tokens_are_kept_and_multiword_tokens_are_split(parse_text):
    output = parse_text("Anna,\tapre  10\xa0000 porte al mare. (x)\n", "--format", "tokens")
    assert get_token_forms(output) == [["Anna,", "apre", "10 000", "porte", "al", "mare.", "(x)"]]
    output = parse_text("Luca apre la porta al mare .\n".replace(" ", "\xa0"), "--format", "tokens")
    assert "5-6\tal\t" in output


@pytest.mark.parametrize("text_format", ["lines", "tokens"])
def test_json_lines_output_has_a_record_for_each_line(parse_text, text_format):
    options = "--format", text_format, "--to", "jsonl"
    output = parse_text("Luca dorme . Anna\n\nvede\n", *options)
    records = list(map(json.loads, output.splitlines()))
    assert [(x["text"], len(x["sents"])) for x in records] == [
        ("Luca dorme . Anna", 1),
        ("vede", 1),
    ]
    assert parse_text(" \n", *options) == ""


def test_directory_search_reads_text_files_in_the_given_format(run_cli, model_directory, tmp_path):
    (tmp_path / "a.txt").write_text("Luca dorme\nAnna dorme\n")
    (tmp_path / "b.jsonl").write_text('{"text": "x"}\n')
    output = run_command(
        run_cli, "parse", tmp_path, "--model", model_directory, "--format", "lines"
    )
    assert get_token_forms(output) == [["Luca", "dorme"], ["Anna", "dorme"]]


def test_other_commands_get_lines_as_passages_and_tokens_as_words(tmp_path):
    (path := tmp_path / "a.txt").write_text("a, b\nc\n\n")
    converters = {
        "convert_paragraphs": list,
        "convert_sentences": lambda sentences: [x.get_column("form") for x in sentences],
    }
    assert convert_text_or_conll(path, "lines", "utf-8", **converters) == ["a, b\n", "c\n\n"]
    assert convert_text_or_conll(path, "tokens", "utf-8", **converters) == [["a,", "b"], ["c"]]


@pytest.mark.parametrize("text_format", ["text", "lines", "tokens"])
def test_offsets_and_spacing_restore_the_file(parse_text, text_format, monkeypatch):
    text = TEXT + "\n" + TEXT + "Luca apre la porta.\r\n" * 30 + "Fine"
    monkeypatch.setattr(long_texts, "MAX_PART_LENGTH", 400)
    output = parse_text(text, "--format", text_format, "--offsets")
    assert rebuild_text(output, text) == text.replace("\ufeff", "")
    assert output.endswith(f"SpaceAfter=No|TokenRange={len(text) - 4}:{len(text)}\n\n")

    plain_output = parse_text(text, "--format", text_format)
    rows, plain_rows = (re.findall(r"(?m)^\d.*\t", x) for x in (output, plain_output))
    assert rows == plain_rows

    monkeypatch.setattr(runner, "iter_chunks", lambda *arguments: iter_chunks(*arguments[:2], 1))
    assert parse_text(text, "--format", text_format, "--offsets") == output


def test_offsets_of_standard_input_are_the_same_in_worker_processes(parse_text, model_directory):
    options = "--model", model_directory, "--offsets", "--jobs", 2
    output = run_module("spacy_ensemble", "parse", "-", *options, input=TEXT, encoding="utf-8")
    assert output.split("\n")[1:] == parse_text(TEXT, "--offsets").split("\n")[1:]


def test_offsets_restart_in_each_document(run_cli, model_directory, tmp_path):
    (tmp_path / "a.txt").write_text("Luca dorme.")
    (tmp_path / "b.jsonl").write_text('{"text": "Anna dorme."}\n{"text": "Anna\\r\\nvede"}\n')
    paths, output_path = [tmp_path / "a.txt", tmp_path / "b.jsonl"], tmp_path / "out.conllu"
    run_command(
        run_cli, "parse", *paths, "--model", model_directory, "--offsets", "-o", output_path
    )
    output = output_path.read_text()
    assert output.count("TokenRange=0:4") == output.count("# newdoc") == 3
    assert f"# newdoc id = {paths[0]}\n" in output and "SpacesAfter=|TokenRange=6:10\n" in output
    assert_passes_udvalidate(output_path)


def test_offsets_are_written_as_udpipe_writes_them():
    udpipe = pytest.importorskip("ufal.udpipe")
    text = "  Hi there,\tyou.  Go |on.\r\n\r\nNext\xa0𝔸 one.\n\n \nEnd."
    tokenizer = udpipe.InputFormat.newGenericTokenizerInputFormat("ranges")
    tokenizer.setText(text)
    output_format, expected = udpipe.OutputFormat.newConlluOutputFormat(), ""
    while tokenizer.nextSentence(udpipe_sentence := udpipe.Sentence()):
        expected += output_format.writeSentence(udpipe_sentence)
    writer, sentences = OffsetWriter(text, 0, "", is_last=True), parse_conll_text(expected)
    for sentence in sentences:
        sentence.set_column("misc", ["_"] * len(sentence.words))
        writer.add_offsets(sentence)
    assert "".join(map(str, sentences)) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("in.conllu", ["--offsets"], "--offsets requires input that has a text"),
        ("in.txt", ["--offsets", "--to", "jsonl"], "cannot store --offsets"),
        ("in.txt", ["--enhanced", "--to", "conllx"], "cannot store --enhanced"),
        ("in.txt", ["--use-tags"], "--use-tags requires input that has tags"),
    ],
)
def test_options_that_a_format_cannot_serve_are_errors(run_cli, tmp_path, name, options, message):
    (tmp_path / name).touch()
    assert message in run_failing_command(run_cli, "parse", tmp_path / name, *options)


@given(st.lists(st.sampled_from(['"text"', '"a"', "{", "}", ":", ",", " ", "[1]", '"text":""'])))
def test_json_lines_reader_accepts_what_json_accepts(pieces):
    line = '{"text": "x"' + "".join(pieces) + "}"
    try:
        members = json.loads(line, object_pairs_hook=list)
    except ValueError:
        members = None
    if members is None or len(dict(members)) < len(members):
        with pytest.raises(InputError):
            list(read_json_lines([line], ""))
    else:
        ((text, fields),) = read_json_lines([line], "")
        assert {"text": text} | {k: json.loads(x) for k, x in fields.items()} == json.loads(line)


def test_english_contractions_have_range_rows(run_cli, tmp_path):
    (path := tmp_path / "in.txt").write_text("I don't know Ann's name, and I can't.\n")
    run_command(run_cli, "parse", path, "--offsets", "-o", tmp_path / "out.conllu")
    output = (tmp_path / "out.conllu").read_text()
    assert re.findall(r"(?m)^(\d+-\d+)\t(\S+).*\t(.*)", output) == [
        ("2-3", "don't", "TokenRange=2:7"),
        ("5-6", "Ann's", "TokenRange=13:18"),
        ("11-12", "can't", "SpaceAfter=No|TokenRange=31:36"),
    ]
    assert re.search(r"(?m)^2\tdo\t.*\t_\n3\tn't\t.*\t_$", output)
    assert_passes_udvalidate(tmp_path / "out.conllu")
    tokens = json.loads(run_command(run_cli, "parse", path, "--to", "jsonl"))["tokens"]
    assert [[word["text"] for word in x["words"]] for x in tokens[1:3]] == [["do"], ["n't"]]


def test_penn_escapes_parse_as_their_characters(run_cli, tmp_path):
    escaped = "Ann -LRB- my `` friend '' -RRB- ate 1\\/2 of it -LSB- sic -RSB- ."
    (path := tmp_path / "in.txt").write_text(
        f'{escaped}\nAnn ( my " friend " ) ate 1/2 of it [ sic ] .'
    )
    first, second = parse_conll_text(run_command(run_cli, "parse", path, "--format", "tokens"))
    assert first.get_column("form") == escaped.split()
    for name in "upos", "head", "deprel":
        assert first.get_column(name) == second.get_column(name)


@pytest.mark.parametrize(
    ("known_forms", "expected"),
    [([], ["(", '"', "1/2"]), (["``"], ["(", "``", "1/2"]), (["-RRB-"], ["-LRB-", "``", "1\\/2"])],
)
def test_a_model_that_was_trained_on_escapes_gets_them(known_forms, expected):
    known_keys = np.sort(compute_spelling_keys(["a", *known_forms])[:, FORM_SLOT])
    words = unescape_words(Words.from_forms([["-LRB-", "``", "1\\/2"]]), known_keys)
    assert words.forms.strings() == expected
