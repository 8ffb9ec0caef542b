import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats import texts
from spacy_ensemble.formats.files import open_atomic_directory, open_atomic_file


def test_interrupted_atomic_write_preserves_previous_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_atomic_file(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_atomic_write_preserves_permissions_and_symlinks(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with open_atomic_file(link) as file:
        file.write(b"new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def test_atomic_directory_preserves_user_files(tmp_path):
    path = tmp_path / "model"
    path.mkdir()
    for name in "weights", "notes":
        (path / name).write_text("old")
    with open_atomic_directory(path, lambda old: [old / "weights"]) as directory:
        (directory / "weights").write_text("new")
    assert {file.name: file.read_text() for file in path.iterdir()} == {
        "weights": "new",
        "notes": "old",
    }
    assert list(tmp_path.iterdir()) == [path]


@given(st.lists(st.sampled_from(["\n", " \n", "A line\n", "An end.\n"])))
def test_paragraphs_concatenate_to_input(lines):
    paragraphs = list(texts.read_passages(lines, "test", "text"))
    assert "".join(paragraphs) == "".join(lines)
    assert not any("\n\n" in paragraph.strip() for paragraph in paragraphs)


def test_text_without_blank_lines_is_split_at_sentence_ends():
    paragraphs = list(
        texts.read_passages(["It is wrapped\n", "over lines.\n"] * 10_000, "test", "text")
    )
    assert len(paragraphs) > 1 and all(paragraph.endswith(".\n") for paragraph in paragraphs)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not JSON"),
        ("[1]", "an object"),
        ('{"text": 3}', "a string"),
        ('{"text": "\\ud83d"}', "surrogate"),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(5),
)
def test_invalid_json_error_has_line_and_cause(line, cause):
    with pytest.raises(InputError, match=f"test:3: .*{cause}"):
        list(texts.read_json_lines(['{"text": ""}', "", line], "test"))
