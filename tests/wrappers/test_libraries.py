"""spaCy, UDPipe and Stanza as members, each with a tiny model trained here."""

import json
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
import spacy
import srsly
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import fix_random_seed

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.sentence import as_cell
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.types import Column, Words
from spacy_ensemble.wrappers import spacy as spacy_wrapper
from spacy_ensemble.wrappers import stanza as stanza_wrapper
from spacy_ensemble.wrappers import udpipe as udpipe_wrapper
from spacy_ensemble.wrappers.columns import fill_columns
from spacy_ensemble.wrappers.spacy import SpacyParser, run_pipeline
from spacy_ensemble.wrappers.stanza import StanzaParser
from spacy_ensemble.wrappers.udpipe import UDPipeParser

from ..helpers import assert_valid_trees, get_token_arcs, make_sentence_doc
from ..synthetic_treebank import generate_conllu, generate_treebank, parse_conll_text
from .test_commands import SPECIAL_FORMS

WORDS = ["Anna", "vede", "il", "gatto", "."]
HEADS = [2, 0, 4, 2, 2]


def train_spacy_pipeline(seed):
    """Train spaCy's built-in parser, with a listener to a tok2vec that reads vectors."""
    fix_random_seed(seed)
    nlp, examples = spacy.blank("it"), []
    for sentence in parse_conll_text(generate_conllu(60, seed)):
        forms = sentence.get_column("form")
        heads = [
            int(head) - 1 if head != "0" else i
            for i, head in enumerate(sentence.get_column("head"))
        ]
        deps = [label.replace("root", "ROOT") for label in sentence.get_column("deprel")]
        examples.append(
            Example.from_dict(Doc(nlp.vocab, words=forms), {"heads": heads, "deps": deps})
        )
        for form in forms:
            nlp.vocab.set_vector(form, np.random.normal(size=4 + seed).astype("f"))
    encoder = {"width": 32, "depth": 1, "pretrained_vectors": True}
    nlp.add_pipe("tok2vec", config={"model": encoder})
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32}
    nlp.add_pipe("parser", config={"min_action_freq": 1, "model": {"tok2vec": listener}})
    optimizer = nlp.initialize(lambda: examples)
    for batch in spacy.util.minibatch(examples * 6, 6):
        nlp.update(batch, sgd=optimizer)
    return nlp


@pytest.fixture(scope="module")
def pipelines_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("builtin")
    for seed in 0, 1:
        train_spacy_pipeline(seed).to_disk(directory / str(seed))
    return directory


def save_and_reload(nlp, tmp_path, *deleted_directories):
    nlp.to_disk(tmp_path / "saved")
    for path in deleted_directories:
        shutil.rmtree(path)
    return pickle.loads(srsly.pickle_dumps(spacy.load(tmp_path / "saved")))


def test_distill_learns_from_wrapped_members(
    run_cli, pipelines_directory, synthetic_treebank_directory, tmp_path
):
    nlp = spacy.blank("it")
    for seed in "01":
        nlp.add_pipe(
            "spacy_parser", f"spacy{seed}", config={"pipeline": str(pipelines_directory / seed)}
        )
    nlp.add_pipe("ensemble_parser")
    nlp.to_disk(tmp_path / "teacher")
    (tmp_path / "few.conllu").write_text(generate_conllu(4), "utf-8")
    options = (
        "--teacher",
        tmp_path / "teacher",
        "--text",
        synthetic_treebank_directory / "train.conllu",
        "--epochs",
        15,
    )
    small = "--no-dev", "--set", "vars.hidden_width=32", "-o", tmp_path / "student"
    status, _, messages = run_cli("distill", tmp_path / "few.conllu", *options, *small)
    assert status == 0, messages
    student, texts = spacy.load(tmp_path / "student"), parse_conll_text(generate_conllu(30, 7))
    pairs = [
        pair
        for x in texts
        for pair in zip(
            *(p(make_sentence_doc(p, x.get_column("form"))) for p in (nlp, student)), strict=True
        )
    ]
    assert np.mean([a.head.i == b.head.i for a, b in pairs]) > 0.85


