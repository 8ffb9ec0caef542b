import itertools
import math
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer import alignment, alignment_model
from spacy_ensemble.transfer.alignment import align, induce, read_parallel
from spacy_ensemble.transfer.contractions import find_contractions
from spacy_ensemble.transfer.cooccurrence import Cooccurrences
from spacy_ensemble.transfer.lexicon import Lexicon
from spacy_ensemble.transfer.posteriors import (
    DIAGONAL_TENSION,
    NULL_PROBABILITY,
    compute_diagonal_posteriors,
    compute_hmm_posteriors,
    compute_jump_weights,
)
from spacy_ensemble.transfer.tokenizer import split_into_tokens
from spacy_ensemble.transfer.translator import Candidate, normalize_text
from spacy_ensemble.types import compute_offsets

NOUNS = {"Hund": "cane", "Wald": "bosco", "Zug": "treno", "Markt": "mercato", "Berg": "monte"}
VERBS = {"ist": "è", "schläft": "dorme", "wartet": "aspetta", "bleibt": "resta"}
PREPOSITIONS = {"im": "nel", "am": "al", "vom": "dal", "mit dem": "con il", "auf dem": "sul"}


def make_sentence_pairs():
    pairs = [
        ("Ich und die Katze, das ist nicht zu viel.", "Io e la gatta, non sono che di troppo.")
    ]
    for phrases in itertools.product(*(x.items() for x in (NOUNS, VERBS, PREPOSITIONS, NOUNS))):
        german, italian = map(" ".join, zip(*phrases, strict=True))
        pairs.append((f"Der {german}.", f"Il {italian}."))
    return pairs


def get_best_translations(lexicon, words):
    return " ".join(candidates[0].text for candidates in lexicon.translate(words.split()))


def enumerate_posteriors(emissions, null, prior):
    """Sum over all alignments. `prior(i, previous_link)` returns the weights of word i's links."""
    n, m = emissions.shape
    sums, total = np.zeros((n, m + 1)), 0.0
    for links in itertools.product(range(m + 1), repeat=n):
        weight, previous_link = 1.0, -1
        for i, j in enumerate(links):
            weights = prior(i, previous_link)
            weight *= (
                NULL_PROBABILITY * null[i]
                if j == m
                else (1 - NULL_PROBABILITY) * weights[j] / sum(weights) * emissions[i, j]
            )
            previous_link = previous_link if j == m else j
        sums[range(n), links] += weight
        total += weight
    return sums[:, :m] / total


@pytest.mark.parametrize(("n", "m"), [(1, 1), (1, 4), (4, 1), (3, 4), (5, 3)])
def test_posteriors_match_enumeration(n, m):
    rng, jumps = np.random.default_rng(n + m), compute_jump_weights(5)
    emissions, null = rng.random((n, m)), rng.random(n)

    def compute_diagonal_prior(i, previous_link):
        return [math.exp(-DIAGONAL_TENSION * abs((i + 0.5) / n - (j + 0.5) / m)) for j in range(m)]

    def compute_markov_prior(i, previous_link):
        return [jumps[5 + j - previous_link] for j in range(m)]

    expected = enumerate_posteriors(emissions, null, compute_diagonal_prior)
    assert compute_diagonal_posteriors(emissions, null) == pytest.approx(expected)
    expected = enumerate_posteriors(emissions, null, compute_markov_prior)
    assert compute_hmm_posteriors(emissions, null, jumps) == pytest.approx(expected)


def test_align_recovers_links_of_shuffled_cipher():
    rng, pairs, expected = random.Random(0), [], []
    for _ in range(300):
        words = rng.sample(range(40), rng.randint(2, 7))
        shuffled = rng.sample(words, len(words))
        pairs.append(([f"a{x}" for x in words], [f"b{x}" for x in shuffled]))
        expected.append([(i, shuffled.index(x)) for i, x in enumerate(words)])
    errors = [set(links) ^ set(gold) for links, gold in zip(align(pairs), expected, strict=True)]
    assert sum(map(len, errors)) < 0.02 * sum(map(len, expected))


