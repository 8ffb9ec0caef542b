import pytest

from spacy_ensemble.transfer.cache import CACHE_DIRECTORY_VARIABLE
from spacy_ensemble.transfer.services import GoogleTranslator, LibreTranslator


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    """Use an empty cache, no API keys, and no proxy for the loopback interface."""
    monkeypatch.setenv(CACHE_DIRECTORY_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for service in (GoogleTranslator, LibreTranslator):
        monkeypatch.delenv(service.key_variable, raising=False)


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="list.tsv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text