def test_wrapped_pipelines_with_different_vectors_match_standalone_output(
    pipelines_directory, tmp_path
):
    copies = shutil.copytree(pipelines_directory, tmp_path / "copies")
    nlp = spacy.blank("it")
    for name in "01":
        nlp.add_pipe("spacy_parser", f"p{name}", config={"pipeline": str(copies / name)})
    nlp.add_pipe("ensemble_parser")
    nlp = save_and_reload(nlp, tmp_path, copies)
    for name in "01":
        reference = spacy.load(pipelines_directory / name)
        for words in WORDS, SPECIAL_FORMS, WORDS[::-1] * 3:
            expected = [
                0 if t.head == t else t.head.i + 1
                for t in reference(make_sentence_doc(reference, words))
            ]
            assert nlp(make_sentence_doc(nlp, words))._.parses[f"p{name}"][0].heads == expected
    assert nlp.vocab.vectors_length == 0


def test_named_spacy_parser_is_a_member_after_its_tree_is_overwritten(
    pipelines_directory, synthetic_treebank_directory
):
    nlp = spacy.load(pipelines_directory / "0")
    nlp.add_pipe("spacy_parser", config={"pipeline": str(pipelines_directory / "1")})
    ensemble = nlp.add_pipe("ensemble_parser", config={"members": ["parser", "spacy_parser"]})
    words = WORDS[::-1] * 3
    with nlp.select_pipes(enable=["tok2vec", "parser"]):
        expected = nlp(make_sentence_doc(nlp, words))
    doc = nlp(make_sentence_doc(nlp, words))
    assert set(doc._.parses) == {"parser", "spacy_parser"}
    actual = [head for parse in doc._.parses["parser"] for head in parse.heads]
    assert actual == [0 if t.head == t else t.head.i - t.sent.start + 1 for t in expected]
    ensemble.fit(TreebankCorpus(synthetic_treebank_directory / "dev.conllu")(nlp))
    assert_valid_trees(nlp("Anna vede il gatto."))


def test_different_label_schemes_require_label_map():
    pytest.importorskip("en_core_web_sm")
    directory = str(pytest.importorskip("spacy_ensemble.pipes.english").MODEL_DIRECTORY)
    members = {
        name: {"@misc": "spacy_ensemble.SpacyParser.v1", "pipeline": pipeline}
        for name, pipeline in [("ud", directory), ("builtin", "en_core_web_sm")]
    }

    def parse(**config):
        nlp = spacy.blank("en")
        nlp.add_pipe("ensemble_parser", config={"members": members, **config})
        return nlp("Ann sold the car.")

    with pytest.raises(InputError, match=r"different label schemes: dobj against obj \('car'\)"):
        parse()
    assert parse(label_map={"obj": "object", "builtin": {"dobj": "object"}})[3].dep_ == "object"


def check_wrapper(factory, directory, tmp_path, **config):
    for use_tags in True, False:
        nlp = spacy.blank("it")
        nlp.add_pipe(factory, config={**config, "use_tags": use_tags})
        nlp = save_and_reload(nlp, tmp_path, *([] if use_tags else [directory]))
        tags = ["PROPN", "VERB", "DET", "NOUN", "PUNCT"]
        doc = nlp(make_sentence_doc(nlp, WORDS, pos=tags if use_tags else None))
        assert doc._.parses[factory][0].heads == HEADS and [t.pos_ for t in doc] == tags
        special_doc = nlp(make_sentence_doc(nlp, SPECIAL_FORMS, pos=["X"] * len(SPECIAL_FORMS)))
        assert_valid_trees(special_doc)
        assert len(get_token_arcs(special_doc)) == len(SPECIAL_FORMS)


def remove_feats(words):
    return replace(words, feats=Column.make_absent(len(words)))


def check_missing_feats_are_predicted(wrapper, module, monkeypatch):
    words, results = generate_treebank(20, seed=3).words, []

    def record_columns(*arguments):
        results.append(fill_columns(*arguments))
        return results[-1]

    with monkeypatch.context() as patch:
        patch.setattr(module, "fill_columns", record_columns)
        with ThreadPoolExecutor(8) as pool:
            parses = list(pool.map(wrapper.parse, [remove_feats(words)] * 8))
        assert len(results) == 8 and len({tuple(parse.heads) for parse in parses}) == 1
        assert results[0].feats.map(as_cell).match_column(words.feats).mean() > 0.8
        wrapper.from_state({"version": 1, "files": wrapper.files})  # Version 1 fills no column.
        wrapper.parse(remove_feats(words))
        assert len(results) == 8


