import pickle
import random
from unicodedata import normalize

import numba
import numpy as np
import pytest
import spacy
import srsly
from hypothesis import example, given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.layouts import CONLLU
from spacy_ensemble.formats.reader import parse_conll
from spacy_ensemble.pipes.corpus import as_examples, infer_spacing
from spacy_ensemble.runtime.interpretation import build_python_function
from spacy_ensemble.segment.boundaries import BoundaryModel
from spacy_ensemble.segment.boundary_features import FEATURE_COUNT, PADDING, score_boundaries
from spacy_ensemble.segment.characters import encode_characters
from spacy_ensemble.segment.learned_tokenizer import LearnedTokenizer
from spacy_ensemble.training.setup import copy_for_language

from ..helpers import PROJECT_ROOT

CONFIG = {"nlp": {"tokenizer": {"@tokenizers": "spacy_ensemble.Tokenizer.v1"}}}
WORDS = "the cat sees a small house near this river today".split()
NOUNS = "東京 大学 先生 学生 電車 図書館 日本語 新聞".split()


def make_sentence(text, comment=""):
    """Return a flat tree of `text`, in which | joins two tokens, + two words and _ is a space."""
    rows, number = [], 1
    for chunk in text.split():
        tokens = chunk.replace("_", " ").split("|")
        for index, token in enumerate(tokens, 1):
            words, misc = token.split("+"), "SpaceAfter=No" if index < len(tokens) else "_"
            if len(words) > 1:
                rows.append([f"{number}-{number + len(words) - 1}", "".join(words), *"_" * 7, misc])
            for word in words:
                arc = ("1", "dep") if number > 1 else ("0", "root")
                rows.append([str(number), word, *"____", *arc, "_", "_" if words[1:] else misc])
                number += 1
    lines = [comment] * bool(comment) + ["\t".join(row) for row in rows]
    (sentence,) = parse_conll(lines, CONLLU, "test")
    return sentence


def train_blank_pipeline(lang, texts):
    nlp = spacy.blank(lang, config=CONFIG)
    sentences = list(map(make_sentence, texts))
    nlp.initialize(lambda: as_examples(nlp, sentences, use_tokenizer=True))
    return nlp


def generate_english(rng):
    """Return a sentence whose conventions differ from spaCy's."""
    first, second, *others = rng.sample(WORDS, 5)
    phrases = [f"{first}-{second}", "do+n't", f"{rng.randint(1, 99)}_000", *others]
    return " ".join(rng.sample(phrases, len(phrases))).capitalize() + rng.choice(["|.", "|!"])


def generate_japanese(rng):
    first, second, third = rng.sample(NOUNS, 3)
    return f"{first} {rng.choice('はが')} {second} の {third} を {rng.choice(['見る', '読む'])} 。"


@pytest.fixture(scope="module")
def english():
    rng = random.Random(0)
    return train_blank_pipeline("en", [generate_english(rng) for _ in range(200)])


def get_forms(nlp, text):
    return [token.text for token in nlp.make_doc(text)]


def test_tokenizer_follows_treebank_conventions(english):
    forms = get_forms(english, "They don't sell 25 000 ice-creams!")
    assert forms == ["They", "do", "n't", "sell", "25 000", "ice-creams", "!"]


def test_contraction_stays_one_token_in_other_languages():
    rng = random.Random(0)
    nlp = train_blank_pipeline("xx", [generate_english(rng) for _ in range(200)])
    assert get_forms(nlp, "The cat don't!") == ["The", "cat", "don't", "!"]


@pytest.mark.parametrize(
    "tokens",
    [
        "«|Wait|,| |(|please|)|»|?",
        "Pay| |3.50| |or| |1,200|.",
        "-LRB-| |cats| |-RRB-|.",
        "See| |https://example.org/a-b?c=1&d=2|,| |or| |ann.lee+x@mail.example.org|.",
        "Go| |👩🏽‍🚀|🇮🇹|🇫🇷|❤️",
    ],
)
def test_text_unlike_the_treebank_gets_ordinary_tokens(english, tokens):
    expected = [token for token in tokens.split("|") if token != " "]
    assert get_forms(english, tokens.replace("|", "")) == expected


@given(st.text(st.characters(codec="utf-8") | st.sampled_from(" \n\t\xa0.-'1a\u0301\u200d@")))
@example("www.a\xa0b  1 000\n000 ")
def test_text_is_unchanged_and_whitespace_is_separate(english, text):
    doc = english.tokenizer(text)
    assert doc.text == text
    assert all(token.text.isspace() or " ".join(token.text.split()) == token.text for token in doc)


@given(st.text("ab \n\t\xa0"))
def test_whitespace_tokens_equal_spacy_tokens(english, text):
    words, spaces = BoundaryModel.make_untrained().split_text(text)
    expected = english.tokenizer.rules(text)
    assert words == [token.text for token in expected]
    assert spaces == [bool(token.whitespace_) for token in expected]


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")
def test_interpreted_scores_equal_compiled_ones(english):
    model, text = (
        english.tokenizer.model,
        "The cat don't see 25 000.5 東京 🇮🇹🇫🇷 e\u0301-mails!" * 20,
    )
    chars = encode_characters(PADDING + text + PADDING[::-1])[1]
    buffer = np.empty((1, FEATURE_COUNT), np.uint32)
    arguments = chars, model.dictionary, 0xFF, True, model.weights, buffer
    expected = score_boundaries(*arguments)
    np.testing.assert_array_equal(build_python_function(score_boundaries)(*arguments), expected)


