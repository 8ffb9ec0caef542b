import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats import files
from spacy_ensemble.formats.arrays import read_gold, read_parse
from spacy_ensemble.formats.layouts import CONLL09, CONLLU, CONLLX
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.sentence import sort_feats

from ..synthetic_treebank import format_conllu, parse_conll_text

FULL_FEATURED_SENTENCE = (
    "# newdoc\n# sent_id = a\n# a free remark, with a space after it \n# text = x\n"
    + format_conllu(
        "1-2 Dillo _ _ _ _ _ _ _ SpaceAfter=No",
        "1 Di dire VERB V Mood=Imp 0 root 0:root Gloss=a=b|Note",
        "2 lo lo PRON _ _ 1 obj 1:obj",
        "3 # # SYM _ _ 1 dep 1:dep",
        "4 _ _ SYM _ _ 1 dep 1:dep",
        "5 10~000 _ NUM _ _ 1 obl 5.1:obj",
        "5.1 fai fare VERB _ _ _ _ 1:conj CopyOf=1",
        "6 a\u2028b\x85c _ X _ _ 1 dep 1:dep",
    ).replace("~", " ")
)


def read_as_file(directory, data, name="in.conllu", **options):
    (directory / name).write_bytes(data)
    return "".join(map(str, read_conll(directory / name, **options)))


def test_conllu_round_trip_is_byte_identical(tmp_path):
    assert (
        read_as_file(tmp_path, (FULL_FEATURED_SENTENCE * 2).encode()) == FULL_FEATURED_SENTENCE * 2
    )


@given(st.text(st.characters(exclude_characters="\t\n\r", codec="utf-8"), min_size=1))
def test_any_form_round_trips_through_every_layout(form):
    (sentence,) = parse_conll_text(f"1\t{form}\t_\t_\t_\t_\t0\troot\t_\t_\n")
    for layout in CONLLX, CONLL09, CONLLU:
        (sentence,) = parse_conll_text(str(sentence.to_layout(layout)), layout)
        assert sentence.get_column("form") == [form]


@pytest.mark.parametrize("layout", [CONLLX, CONLL09])
def test_conllx_and_conll09_preserve_words_and_tree(layout):
    (original,) = parse_conll_text(FULL_FEATURED_SENTENCE)
    (round_tripped,) = parse_conll_text(str(original.to_layout(layout)), layout)
    assert len(round_tripped.rows) == 6 and not round_tripped.comments
    for name in "form", "lemma", "upos", "feats", "head", "deprel":
        assert round_tripped.to_layout(CONLLU).get_column(name) == original.get_column(name)


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n\n" + text.replace("\n\n", "\n \n\n"),
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("# newdoc", "\ufeff# newdoc"),
        lambda text: "\n".join(x + "\t" * (9 - x.count("\t")) for x in text.split("\n")),
    ],
)
def test_read_conll_normalizes_bom_and_line_endings(tmp_path, transform):
    assert (
        read_as_file(tmp_path, transform(FULL_FEATURED_SENTENCE * 2).encode())
        == FULL_FEATURED_SENTENCE * 2
    )


VALID_SENTENCE = format_conllu("1 a _ _ _ _ 0 root")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "1 a _ _ _ _ 0 root _ _\n",
            "test:3: CoNLL-U has 10 columns between tabs, but this line has 1",
        ),
        (
            VALID_SENTENCE[:-1] + VALID_SENTENCE,
            "test:4: the ID is 1 where 2 should come; is a blank line missing",
        ),
        (VALID_SENTENCE[:-1] + "# text = b\n", "test:4: a comment inside a sentence"),
        (format_conllu("x a"), "test:3: 'x' is not a valid ID"),
        (format_conllu("2-Jan ab"), "test:3: the ID 2-Jan is a date; a spreadsheet"),
        (format_conllu("1/2/2027 ab"), "test:3: the ID 1/2/2027 is a date"),
        (format_conllu("1  _"), "test:3: FORM is empty"),
        (format_conllu("2-3 ab"), "test:3: the range 2-3"),
        (format_conllu("1-2 ab", "1 a", "2-3 bc"), "test:5: the range 2-3"),
        (format_conllu("1-2 ab", "1 a"), "test:4: the sentence ends inside a multiword token"),
        (format_conllu("1 a", "3.1 b"), "test:4: the empty node 3.1"),
        ("# text = cut off\n", "ends with comments"),
        (format_conllu("1 a _ _ _ _ 0 root", "2 b"), "test:4: HEAD is _"),
        (
            format_conllu("1 a _ _ _ _ 0 root", "2 b _ _ _ _ 3 dep"),
            "test:4: HEAD is 3, but .* 0 to 2",
        ),
        (format_conllu("1 a _ _ _ _ -1 root"), "test:3: HEAD is -1"),
        (
            format_conllu("1 a _ _ _ _ 2 x", "2 b _ _ _ _ 3 x", "3 c _ _ _ _ 2 x"),
            "test:4: .*cycle: 2 → 3 → 2",
        ),
        (format_conllu("1 a _ _ _ _ 0"), "test:3: DEPREL is _"),
    ],
)
def test_malformed_file_error_has_line_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_gold(parse_conll_text(VALID_SENTENCE + text))


