"""Lemmas and XPOS from a trained pipeline: in `Doc`s, in files and in scores."""

import contextlib
import io

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_ensemble.cli.main import main
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.training.setup import create_pipeline

from ..helpers import make_sentence_doc
from ..synthetic_treebank import format_conllu, generate_conllu, parse_conll_text

TEXT = "Anna porta la porta della casa."
LEMMAS = ["Anna", "portare", "il", "porta", "di", "il", "casa", "."]
XPOS = ["Pr", "Ve", "De", "No", "Ad", "De", "No", "Pu"]


def add_lemmas_and_xpos(text):
    sentences = parse_conll_text(text)
    for sentence in sentences:
        words = list(zip(sentence.get_column("form"), sentence.get_column("upos"), strict=True))
        lemmas = ({"VERB": form[:-1] + "are", "DET": "il"}.get(upos, form) for form, upos in words)
        sentence.set_column("lemma", lemmas)
        sentence.set_column("xpos", (upos[:2].title() for _, upos in words))
    return "".join(map(str, sentences))


@pytest.fixture(scope="module")
def directory(tmp_path_factory, synthetic_treebank_directory):
    """A directory with train.conllu, dev.conllu, the trained `model` and the printed `table`."""
    directory = tmp_path_factory.mktemp("lemmas")
    train, dev = directory / "train.conllu", directory / "dev.conllu"
    train.write_text(add_lemmas_and_xpos(generate_conllu(150)), "utf-8")
    dev_text = add_lemmas_and_xpos(generate_conllu(20, seed=1))
    dev.write_text(dev_text.replace("\til\tDET\tDe", "\tlo\tDET\tRD", 1), "utf-8")
    options = ["--preset", synthetic_treebank_directory / "narrow.cfg", "--lang", "it"]
    options += ["--dev", dev, "--epochs", 30, "-o", directory / "model"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main(["train", *map(str, [train, *options])])
    (directory / "table").write_text(output.getvalue(), "utf-8")
    return directory


@pytest.fixture(scope="module")
def pipeline(directory):
    return spacy.load(directory / "model")


def test_tokens_and_words_have_lemmas_and_tags_through_a_docbin(pipeline):
    data = DocBin(store_user_data=True, docs=[pipeline(TEXT)]).to_bytes()
    (doc,) = DocBin(store_user_data=True).from_bytes(data).get_docs(spacy.blank("it").vocab)
    assert [token.lemma_ for token in doc] == [*LEMMAS[:4], "di il", *LEMMAS[6:]]
    assert [token.tag_ for token in doc[:4]] == XPOS[:4]
    assert [word.lemma for token in doc for word in token._.syntactic_words] == LEMMAS
    assert [token.lemma_ for token in pipeline(doc)] == [*LEMMAS[:4], "di il", *LEMMAS[6:]]


def test_given_values_are_kept_and_a_given_upos_decides(pipeline):
    doc = make_sentence_doc(pipeline, ["Anna", "porta", "la", "porta", "."])
    doc[0].lemma_, doc[2].tag_, doc[3].pos_ = "Hannah", "RD", "VERB"
    assert [(token.lemma_, token.tag_) for token in pipeline(doc)[:4]] == [
        ("Hannah", "Pr"),
        ("portare", "Ve"),
        ("il", "RD"),
        ("portare", "Ve"),
    ]


def test_only_one_member_stores_a_dictionary(pipeline):
    parts = pipeline.get_pipe("ensemble_parser").to_state()["learned"].values()
    assert sum(bool(part.get("dictionary")) for part in parts) == 1


def test_parse_writes_both_columns_for_text(run_cli, directory, tmp_path):
    (path := tmp_path / "input.txt").write_text(TEXT, "utf-8")
    (sentence,) = parse_conll_text(run_cli("parse", path, "--model", directory / "model")[1])
    assert (sentence.get_column("lemma"), sentence.get_column("xpos")) == (LEMMAS, XPOS)


@pytest.mark.parametrize(
    ("options", "expected"), [([], ("given", "G")), (["--retag"], ("Anna", "Pr"))]
)
def test_parse_fills_only_empty_cells_unless_retagging(
    run_cli, directory, tmp_path, options, expected
):
    rows = "1 Anna given _ G _ _ _", "2 porta _ _ _ _ _ _", "3 la _ _ _ _ _ _", "4 casa _ _ _ _ _ _"
    (path := tmp_path / "input.conllu").write_text(format_conllu(*rows), "utf-8")
    output = run_cli("parse", path, "--model", directory / "model", *options)[1]
    (sentence,) = parse_conll_text(output)
    cells = list(zip(sentence.get_column("lemma"), sentence.get_column("xpos"), strict=True))
    assert cells == [expected, ("portare", "Ve"), ("il", "De"), ("casa", "No")]


def test_dev_table_and_evaluation_score_both_columns(pipeline, directory):
    assert {"XPOS", "Lemmas"} <= {*(directory / "table").read_text("utf-8").split()}
    scores = pipeline.evaluate(list(TreebankCorpus(directory / "dev.conllu", raw=True)(pipeline)))
    assert 0.95 < scores["lemma_acc"] < 1 and 0.95 < scores["tag_acc"] < 1
    assert min(scores[key] for key in ("token_f", "sents_f", "pos_acc", "morph_acc")) > 0.9
    assert scores["dep_las_per_type"]["det"]["f"] > 0.9


@pytest.mark.parametrize("is_shared", [False, True])
def test_pipeline_that_reads_tags_predicts_lemmas(
    directory, synthetic_treebank_directory, is_shared
):
    config = spacy.util.load_config(synthetic_treebank_directory / "narrow.cfg")
    config["vars"]["use_tags"] = True
    if is_shared:
        settings = config["components"]["ensemble_parser"]
        settings["shared"] = settings["members"]["graph"]["model"]["encoder"]
        for member in settings["members"].values():
            member["model"]["encoder"] = {"@architectures": "spacy_ensemble.UpperEncoder.v1"}
    nlp = create_pipeline(config, None)
    examples = list(TreebankCorpus(directory / "train.conllu", tags=True)(nlp))
    nlp.get_pipe("ensemble_parser").initialize(examples.copy, nlp=nlp)
    doc = nlp(make_sentence_doc(nlp, ["Anna", "porta", "porta"], pos=["PROPN", "VERB", "NOUN"]))
    assert [token.lemma_ for token in doc] == ["Anna", "portare", "porta"]