def test_lexicon_prior_overrides_diagonal_prior():
    pairs = [(["rotes", "Auto"], ["macchina", "rossa"])]
    lexicon = Lexicon({"auto": [Candidate("macchina", 1.0)], "rotes": [Candidate("rossa", 1.0)]})
    assert align(pairs) == [[(0, 0), (1, 1)]]
    assert align(pairs, lexicon) == [[(0, 1), (1, 0)]]


sentences = st.lists(st.sampled_from(["a", "B", "b", "-il", "-", ".", "1", "", " "]), max_size=6)


@given(st.lists(st.tuples(sentences, sentences), max_size=5))
def test_links_are_one_to_one_and_in_range(pairs):
    for (left, right), links in zip(pairs, align(pairs), strict=True):
        assert links == sorted(links)
        assert len({i for i, _ in links}) == len({j for _, j in links}) == len(links)
        assert all(0 <= i < len(left) and 0 <= j < len(right) for i, j in links)
    for word, candidates in induce(pairs).entries.items():
        assert word and all(candidate.text for candidate in candidates)


stem_ids = st.lists(st.integers(0, 6), min_size=1, max_size=6)


@given(st.lists(st.tuples(stem_ids, stem_ids), min_size=1, max_size=5))
def test_cooccurrences_index_distinct_stem_pairs(pairs):
    sides = list(zip(*pairs, strict=True))
    actual = Cooccurrences(
        tuple(map(np.concatenate, sides)), tuple(compute_offsets(list(map(len, x))) for x in sides)
    )
    cells = [cell for pair in pairs for cell in itertools.product(*pair)]
    expected = sorted(set(cells))
    assert list(zip(actual.rows, actual.columns, strict=True)) == expected
    assert [expected[index] for index in actual.cells] == cells
    queries = list(itertools.product(*(range(size) for size in actual.shape)))
    assert actual.find_indices(queries * 2).tolist() == list(range(len(expected)))


@pytest.mark.parametrize("batch_cells", [1, 100])
def test_links_are_independent_of_batch_size(monkeypatch, batch_cells):
    pairs = [
        (split_into_tokens(source), split_into_tokens(target))
        for source, target in make_sentence_pairs()
    ]
    expected = align(pairs)
    monkeypatch.setattr(alignment_model, "_BATCH_CELLS", batch_cells)
    assert align(pairs) == expected


def test_align_allocates_under_12_bytes_per_cell(monkeypatch):
    monkeypatch.setattr(alignment_model, "_BATCH_CELLS", 10_000)
    ids = np.random.default_rng(0).integers(100, size=(200, 50))
    pairs = [([f"a{x}" for x in row], [f"b{x}" for x in row]) for row in ids]
    align(pairs[:2])  # Load the kernels before tracing.
    tracemalloc.start()
    try:
        align(pairs)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 12 * 200 * 50 * 50


def test_align_enforces_length_and_cell_limits(monkeypatch):
    with pytest.warns(UserWarning, match="1 sentence pair"):
        links = align([(["a"] * 201, ["b"]), (["a"], ["b"]), (["c"] * 200, ["d"] * 200)])
    assert links[:2] == [[], [(0, 0)]]
    monkeypatch.setattr(alignment, "MAX_ALIGNMENT_CELLS", 9)
    with pytest.raises(InputError, match="use its first 2 sentence pairs"):
        align([(["a", "b"], ["c", "d"])] * 3)


def test_induced_entries_are_syntactic_words():
    word_list = Lexicon({"Tür": [Candidate("porta", 1.0, "NOUN")], "ist": [Candidate("ist", 1.0)]})
    lexicon = induce(make_sentence_pairs(), word_list)
    assert (
        get_best_translations(lexicon, "Der Hund ist in an von auf dem Wald")
        == "il cane è in a da su il bosco"
    )
    assert get_best_translations(lexicon, "im") == "nel"
    assert lexicon.entries["Tür"] == word_list.entries["Tür"]


