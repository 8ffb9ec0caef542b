"""Distilling into a student that reads a pretrained encoder."""

import pytest
import spacy

from spacy_ensemble.training import distill, stream

from ..helpers import assert_valid_trees
from ..synthetic_treebank import generate_conllu
from ..training.helpers import generate_text
from .test_encoder import encoder  # noqa: F401


@pytest.mark.parametrize("max_cached_words", [0, 1000])
def test_student_caches_the_features_of_a_small_text_only(
    max_cached_words, run_cli, model_directory, tmp_path, monkeypatch, request
):
    monkeypatch.setattr(stream, "WINDOW_WORDS", 100)
    monkeypatch.setattr(distill, "MAX_CACHED_WORDS", max_cached_words)
    cache_sizes, run_jobs = [], distill.run_jobs

    def run_and_measure_cache(jobs):
        run_jobs(jobs)
        cache_sizes.append(len(students[0].engine.embedded.pretrained._cache))

    students, get_trainer = [], distill.get_trainer
    monkeypatch.setattr(distill, "get_trainer", lambda x: students.append(x) or get_trainer(x))
    monkeypatch.setattr(distill, "run_jobs", run_and_measure_cache)
    (tmp_path / "small.conllu").write_text(generate_conllu(5), "utf-8")
    (tmp_path / "text.txt").write_text(generate_text(20, 9), "utf-8")
    settings = f"encoder={request.getfixturevalue('encoder')}", "layers=[1,2]"
    options = [x for setting in settings for x in ("--set", f"vars.{setting}")]
    options += ["--preset", "transformer", "--no-dev", "--epochs", 1, "--teacher", model_directory]
    options += ["--text", tmp_path / "text.txt", "-o", tmp_path / "student"]
    status, _, messages = run_cli("distill", tmp_path / "small.conllu", *options)
    assert status == 0, messages
    assert (cache_sizes[0] > 5) == bool(max_cached_words)
    assert_valid_trees(spacy.load(tmp_path / "student")("Anna vede il gatto."))