def test_udpipe_wrapper_parses_fills_columns_and_serializes(tmp_path, monkeypatch):
    udpipe = pytest.importorskip("ufal.udpipe")
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(generate_conllu(150))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    options = "none", "iterations=3", "iterations=5;hidden_layer=30;structured_interval=0"
    model = udpipe.Trainer.train("morphodita_parsito", sentences, udpipe.Sentences(), *options)
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "tiny.udpipe").write_bytes(model)
    wrapper = UDPipeParser(str(tmp_path / "models" / "tiny.udpipe"), use_tags=True)
    check_missing_feats_are_predicted(wrapper, udpipe_wrapper, monkeypatch)
    check_wrapper(
        "udpipe_parser",
        tmp_path / "models",
        tmp_path,
        model=str(tmp_path / "models" / "tiny.udpipe"),
    )


def test_stanza_wrapper_parses_fills_columns_and_serializes(
    synthetic_treebank_directory, tmp_path, monkeypatch
):
    pytest.importorskip("stanza")
    directory = tmp_path / "models"
    data_options = [
        "--train_file",
        synthetic_treebank_directory / "train.conllu",
        "--eval_file",
        synthetic_treebank_directory / "dev.conllu",
        "--shorthand",
        "it_tiny",
    ]
    small = "--no_pretrain --no_char --hidden_dim 32 --num_layers 1 --batch_size 300 --dropout 0.1"
    steps = "--max_steps 200 --eval_interval 100 --deep_biaff_hidden_dim 32"
    tools = {
        "pos": ("tagger", f"{small} {steps}"),
        "depparse": ("parser", f"{small} {steps} --optim adam --lr 0.003"),
    }
    tools["lemma"] = "lemmatizer", "--dict_only"
    for kind, (module, options) in tools.items():
        (directory / "it" / kind).mkdir(parents=True)
        output_options = ["--save_dir", directory / "it" / kind, "--save_name", "tiny.pt"]
        command = [
            sys.executable,
            "-m",
            f"stanza.models.{module}",
            *data_options,
            *output_options,
            *options.split(),
        ]
        subprocess.run(command, check=True, cwd=tmp_path, capture_output=True)
    kinds = [*tools, "tokenize"]
    language_entry = {"lang_name": "Italian", "packages": {"default": dict.fromkeys(kinds, "tiny")}}
    resources = {"it": language_entry | {kind: {"tiny": {}} for kind in kinds}}
    resources["italian"] = {"alias": "it"}
    (directory / "resources.json").write_text(json.dumps(resources))
    wrapper = StanzaParser("it", str(directory), use_tags=True)
    check_missing_feats_are_predicted(wrapper, stanza_wrapper, monkeypatch)
    files = {path: data for path, data in wrapper.files.items() if "/pos/" not in path}
    wrapper.set_files(files)
    with pytest.raises(InputError, match="reads FEATS, which the input lacks"):
        wrapper.parse(remove_feats(generate_treebank(3).words))
    check_wrapper("stanza_parser", directory, tmp_path, lang="Italian", model=str(directory))


def test_missing_extra_error_has_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ufal.udpipe", None)
    nlp = spacy.blank("it")
    nlp.add_pipe("udpipe_parser", config={"model": "tiny.udpipe"})
    with pytest.raises(InputError, match=r"pip install ufal\.udpipe"):
        nlp("Ciao")


@pytest.mark.parametrize(
    ("lang", "code"), [("zh", "zh-hans"), ("no", "nb"), (" Norwegian", "nb"), ("NB", "nb")]
)
def test_stanza_aliases_resolve_in_config_and_saved_state(lang, code, tmp_path, monkeypatch):
    stanza = MagicMock()
    monkeypatch.setitem(sys.modules, "stanza", stanza)
    aliases = {"zh": "zh-hans", "no": "nb", "norwegian": "nb"}
    resources = {alias: {"alias": target} for alias, target in aliases.items()}
    (tmp_path / "resources.json").write_text(json.dumps(resources | {code: {}}))
    (tmp_path / code / "depparse").mkdir(parents=True)
    (tmp_path / code / "depparse" / "model.pt").touch()
    loaded = StanzaParser(lang)
    loaded.from_state(StanzaParser(lang, str(tmp_path)).to_state())
    assert set(loaded.files) == {"resources.json", f"{code}/depparse/model.pt"}
    loaded.parse(Words.from_forms([WORDS]))
    assert stanza.Pipeline.call_args.args[0] == code


def make_unique_words(batch_index):
    return Words.from_forms([[*WORDS, f"w{batch_index}x{index}"] for index in range(20)])


def get_arcs(parse):
    return parse.heads.tolist(), parse.deps.strings()


