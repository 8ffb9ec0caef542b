"""The transformer presets, over a tiny encoder with random weights."""

import os
import shutil
import socket
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.pretrained.encoder import Transformer, iter_windows
from spacy_ensemble.types import Words, compute_offsets

from ..helpers import assert_valid_trees, get_token_arcs, make_sentence_doc
from ..synthetic_treebank import generate_treebank


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    pytest.importorskip("torch").manual_seed(0)
    transformers, directory = (
        pytest.importorskip("transformers"),
        tmp_path_factory.mktemp("encoder"),
    )
    pieces = "[PAD] [UNK] [CLS] [SEP] [MASK] ##lo ##a".split()
    pieces += sorted({x.lower() for x in generate_treebank(100).words.forms.values} - {"nave"})
    pieces += ["nav", "##e", *(f"filler{i}" for i in range(1000))]
    transformers.BertTokenizer(vocab={x: i for i, x in enumerate(pieces)}).save_pretrained(
        directory
    )
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=3, max_position_embeddings=64, **sizes
    )
    transformers.BertModel(config).save_pretrained(directory)
    return directory


@given(st.lists(st.lists(st.integers(1, 12), min_size=1, max_size=60), min_size=1, max_size=3))
def test_windows_cover_each_word_once_within_capacity(sentences):
    sizes, starts = np.concatenate(sentences), compute_offsets(list(map(len, sentences)))
    windows = list(iter_windows(starts, sizes, 60))
    assert [w for _, _, start, end in windows for w in range(start, end)] == list(range(len(sizes)))
    for left, right, start, end in windows:
        assert left <= start < end <= right and sizes[left:right].sum() <= 60
        assert not ((starts > left) & (starts < right)).any()


