"""A combination method from another package, registered in both documented ways."""

import os

import catalogue
import numpy as np
import pytest
import spacy

from spacy_ensemble.combine.methods import find_method, methods
from spacy_ensemble.types import Parse

from ..helpers import get_token_arcs, make_parse, make_sentence_doc, run_module

PLUGIN_SOURCE = """
def select_last_member(parses, words, weights):
    return parses[weights.ranking[-1]]
"""
FORMS = ["a", "b", "c"]
MAJORITY_HEADS, MINORITY_HEADS = [0, 1, 1], [2, 3, 0]


class ConstantParser:
    """A member that gives every three-word sentence the same heads."""

    def __init__(self, heads: list[int]):
        self.heads = heads

    def parse(self, words):
        return make_parse(self.heads * len(words.lengths))


@pytest.fixture
def isolated_registries(monkeypatch):
    """Discard what a test registers."""
    monkeypatch.setattr(catalogue, "REGISTRY", dict(catalogue.REGISTRY))
    yield
    find_method.cache_clear()


def test_component_uses_registered_method(isolated_registries):
    @methods.register("last_member")
    def select_last_member(parses, words, weights):
        assert np.ptp(weights.heads, axis=0).max() == 0 and words.forms.strings() == FORMS
        return Parse(parses[-1].heads, parses[-1].deps)

    spacy.registry.misc.register("test.ConstantParser.v1", func=ConstantParser)
    members = {
        f"member{i}": {"@misc": "test.ConstantParser.v1", "heads": heads}
        for i, heads in enumerate([MAJORITY_HEADS, MAJORITY_HEADS, MINORITY_HEADS])
    }
    nlp = spacy.blank("en")
    config = {"members": members, "method": "last_member", "segmenter": None}
    ensemble = nlp.add_pipe("ensemble_parser", config=config)
    doc = nlp(make_sentence_doc(nlp, FORMS))
    assert get_token_arcs(doc) == [(1, "dep"), (2, "dep"), (2, "ROOT")]
    ensemble.method = "reparse"
    doc = nlp(make_sentence_doc(nlp, FORMS))
    assert get_token_arcs(doc) == [(0, "ROOT"), (0, "dep"), (0, "dep")]


def test_combine_command_finds_method_by_entry_point(tmp_path):
    (tmp_path / "last_member.py").write_text(PLUGIN_SOURCE)
    metadata_directory = tmp_path / "last_member-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: last_member\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(
        "[spacy_ensemble_methods]\nlast_member = last_member:select_last_member\n"
    )
    paths = [tmp_path / f"{i}.conllu" for i in range(3)]
    for path, heads in zip(paths, [MAJORITY_HEADS, MAJORITY_HEADS, MINORITY_HEADS], strict=True):
        lines = [
            f"{i}\t{form}\t_\t_\t_\t_\t{head}\t{'dep' if head else 'root'}\t_\t_\n"
            for i, (form, head) in enumerate(zip(FORMS, heads, strict=True), 1)
        ]
        path.write_text("".join(lines) + "\n")
    python_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": python_path}
    output = run_module(
        "spacy_ensemble", "combine", *paths, "--method", "last_member", env=environment
    )
    rows = [line.split("\t") for line in output.splitlines() if line[:1].isdigit()]
    assert [int(row[6]) for row in rows] == MINORITY_HEADS