def test_non_utf8_file_requires_explicit_encoding(tmp_path):
    text = VALID_SENTENCE * 2000 + format_conllu("1 città _ _ _ _ 0 root")
    with pytest.raises(InputError, match=r"in\.conllu:4001: .*--encoding"):
        read_as_file(tmp_path, text.encode("latin-1"))
    for encoding in "latin-1", "utf-16":
        assert read_as_file(tmp_path, text.encode(encoding), encoding=encoding) == text


def test_line_over_length_limit_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"in\.conllu:1: .*limit"):
        read_as_file(tmp_path, b"x" * (files.MAX_LINE_LENGTH + 1))


def test_conll_2009_has_a_gold_and_a_predicted_tree():
    rows = ["1 a a a X X _ _ 0 2 root dep _ _ A0", "2 b b b X X _ _ 1 0 dep root Y b.01 _"]
    text = "".join(row.replace(" ", "\t") + "\n" for row in rows) + "\n"
    sentences = parse_conll_text(text, CONLL09)
    assert read_gold(sentences).heads.tolist() == [0, 1]
    assert read_parse(sentences, predicted=True).heads.tolist() == [2, 0]
    assert str(sentences[0]) == text


def test_conllx_to_conllu_drops_projective_tree_and_keeps_misc():
    projective, conllu_content = parse_conll_text(
        format_conllu("1 a _ _ _ _ 0 ROOT 0 ROOT") + FULL_FEATURED_SENTENCE, CONLLX
    )
    assert str(projective.to_layout(CONLLU)) == VALID_SENTENCE
    assert str(conllu_content.to_layout(CONLLU)) == FULL_FEATURED_SENTENCE


def test_sort_feats_is_case_insensitive():
    assert (
        sort_feats("NumType=Ord|Number=Sing|Case=Nom,Acc") == "Case=Acc,Nom|Number=Sing|NumType=Ord"
    )
    assert sort_feats("s|m|3") == "s|m|3"


def test_real_treebank_round_trip_is_byte_identical(data_directory):
    paths = [
        *data_directory.glob("conllu-valid/*.conllu"),
        *data_directory.glob("treebanks/*/*-test.conllu"),
    ]
    assert len(paths) > 10
    for path in paths:
        assert "".join(map(str, read_conll(path))).encode() == path.read_bytes(), path


QUOTED_WORDS = format_conllu('1 " " PUNCT _ _ 2 punct', "2 chi _ PRON _ PronType=Int,Rel 0 root")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("comments", ["", '# sent_id = 1\n# text = " chi\n'])
def test_spreadsheet_quoting_is_removed(tmp_path, quoting, comments):
    text, buffer = (comments + QUOTED_WORDS) * 2, io.StringIO()
    rows = [line.split("\t") for line in text.splitlines()]
    writer = csv.writer(buffer, "excel-tab", quoting=quoting)
    writer.writerows(row + [""] * (11 - len(row)) for row in rows)
    assert read_as_file(tmp_path, buffer.getvalue().encode()) == text


@pytest.mark.parametrize(
    "text",
    [
        format_conllu('1 "a" "a"'),
        '# text = """"\n' + format_conllu('1 """" """"'),
        format_conllu('1 "', '2 ","'),
    ],
)
def test_literal_quotation_marks_are_kept(tmp_path, text):
    assert read_as_file(tmp_path, text.encode()) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID LEMMA\n1\ta\n", "test:1: global.columns has no FORM"),
        ("ID FORM FORM\n1\ta\ta\n", "test:1: global.columns has a duplicate"),
        ("ID FORM\n1\ta\tb\n", "test:2: global.columns names 2 columns, but this line has 3"),
        ("ID A:B FORM\n1\t\tb\n", "test:2: A:B is empty"),
        ("ID FORM\n1\ta\n", "test:2: global.columns has no HEAD"),
    ],
)
def test_malformed_plus_file_gives_line_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_gold(parse_conll_text(f"# global.columns = {text}"))


def test_plus_sentence_converts_to_standard_columns():
    (sentence,) = parse_conll_text("# global.columns = DEPREL A:B FORM HEAD\nroot\tx\ta\t0\n")
    assert str(sentence.to_layout(CONLLU)) == VALID_SENTENCE
