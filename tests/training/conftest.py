import pytest


@pytest.fixture
def train_path(synthetic_treebank_directory):
    return synthetic_treebank_directory / "train.conllu"


@pytest.fixture
def dev_path(synthetic_treebank_directory):
    return synthetic_treebank_directory / "dev.conllu"


@pytest.fixture
def narrow_preset(synthetic_treebank_directory):
    return synthetic_treebank_directory / "narrow.cfg"