# Any device but plain "cpu" gets the float32 network that a GPU runs.
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_quantized_encoder_matches_float_model(encoder, device, monkeypatch):
    import transformers

    monkeypatch.setattr("spacy_ensemble.pretrained.network.select_device", lambda: device)
    forms = ["Anna", "vede", "la", "nave"]
    inputs = transformers.AutoTokenizer.from_pretrained(encoder)(
        " ".join(forms), return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(encoder)(**inputs, output_hidden_states=True)
    pieces = np.hstack([states.hidden_states[i][0].detach().numpy() for i in (1, 2)])
    expected = np.vstack([pieces[1:4], pieces[4:6].mean(axis=0)])
    batches = Transformer(str(encoder), [1, 2])._iter_vectors(
        Words.from_forms([forms, ["il"] * 20])
    )
    (actual,) = [vectors for rows, vectors in batches if rows[0] == 0]
    assert actual == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("xlm-roberta", {}),
        ("electra", {}),
        ("albert", {}),
        ("distilbert", {"hidden_dim": 64}),
        ("mpnet", {}),
        ("deberta-v2", {"relative_attention": True}),
        ("modernbert", {"local_attention": 4}),
        ("eurobert", {"num_key_value_heads": 2, "mask_token_id": 4}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_quantized_architectures_match_float_models(model_type, settings):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from spacy_ensemble.pretrained import network

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    sizes |= {"vocab_size": 50, "num_hidden_layers": 2, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(model_type, **sizes, **settings)
    model = transformers.AutoModel.from_config(config).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):  # Large enough for attention to matter.
            torch.nn.init.normal_(layer.weight, std=0.2)
    ids = np.array([[2, *range(10, 20), 3], [2, 9, 8, 3, *[1] * 8]])
    quantized = network.from_arrays(config.to_dict(), network.to_arrays(model, 2, 3), "cpu")
    actual, expected = (
        network.compute_hidden_states(x, ids, ids != 1, [1, 2], "cpu")[ids != 1]
        for x in (quantized, model)
    )
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def save_random_encoder(tokenizer_directory, output_directory, model_type, settings):
    """Save a 4-layer encoder with random weights, and return it."""
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_directory)
    tokenizer.save_pretrained(output_directory)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    sizes |= {"vocab_size": len(tokenizer), "num_hidden_layers": 4, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(model_type, **sizes, **settings)
    model = transformers.AutoModel.from_config(config).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=0.2)
        elif "Norm" in type(layer).__name__:  # An extra normalization must change the state.
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
    model.save_pretrained(output_directory)
    return model


PER_LAYER_SETTINGS = {
    "modernbert": {"local_attention": 4},
    "longformer": {"attention_window": [4, 8, 4, 8]},
}


@pytest.mark.parametrize(
    ("model_type", "settings", "expected_layer_count"),
    [
        *((model_type, settings, 2) for model_type, settings in PER_LAYER_SETTINGS.items()),
        ("xlm-roberta", {}, 2),
        ("distilbert", {"hidden_dim": 64}, 2),
        ("deberta-v2", {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}, 2),
        ("eurobert", {"num_key_value_heads": 2, "mask_token_id": 4}, 2),
        ("megatron-bert", {}, 3),
        ("albert", {"num_hidden_groups": 2}, 3),
    ],
)
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_truncated_encoder_matches_full_model(
    encoder, tmp_path, model_type, settings, expected_layer_count
):
    import torch
    import transformers

    model = save_random_encoder(encoder, tmp_path, model_type, settings)
    forms = ["Anna", "vede", "il", "gatto"] * 3
    ids = transformers.AutoTokenizer.from_pretrained(encoder)(" ".join(forms))["input_ids"]
    with torch.no_grad():
        states = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    expected = np.hstack([states[layer][0, 1:-1].numpy() for layer in (1, 2)])

    transformer = Transformer(str(tmp_path), [1, 2])
    ((_, actual),) = transformer._iter_vectors(Words.from_forms([forms]))
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
    assert transformer.to_state()["config"].get("num_hidden_layers", 2) == expected_layer_count
    batches = transformer._iter_vectors(Words.from_forms([forms, ["il"] * 30, ["la"]]))
    (batched,) = [vectors for rows, vectors in batches if rows[0] == 0]
    np.testing.assert_array_equal(batched, actual)


@pytest.mark.parametrize("model_type", PER_LAYER_SETTINGS)
def test_encoder_with_per_layer_settings_trains_and_reloads(
    run_cli, encoder, synthetic_treebank_directory, tmp_path, model_type
):
    encoder_directory = tmp_path / "encoder"
    save_random_encoder(encoder, encoder_directory, model_type, PER_LAYER_SETTINGS[model_type])
    settings = f"encoder={encoder_directory}", "layers=[1,2]", "hidden_width=32"
    options = [x for setting in settings for x in ("--set", f"vars.{setting}")]
    options += ["--preset", "transformer", "--no-dev", "--epochs", 1]
    assert (
        run_cli(
            "train", synthetic_treebank_directory / "dev.conllu", *options, "-o", tmp_path / "model"
        )[0]
        == 0
    )
    shutil.rmtree(encoder_directory)
    nlp = spacy.load(tmp_path / "model")
    _, doc = nlp.pipe([make_sentence_doc(nlp, ["Anna", "vede"] * 20), "Anna vede il gatto."])
    assert_valid_trees(doc)
    assert get_token_arcs(doc) == get_token_arcs(nlp(doc.text))


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_int8_linear_keeps_outlier_columns_in_float32(encoder, device):
    import torch
    import transformers

    from spacy_ensemble.pretrained import network

    model = transformers.AutoModel.from_pretrained(encoder)
    model.embeddings.LayerNorm.bias.data[5] = 500
    ids = torch.tensor([[2, 9, 8, 7, 3]])
    quantized = network.from_arrays(model.config.to_dict(), network.to_arrays(model, 2, 3), device)
    with torch.inference_mode():
        X = model.embeddings(ids)
        original = X.clone()
        actual, expected = (x.encoder.layer[0].attention.self.value(X) for x in (quantized, model))
    assert (actual - expected).abs().max() < 0.01 and (original == X).all()


@pytest.mark.parametrize("tokenizer_class", ["PreTrainedTokenizerFast", "RobertaTokenizer"])
def test_byte_level_tokenizer_encodes_word_with_one_leading_space(
    encoder, tmp_path, tokenizer_class
):
    import tokenizers
    import transformers

    save_random_encoder(encoder, tmp_path, "modernbert", {})
    pieces = ["<pad>", "<unk>", "<s>", "</s>", "<mask>", "Ġ", "a", "Ġa"]
    vocab, merges = {piece: i for i, piece in enumerate(pieces)}, [("Ġ", "a")]
    tokenizer = transformers.RobertaTokenizer(vocab=vocab, merges=merges)
    if tokenizer_class == "PreTrainedTokenizerFast":
        backend = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, **tokenizer.special_tokens_map
        )
    tokenizer.save_pretrained(tmp_path)
    with patch("spacy_ensemble.pretrained.network.compute_hidden_states") as hidden_states:
        hidden_states.return_value = np.zeros((1, 4, 1, 32), np.float32)
        list(Transformer(str(tmp_path), [1])._iter_vectors(Words.from_forms([["a", "a"]])))
    (ids,) = hidden_states.call_args.args[1]
    assert [pieces[i] for i in ids] == ["<s>", "Ġa", "Ġa", "</s>"]


