import json
import sys

import pytest
from spacy.util import registry

from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer.huggingface import HuggingFaceTranslator

TRANSLATIONS = {
    (">>ita<<", "hund"): "cane",
    (">>ita<<", "heim"): "a casa",
    (">>ita<<", "katze"): "gatto .",
    (">>fra<<", "hund"): "chien",
}


@pytest.fixture(scope="module")
def marian_directory(tmp_path_factory):
    """The directory of a tiny Marian model that is overfitted to `TRANSLATIONS`."""
    torch, transformers, sentencepiece = map(
        pytest.importorskip, ("torch", "transformers", "sentencepiece")
    )
    directory = tmp_path_factory.mktemp("marian")
    words = " ".join(f"{word} {text}" for (_, word), text in TRANSLATIONS.items()).split()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words),
        model_prefix=directory / "pieces",
        model_type="word",
        vocab_size=len(set(words)) + 3,
        minloglevel=2,
    )
    pieces = ["</s>", "<unk>", "<pad>", ">>ita<<", ">>fra<<", *sorted({f"▁{x}" for x in words})]
    (directory / "pieces.json").write_text(json.dumps({x: i for i, x in enumerate(pieces)}))
    files = [str(directory / f"pieces.{suffix}") for suffix in ("model", "model", "json")]
    tokenizer = transformers.MarianTokenizer(*files)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.MarianConfig(
        vocab_size=len(pieces),
        d_model=32,
        dropout=0.0,
        init_std=0.2,
        pad_token_id=2,
        decoder_start_token_id=2,
        **{f"{part}_{name}": x for part in ("encoder", "decoder") for name, x in sizes.items()},
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    batch = tokenizer(
        list(map(" ".join, TRANSLATIONS)),
        text_target=list(TRANSLATIONS.values()),
        padding=True,
        return_tensors="pt",
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.save_pretrained(directory / "model")
    tokenizer.save_pretrained(directory / "model")
    return str(directory / "model")


@pytest.mark.parametrize("beams", [1, 3])
def test_translate_returns_weighted_beams_and_caches_them(marian_directory, beams):
    create_translator = registry.misc.get("spacy_ensemble.HuggingFaceTranslator.v1")
    words = ["hund", "heim", "katze", "hund"]
    actual = create_translator(marian_directory, ">>ita<<", beams, batch_size=2).translate(words)
    assert [candidates[0].text for candidates in actual] == ["cane", "a casa", "gatto", "cane"]
    assert all(sum(x.weight for x in row) == pytest.approx(1, abs=0.002) for row in actual)
    assert (len(actual[0]) > 1) == (beams > 1)
    assert (
        create_translator(marian_directory, ">>fra<<", beams).translate(["hund"])[0][0].text
        == "chien"
    )
    cached_translator = create_translator(marian_directory, ">>ita<<", beams)
    cached_translator.connect = None  # The cache has every word, so the model is not loaded.
    assert cached_translator.translate(words) == actual and not cached_translator.remote


def test_multilingual_model_requires_prefix(marian_directory):
    with pytest.raises(InputError, match="needs a prefix, one of >>fra<< >>ita<<"):
        HuggingFaceTranslator(marian_directory).translate(["hund"])


def test_directory_without_model_raises_input_error(marian_directory, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        HuggingFaceTranslator(str(tmp_path)).translate(["hund"])


def test_missing_extra_error_has_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="transformers extra: pip install transformers torch"):
        HuggingFaceTranslator(str(tmp_path)).translate(["hund"])
