"""Plain text, JSON Lines and DocBin input: Unicode forms, long input and the user's fields."""

import json
import pickle
from unicodedata import normalize

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_ensemble.batch import long_texts
from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.texts import read_passages
from spacy_ensemble.segment.tokenizer import tokenize_text

from ..commands import run_command, run_failing_command
from ..helpers import assert_passes_udvalidate

TEXT = "Luca apre la porta al mare."
ACCENTED_TEXT = "José's café. (Việt Nam), 한국어. Perché?"
ROW = "1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n"
ENGLISH = spacy.blank("en")


@pytest.fixture
def run_parse(run_cli, model_directory, tmp_path):
    """Parse `content` as the file `name`. Return the output path, or the expected error."""

    def parse_content(name, content, output_name, should_fail=False):
        path, output_path = tmp_path / name, tmp_path / output_name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = "parse", path, "--model", model_directory, "-o", output_path
        if should_fail:
            return run_failing_command(run_cli, *arguments)
        run_command(run_cli, *arguments)
        return output_path

    return parse_content


def read_docs(path):
    return list(DocBin(store_user_data=True).from_disk(path).get_docs(spacy.blank("it").vocab))


def get_composed_tokens(doc):
    return [(normalize("NFC", token.text), token.norm_) for token in doc]


def test_nfd_gives_the_conllu_of_nfc_and_keeps_json_text(run_parse):
    text = normalize("NFD", ACCENTED_TEXT)
    actual = run_parse("nfd.txt", text, "nfd.conllu")
    assert actual.read_bytes() == run_parse("nfc.txt", ACCENTED_TEXT, "nfc.conllu").read_bytes()
    assert_passes_udvalidate(actual)
    assert json.loads(run_parse("nfd.txt", text, "nfd.jsonl").read_bytes())["text"] == text


@given(st.text("ae.'s( \n\u0301\u0323é한\u1112\u1161\u0958\u0344\u2000\u212b\u0385"))
def test_tokenize_text_preserves_any_text(text):
    assert tokenize_text(ENGLISH, text).text == text


def test_make_doc_composes_unless_another_component_is_trainable(model_directory):
    nlp, text = spacy.load(model_directory), normalize("NFD", ACCENTED_TEXT)
    nlp.tokenizer = nlp.tokenizer.rules  # The learned tokenizer always composes.
    expected = get_composed_tokens(nlp.tokenizer(ACCENTED_TEXT))
    assert get_composed_tokens(pickle.loads(pickle.dumps(nlp))(text)) == expected
    nlp.add_pipe("ner")
    host_tokens = get_composed_tokens(nlp.make_doc(text))
    assert host_tokens == get_composed_tokens(nlp.tokenizer(text)) != expected


@pytest.mark.parametrize("text", ["Wow" + "!" * 5000, "(" * 5000 + "a", "a:" * 5000, "'s" * 5000])
def test_tokenizer_searches_a_linear_number_of_characters(text):
    lengths, suffix_search = [], ENGLISH.tokenizer.suffix_search
    nlp = spacy.blank("xx")
    nlp.tokenizer.suffix_search = lambda x: lengths.append(len(x)) or suffix_search(x)
    lengths.clear()
    assert tokenize_text(nlp, text).text == text
    assert sum(lengths) < 100 * len(text) and max(lengths) <= 2100


@pytest.mark.parametrize(
    "text", ["Wow" + "!" * 300, f"(see http://example.com/{'a-b/' * 200}):", "x" * 9000, "-" * 300]
)
def test_long_strings_keep_their_tokens(text):
    assert get_composed_tokens(tokenize_text(ENGLISH, text)) == get_composed_tokens(ENGLISH(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"\n# generator = x\n\n# other\n{ROW}", "a.txt:5: this is CoNLL-U"),
        ("# x\n# global.columns = FORM ID\nGo\t1\n", "a.txt:2: this is CoNLL-U"),
        ("# sent_id = 1\n" + ROW.replace("\t", " "), "a.txt:2: this is CoNLL-U"),
        ("1" + "\t_" * 13, "--format conll09"),
    ],
)
def test_read_passages_rejects_conll(content, message):
    with pytest.raises(InputError, match=message):
        list(read_passages(content.splitlines(keepends=True), "a.txt", "text"))