def test_standalone_space_piece_is_skipped(tmp_path):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁", "▁la", ",", "▁;"]
    vocab = [(x, -1.0) for x in pieces]
    transformers.XLMRobertaTokenizer(vocab=vocab).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.XLMRobertaConfig(vocab_size=len(pieces), num_hidden_layers=1, **sizes)
    model = transformers.XLMRobertaModel(config)
    model.embeddings.word_embeddings.weight.data[8] = model.embeddings.word_embeddings.weight[7]
    model.save_pretrained(tmp_path)
    encoded = Transformer(str(tmp_path), [1]).encode_words(
        Words.from_forms([["la", ","], ["la", ";"]])
    )
    assert encoded.any() and (encoded[:2] == encoded[2:]).all()


@pytest.mark.parametrize("preset", ["transformer", "transfer-transformer"])
def test_saved_pipeline_contains_encoder(
    run_cli, encoder, synthetic_treebank_directory, tmp_path, preset
):
    shutil.copytree(encoder, tmp_path / "encoder")
    settings = f"encoder={tmp_path / 'encoder'}", "layers=[1,2]", "hidden_width=32"
    options = [x for setting in settings for x in ("--set", f"vars.{setting}")]
    status, table, _ = run_cli(
        "train",
        synthetic_treebank_directory / "train.conllu",
        "--preset",
        preset,
        *options,
        "--epochs",
        15,
        "-o",
        tmp_path / "model",
    )
    assert status == 0 and float(table.splitlines()[-1].split()[2]) > 90
    shutil.rmtree(tmp_path / "encoder")
    nlp = spacy.load(tmp_path / "model")
    long, short = nlp.pipe(
        [make_sentence_doc(nlp, ["Anna", "\u200b", "vede"] * 100), "Anna vede il gatto."]
    )
    assert_valid_trees(long)
    assert get_token_arcs(short) == get_token_arcs(nlp(short.text)) and short[3].dep_ == "obj"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_process_gives_same_vectors(encoder):
    program = f"""
import multiprocessing, torch
from spacy_ensemble.pretrained.encoder import Transformer
from spacy_ensemble.types import Words
torch.set_num_threads(2)
torch.cuda.is_available = lambda: False
transformer = Transformer({str(encoder)!r}, [1, 2])
def encode():
    words = Words.from_forms([["Anna", "vede", "la", "nave"]] * 200)
    return transformer.encode_words(words).astype(int)
expected = encode()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert abs(pool.apply_async(encode).get(60) - expected).max() <= 1
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


def test_encoder_falls_back_to_cpu_when_cuda_init_fails(encoder, monkeypatch):
    import torch

    def raise_cuda_error():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")

    transformer, words = (
        Transformer(str(encoder), [1, 2]),
        Words.from_forms([["Anna", "vede", "la"]]),
    )
    with monkeypatch.context() as parent:
        parent.setattr("spacy_ensemble.pretrained.network.select_device", lambda: "cpu:0")
        expected = transformer.encode_words(words).astype(int)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", raise_cuda_error)
    assert abs(transformer.encode_words(words) - expected).mean() < 3
    assert transformer._load_model()[2] == "cpu"


def test_missing_encoder_gives_one_line_error(run_cli, synthetic_treebank_directory, tmp_path):
    options = "--preset", "transformer", "--set", f"vars.encoder={tmp_path / 'missing'}"
    status, _, messages = run_cli(
        "train", synthetic_treebank_directory / "dev.conllu", *options, "-o", tmp_path / "model"
    )
    last = messages.splitlines()[-1]
    assert status == 1 and ("cannot load the encoder" in last or "transformers extra" in last)


def test_unreachable_hub_gives_one_line_error(synthetic_treebank_directory, tmp_path):
    pytest.importorskip("transformers")
    program = "import time; time.sleep = id; import spacy_ensemble.__main__"  # Retry at once.
    words = (
        "train",
        synthetic_treebank_directory / "dev.conllu",
        "--no-dev",
        "--preset",
        "transformer",
        "-o",
        "model",
    )
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))  # It never listens, so it refuses every connection.
        settings = {"HF_HOME": str(tmp_path), "no_proxy": "*", "HF_HUB_OFFLINE": "0"}
        settings["HF_ENDPOINT"] = "http://{}:{}".format(*hub.getsockname())
        process = subprocess.run(
            [sys.executable, "-c", program, *words],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, **settings},
        )
    progress, error = process.stderr.splitlines()
    assert progress.startswith("Training on") and "couldn't connect" in error


def test_the_core_does_not_import_pytorch():
    program = "import sys, spacy; sys.modules['torch'] = sys.modules['transformers'] = None\n"
    program += (
        "nlp = spacy.blank('en'); nlp.add_pipe('ensemble_parser'); print(nlp('We left.')[1].dep_)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "ROOT\n"