def test_normalization_form_does_not_change_boundaries(english):
    text = "Café-crème, déjà 한국어!"
    decomposed = [normalize("NFD", form) for form in get_forms(english, text)]
    assert [token.text for token in english.tokenizer(normalize("NFD", text))] == decomposed


@pytest.mark.parametrize("lang", ["ja", "zh"])
def test_script_without_spaces_is_learned_without_recorded_spacing(lang):
    rng = random.Random(0)
    nlp = train_blank_pipeline(lang, [generate_japanese(rng) for _ in range(60)])
    expected = generate_japanese(rng).split()
    assert get_forms(nlp, "".join(expected)) == expected


@pytest.mark.parametrize("text", ["Mr. Lee left , too .", "Mr. Lee left|, too|."])
def test_treebank_that_is_tiny_or_lacks_spacing_keeps_the_rules(text):
    nlp = train_blank_pipeline("en", [text] * 20)
    sample = "Dr. Kim (42) can't go, sadly."
    assert get_forms(nlp, sample) == get_forms(spacy.blank("en"), sample)


@pytest.mark.parametrize(
    ("text", "comment", "expected"),
    [
        ("Go , now !", "# text = Go, now!", "Go, now! "),
        ("Go , now !", "# text = Something else", "Go , now ! "),
        ("Go|, now !", "# text = Go, now!", "Go, now ! "),
        ("他 用 Apple Watch 2 跑步 .", "", "他用Apple Watch 2跑步."),
    ],
)
def test_spacing_is_inferred(text, comment, expected):
    tokens = infer_spacing(make_sentence(text, comment))
    assert "".join(token.form + " " * token.space_after for token in tokens) == expected


def test_training_reads_documents_with_whitespace_tokens():
    nlp, rng = spacy.blank("xx", config=CONFIG), random.Random(0)
    words = [x for _ in range(60) for x in ["\n ", *generate_japanese(rng).split()]]
    starts = [word.isspace() for word in words]
    nlp.tokenizer.train([Doc(nlp.vocab, words, [False] * len(words), sent_starts=starts)])
    assert get_forms(nlp, "学生は新聞を読む。") == "学生 は 新聞 を 読む 。".split()


def test_saved_and_pickled_tokenizers_give_the_same_tokens(english, tmp_path):
    text = "They don't sell 25 000 ice-creams!"
    english.to_disk(tmp_path)
    assert (tmp_path / "tokenizer").stat().st_size < 50_000
    for copy in spacy.load(tmp_path), pickle.loads(pickle.dumps(english)):
        assert get_forms(copy, text) == get_forms(english, text)
    docs = english.pipe([text] * 4, n_process=2, batch_size=1)
    assert [[token.text for token in doc] for doc in docs] == [get_forms(english, text)] * 4


def test_damaged_or_later_format_is_rejected(english, tmp_path):
    state = srsly.msgpack_loads(english.tokenizer.to_bytes())
    tokenizer, path = LearnedTokenizer(spacy.blank("xx")), tmp_path / "tokenizer"
    for changes, message in [
        ({"format": 2}, "stored in format 2"),
        ({"model": state["model"] | {"weights": b"x"}}, "is damaged"),
    ]:
        path.write_bytes(srsly.msgpack_dumps(state | changes))
        with pytest.raises(InputError, match=f"tokenizer: .*{message}"):
            tokenizer.from_disk(path)


def test_target_language_is_not_tokenized_by_the_source_model(english):
    text = "Der 25 000 Mal"
    assert get_forms(copy_for_language(english, "de"), text) == text.split()
    nlp = pickle.loads(pickle.dumps(english))
    lexicon = str(PROJECT_ROOT / "assets" / "sample" / "de-en.tsv")
    nlp.add_pipe("translation_lexicalizer", config={"lexicon": lexicon})
    assert get_forms(nlp, text) == text.split()
    nlp.remove_pipe("translation_lexicalizer")
    assert "25 000" in get_forms(nlp, text)


def test_train_command_learns_tokens_without_spaces(
    run_cli, tmp_path, synthetic_treebank_directory
):
    rng, path = random.Random(0), tmp_path / "train.conllu"
    texts = [generate_japanese(rng).replace(" ", "|") for _ in range(100)]
    path.write_text("".join(str(make_sentence(text)) for text in texts), "utf-8")
    preset = synthetic_treebank_directory / "narrow.cfg"
    options = "--lang", "ja", "--preset", preset, "--epochs", 30
    assert run_cli("train", path, "-o", tmp_path / "model", *options)[0] == 0
    expected = [generate_japanese(rng).split() for _ in range(2)]
    for separator in "", " ":
        doc = spacy.load(tmp_path / "model")(separator.join(map("".join, expected)))
        assert [[token.text for token in sentence] for sentence in doc.sents] == expected