@pytest.mark.parametrize("text", ["# text mining\n\n1 cup of tea\n", f"# Rows\nLike this:\n{ROW}"])
def test_read_passages_accepts_markdown(text):
    assert "".join(read_passages(text.splitlines(keepends=True), "a.txt", "text")) == text


def test_json_lines_keep_literals_and_can_be_parsed_again(run_parse):
    fields = f'{{"id": {"9" * 30}, "a": {{"b": [1e400, NaN, 0.{"123" * 9}, 1.10]}}, "ents": [1], '
    output = run_parse("a.jsonl", f'{fields}"text": "{TEXT}"}}', "b.jsonl").read_text("utf-8")
    assert output.startswith(fields)
    stale_output = output.replace('"nsubj"', '"dep"')
    assert run_parse("c.jsonl", stale_output, "d.jsonl").read_text("utf-8") == output
    annotated_output = output.replace('"words"', '"note": 1, "words"', 1)
    assert "rename that field" in run_parse(
        "e.jsonl", annotated_output, "f.jsonl", should_fail=True
    )


@pytest.mark.parametrize(
    ("field", "output_name", "cause"),
    [
        ('"tokens": ["Luca"]', "b.jsonl", "field 'tokens'"),
        ('"sents": [{"start": 0, "end": 4}]', "b.jsonl", "field 'sents'"),
        ('"a": {"b": 1, "b": 2}', "b.jsonl", "duplicate key 'b'"),
        (f'"id": {"9" * 30}', "b.spacy", "64-bit integer"),
        ('"a": [1e400]', "b.spacy", "64-bit float"),
        (f'"a": 0.{"123" * 9}', "b.spacy", "64-bit float"),
    ],
)
def test_field_that_would_be_lost_is_rejected(run_parse, field, output_name, cause):
    message = run_parse(
        "a.jsonl", f'\n{{"text": "{TEXT}", {field}}}', output_name, should_fail=True
    )
    assert "a.jsonl:2: " in message and cause in message


def test_docbin_user_data_reaches_json_lines(run_parse, nlp):
    doc = nlp.make_doc(TEXT)
    doc.user_data = {"fields": {"id": 7}, "origin": "web", ("._.", "score", 0, None): 0.5}
    data = DocBin(docs=[doc], store_user_data=True).to_bytes()
    actual = json.loads(run_parse("a.spacy", data, "b.jsonl").read_bytes())
    assert actual["id"] == 7 and actual["user_data"] == {"origin": "web"}
    assert actual["underscore_token"] == {"score": [{"start": 0, "value": 0.5}]}
    assert read_docs(run_parse("a.spacy", data, "b.spacy"))[0].user_data["fields"] == {"id": 7}
    doc.user_data["fields"] = {1: "a"}
    data = DocBin(docs=[doc], store_user_data=True).to_bytes()
    assert "non-string key 1" in run_parse("c.spacy", data, "d.jsonl", should_fail=True)


@pytest.mark.parametrize("suffix", ["conllu", "jsonl", "spacy"])
def test_long_text_in_parts_gives_the_same_output(run_parse, nlp, monkeypatch, suffix):
    def read_output(path):
        if suffix != "spacy":
            return path.read_bytes()
        return [(x.to_json(), x.user_data.keys(), x.user_data["fields"]) for x in read_docs(path)]

    text = f"{TEXT} " * 60
    content = 2 * (json.dumps({"id": 1, "text": text}) + "\n")
    expected = read_output(run_parse("a.jsonl", content, f"whole.{suffix}"))
    monkeypatch.setattr(long_texts, "MAX_PART_LENGTH", 500)
    assert len(list(long_texts.split_text(nlp, text))) > 3
    assert read_output(run_parse("a.jsonl", content, f"parts.{suffix}")) == expected


@pytest.mark.parametrize("text", [" " * 900, "x" * 900, "a" + "!" * 900, "a " * 450])
def test_text_without_sentence_ends_is_split_without_loss(run_parse, monkeypatch, text):
    monkeypatch.setattr(long_texts, "MAX_PART_LENGTH", 200)
    actual = json.loads(run_parse("a.jsonl", json.dumps({"text": text}), "b.jsonl").read_bytes())
    tokens = [text[token["start"] : token["end"]] for token in actual["tokens"]]
    assert actual["text"] == text and "".join(tokens).replace(" ", "") == text.replace(" ", "")