@pytest.mark.parametrize("thread_count", [1, 8])
def test_spacy_parser_vocabulary_is_bounded(pipelines_directory, monkeypatch, thread_count):
    monkeypatch.setattr(spacy_wrapper, "_MAX_CACHED_STRINGS", 50)
    reference, wrapper = (
        spacy.load(pipelines_directory / "0"),
        SpacyParser(str(pipelines_directory / "0")),
    )
    initial_count = len(reference.vocab.strings)
    batches = list(map(make_unique_words, range(40)))
    expected = [get_arcs(run_pipeline(reference, "parser", x, use_tags=False)) for x in batches]
    with ThreadPoolExecutor(thread_count) as pool:
        assert list(map(get_arcs, pool.map(wrapper.parse, batches))) == expected
    assert len(reference.vocab.strings) > initial_count + 800
    assert len(wrapper._get_pipeline().vocab.strings) < initial_count + 150


def test_run_pipeline_uses_the_memory_zone_of_its_caller(pipelines_directory):
    nlp = spacy.load(pipelines_directory / "0")
    with nlp.memory_zone():
        doc = nlp.make_doc("transient")
        parse = run_pipeline(nlp, "parser", make_unique_words(0), use_tags=False)
        assert doc.text == "transient"
    assert "w0x0" not in nlp.vocab.strings and "transient" not in nlp.vocab.strings
    assert get_arcs(parse) == get_arcs(
        run_pipeline(nlp, "parser", make_unique_words(0), use_tags=False)
    )


def test_concurrent_first_calls_load_once_and_wrapper_pickles(pipelines_directory, monkeypatch):
    wrapper, barrier = SpacyParser(str(pipelines_directory / "0")), threading.Barrier(8)
    load = MagicMock(wraps=spacy.load)
    monkeypatch.setattr(spacy, "load", load)

    def parse_after_barrier(_):
        barrier.wait()
        return get_arcs(wrapper.parse(Words.from_forms([WORDS]))), wrapper.files

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(parse_after_barrier, range(8)))
    assert load.call_count == 1
    expected = get_arcs(pickle.loads(pickle.dumps(wrapper)).parse(Words.from_forms([WORDS])))
    assert all(actual == expected and files is wrapper.files for actual, files in results)


def test_spacy_parser_requires_the_columns_that_it_embeds(tmp_path):
    nlp = spacy.blank("it")
    embed = {"@architectures": "spacy.MultiHashEmbed.v2", "width": 8, "rows": [50] * 3}
    embed |= {"attrs": ["POS", "TAG", "LEMMA"], "include_static_vectors": False}
    encode = {"@architectures": "spacy.MaxoutWindowEncoder.v2", "width": 8, "depth": 1}
    encode |= {"window_size": 1, "maxout_pieces": 2}
    tok2vec = {"@architectures": "spacy.Tok2Vec.v2", "embed": embed, "encode": encode}
    nlp.add_pipe("tok2vec", config={"model": tok2vec})
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 8}
    nlp.add_pipe("parser", config={"model": {"tok2vec": listener}}).add_label("dep")
    nlp.initialize()
    nlp.to_disk(tmp_path)
    wrapper, words = SpacyParser(str(tmp_path), use_tags=True), generate_treebank(2).words
    with pytest.raises(InputError, match="reads XPOS and LEMMA, which the input lacks"):
        wrapper.parse(words)
    annotated = replace(words, xpos=words.upos, lemmas=words.forms.map("lemma-{}".format))
    assert len(wrapper.parse(annotated).heads) == len(words)
    assert annotated.lemmas.strings()[0] in wrapper._get_pipeline().vocab.strings


@pytest.mark.parametrize("has_ensemble", [False, True])
def test_fixed_labels_are_checked_against_the_wrapped_parser(tmp_path, has_ensemble):
    wrapped = spacy.blank("en")
    wrapped.add_pipe("parser").add_label("dobj")
    wrapped.initialize()
    wrapped.to_disk(tmp_path)
    nlp = spacy.blank("en")
    nlp.add_pipe("spacy_parser", config={"pipeline": str(tmp_path)})
    if has_ensemble:
        nlp.add_pipe("ensemble_parser")
    doc = nlp.make_doc("Buy milk")
    doc[1]._.fixed_head, doc[1]._.fixed_dep = doc[0], "dobj"
    assert nlp(doc)[1].dep_ == "dobj"
    doc[1]._.fixed_dep = "dobjj"
    with pytest.raises(InputError, match="nearest known label is 'dobj'"):
        nlp(doc)
