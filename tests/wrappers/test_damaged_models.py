"""A damaged model, or input that a wrapped library rejects, raises a one-line `InputError`."""

import zipfile
from dataclasses import replace

import pytest
import spacy

from spacy_ensemble.errors import InputError
from spacy_ensemble.types import Column
from spacy_ensemble.wrappers.spacy import SpacyParser
from spacy_ensemble.wrappers.stanza import StanzaParser
from spacy_ensemble.wrappers.tools import MaltParser
from spacy_ensemble.wrappers.udpipe import UDPipeParser

from ..synthetic_treebank import generate_treebank

WORDS = generate_treebank(2).words


def assert_rejected(wrapper, message, words=WORDS):
    with pytest.raises(InputError, match=message) as error_info:
        wrapper.parse(words)
    assert "\n" not in str(error_info.value)


@pytest.fixture
def pipeline_directory(tmp_path):
    nlp = spacy.blank("xx")
    nlp.add_pipe("parser").add_label("dep")
    nlp.initialize()
    nlp.to_disk(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["config.cfg", "meta.json", "parser/model"])
def test_damaged_spacy_pipeline(pipeline_directory, name):
    stored = SpacyParser(str(pipeline_directory))
    stored.set_files(stored.files | {name: b"damaged"})
    (pipeline_directory / name).write_bytes(b"damaged")
    for wrapper in stored, SpacyParser(str(pipeline_directory)):
        assert_rejected(wrapper, "cannot load the pipeline")


def test_directory_without_spacy_pipeline(tmp_path):
    assert_rejected(SpacyParser(str(tmp_path)), r"cannot load the pipeline .*meta\.json")


def test_feats_that_spacy_cannot_store(pipeline_directory):
    words = replace(WORDS, feats=Column.of(["s|m|3"] * len(WORDS)))
    assert_rejected(SpacyParser(str(pipeline_directory), use_tags=True), "to a spaCy Doc", words)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "cannot find the model"),
        ("damaged", "damaged is not a UDPipe model"),
        ("empty", "empty is not a UDPipe model"),
    ],
)
def test_missing_or_damaged_udpipe_model(tmp_path, name, message):
    pytest.importorskip("ufal.udpipe")
    (tmp_path / "damaged").write_bytes(b"damaged")
    (tmp_path / "empty").mkdir()
    assert_rejected(UDPipeParser(str(tmp_path / name)), message)


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ("{", r"cannot read the model's resources\.json"),
        ("[]", r"cannot read the model's resources\.json"),
        (
            '{"it": {"lang_name": "Italian", "packages": {"default": {"depparse": "a"}}, '
            '"depparse": {"a": {}}}}',
            "cannot load the Stanza model for 'it'",
        ),
    ],
    ids=["invalid JSON", "JSON array", "damaged weights"],
)
def test_damaged_stanza_model(tmp_path, resources, message):
    pytest.importorskip("stanza")
    (tmp_path / "resources.json").write_text(resources)
    (tmp_path / "it" / "depparse").mkdir(parents=True)
    (tmp_path / "it" / "depparse" / "a.pt").write_bytes(b"damaged")
    assert_rejected(StanzaParser("it", str(tmp_path), use_tags=True), message)


def test_damaged_malt_model(tmp_path):
    assert_rejected(MaltParser(__file__, str(tmp_path)), "is a directory")
    path = tmp_path / "malt.mco"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("features.xml", "original")
    path.write_bytes(path.read_bytes().replace(b"original", b"modified"))
    assert_rejected(MaltParser(__file__, str(path)), "cannot read the model: BadZipFile")