@pytest.mark.parametrize(
    "tokens",
    [
        "Qu'|a|-t-il| dit| jusqu'|à| l'|après-midi|,| aujourd'hui|?",
        "Dell'|anno| un| po'| di| 1.000,5|%|...",
        "O'Neill| does|n't| say| '|no|'| to| Ann|'s| e-mail",
        "encontra|-se| donne|-le|-moi| rendez-vous",
        "हिन्दी| भाषा|।| м'ясо",
    ],
)
def test_split_into_tokens_separates_clitics_and_punctuation(tokens):
    text = tokens.replace("|", "").replace("'", "’")
    assert split_into_tokens(text) == [token.strip() for token in tokens.split("|")]


@given(st.text() | st.text("al'-t .1n"))
def test_split_into_tokens_preserves_non_whitespace_characters(text):
    tokens = split_into_tokens(text)
    assert all(tokens) and "".join(tokens) == normalize_text(text).replace(" ", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("il re di Roma non è che dell' idea per fare e farlo in parti", "di l' far lo"),
        ("el rey y los hijos es por su casa del no hacer hacerlo", "de el hacer lo"),
        ("o rei não é um dos que eu nos vi no mar com ele", "de os em o"),
        ("je et vous à une des filles du roi", "de les de le"),
        ("no I do not go to the del mar", ""),
    ],
)
def test_find_contractions_uses_grammar_of_detected_language(text, expected):
    assert " ".join(map(" ".join, find_contractions([text.split()]).values())) == expected


@pytest.mark.parametrize(
    "text",
    [
        '"Ja", sagt er.\tSì, dice.\nNein.\tNo.\n',
        '\ufeffde;it\r\n"""Ja"", sagt er.";Sì, dice.\r\n;\r\nWo?;\r\nNein.;No.\r\n',
        '"""Ja"", sagt er.","Sì, dice."\nNein.,No.',
        '"Ja", sagt er. ||| Sì, dice.\nNein. ||| No.\n',
        '7\t"Ja", sagt er.\t12\tSì, dice.\n8\tNein.\t13\tNo.\n',
    ],
)
def test_read_parallel_accepts_each_dialect(write_file, text):
    assert read_parallel(write_file(text)) == [('"Ja", sagt er.', "Sì, dice."), ("Nein.", "No.")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\tb\nc\td\ne\n", ":3: the row has 1"), ("a\tb\tc\n", ":1: the row has 3"), ("", "has no")],
)
def test_read_parallel_reports_malformed_files(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_parallel(write_file(text))


def test_lexicon_command_merges_input_files(run_cli, write_file, tmp_path):
    lines, options = ["\t".join(pair) + "\n" for pair in make_sentence_pairs()], []
    for i, word_list in enumerate(["Tür;porta\n", "groß grande\n"]):
        options += ["--parallel", write_file("".join(lines[i::2]), f"{i}.tsv", "cp1252")]
        options += ["--dictionary", write_file(word_list, f"{i}.txt", "cp1252")]
    output = tmp_path / "out.tsv"
    status, _, messages = run_cli("lexicon", *options, "-o", output)
    assert status == 1 and "0.txt:1: the text is not UTF-8" in messages and not output.exists()
    assert run_cli("lexicon", *options, "--encoding", "cp1252", "-o", output)[0] == 0
    assert (
        get_best_translations(Lexicon.read([output]), "Tür groß schläft dem")
        == "porta grande dorme il"
    )
    assert run_cli("lexicon", "--dictionary", output)[:2] == (0, output.read_text("utf-8"))


def test_induce_translates_function_words_in_flores(data_directory):
    lexicon = induce(read_parallel(data_directory / "parallel" / "flores" / "fr-it.tsv"))
    assert (
        get_best_translations(lexicon, "de le à et dans qu' s' n' est avec")
        == "di il a e in che si non è con"
    )
