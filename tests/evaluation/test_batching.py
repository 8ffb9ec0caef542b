"""Memory bounds do not change results."""

import os

import pytest

from spacy_ensemble.evaluation import analysis, files, members
from spacy_ensemble.evaluation.options import MemberOptions

from ..synthetic_treebank import generate_conllu, parse_conll_text


def test_analysis_is_independent_of_batch_size(run_cli, tmp_path, monkeypatch):
    paths = [tmp_path / f"{index}.conllu" for index in range(4)]
    for index, path in enumerate(paths):
        sentences = parse_conll_text(generate_conllu(30))
        for sentence in sentences[:: index + 1] if index else ():
            sentence.words[0][6:8] = str(index), "obj"
        path.write_text("".join(map(str, sentences)), "utf-8")
    expected = run_cli("evaluate", *paths, "--json")
    monkeypatch.setattr(analysis, "_BATCH_WORDS", 20)
    assert expected[0] == 0 and run_cli("evaluate", *paths, "--json") == expected


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_pipe_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(files, "_LINES_PER_BLOCK", 3)
    text, reader = generate_conllu(3), files.ConllReader("conllu")
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "wb") as pipe:
        pipe.write(text.encode())
    with open(read_descriptor, "rb"):
        for _ in range(2):
            assert "".join(map(str, reader.read_sentences(f"/dev/fd/{read_descriptor}"))) == text


def test_large_dev_file_is_sampled_consistently(synthetic_treebank_directory, monkeypatch):
    monkeypatch.setattr(members, "_MAX_DEV_WORDS", 100)
    path = str(synthetic_treebank_directory / "dev.conllu")
    options = MemberOptions([path], dev_gold_path=path, dev_paths=[path])
    (parse,), treebank = members.MemberFiles(options).load_dev()
    assert 50 < len(treebank.words) < 150
    assert parse.heads.tolist() == treebank.gold.heads.tolist()
