import pytest

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.delimited import read_delimited_file
from spacy_ensemble.formats.label_map import read_label_map


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.txt"


@pytest.mark.parametrize(
    ("allows_punctuation", "expected"),
    [
        (False, [(4, ['a" or "b', "c"]), (5, ['d"', "e"])]),
        (True, [(2, ["#tag", "a"]), (4, ['"a" or "b"', "c"]), (5, ['d"', "e"])]),
    ],
)
def test_allows_punctuation_selects_comment_and_quoting_rules(path, allows_punctuation, expected):
    path.write_text('# comment\n#tag\ta\n\t\n"a" or "b"\t c \n"d"""\t"e"\n')
    file = read_delimited_file(path, ["\t"], allows_punctuation=allows_punctuation)
    assert file.rows == expected


def test_csv_rows_have_the_number_of_their_first_line(path):
    path.write_text('sep=;\n"a,\nb";c\nd;e\n')
    file = read_delimited_file(path, ["\t", ",", ";"])
    assert (file.separator, file.rows) == (";", [(2, ["a,\nb", "c"]), (4, ["d", "e"])])


@pytest.mark.parametrize(
    "text",
    [
        "dobj\tobj\nprep,case\n",
        '\ufeff#old new\r\n"dobj";"obj";\r\n;;\r\n  prep   case',
        "sep=;\ndobj;obj\nprep;case\ndobj;obj\n",
    ],
)
def test_read_label_map_accepts_any_separator_on_each_line(path, text):
    path.write_bytes(text.encode())
    assert read_label_map(path) == {"dobj": "obj", "prep": "case"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a b\n\nc\n", ":3: a line must have an old and a new label"),
        (b"a b\na c\n", ":2: a already maps to b"),
        ("a b".encode("utf-16-le"), ":1: the line has a NUL character"),
    ],
)
def test_read_label_map_reports_line_and_cause(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_label_map(path)
