"""A synthetic treebank of simple Italian, with multiword tokens and crossing arcs."""

import random

from spacy_ensemble.formats.arrays import read_gold, read_words
from spacy_ensemble.formats.layouts import CONLLU
from spacy_ensemble.formats.reader import parse_conll
from spacy_ensemble.types import Treebank

NAMES = ["Anna", "Marco", "Luca", "Sara"]
NOUNS = {
    "il": ["gatto", "libro", "treno", "Colosseo", "mare", "ponte"],
    "la": ["casa", "porta", "torre", "nave", "lettera"],
}
VERBS = ["vede", "trova", "cerca", "porta", "guarda", "apre"]
INFINITIVES = ["veder", "trovar", "cercar", "portar", "guardar", "mandar", "lasciar", "mostrar"]
CONTRACTIONS = {("a", "il"): "al", ("a", "la"): "alla", ("di", "il"): "del", ("di", "la"): "della"}


def _generate_sentence(rng):
    words, ranges = [], {}

    def add_word(form, upos, dep, head=None, feats="_"):
        words.append({"form": form, "upos": upos, "dep": dep, "head": head, "feats": feats})
        words[-1]["id"] = len(words)
        return words[-1]

    def add_noun_phrase(dep, head, preposition=None):
        article = rng.choice(list(NOUNS))
        feats = f"Gender={'Masc' if article == 'il' else 'Fem'}|Number=Sing"
        parts = []
        if preposition:
            ranges[len(words) + 1] = CONTRACTIONS[preposition, article], 2
            parts.append(add_word(preposition, "ADP", "case"))
        parts.append(add_word(article, "DET", "det", feats=feats))
        noun = add_word(rng.choice(NOUNS[article]), "NOUN", dep, head, feats)
        for part in parts:
            part["head"] = noun
        return noun

    subject = add_word(rng.choice(NAMES), "PROPN", "nsubj")
    if rng.random() < 0.3:
        verb = add_word("vuole", "VERB", "root")
        stem, clitics = rng.choice(INFINITIVES), rng.choice([["lo"], ["glie", "lo"]])
        ranges[len(words) + 1] = stem + "".join(clitics), 1 + len(clitics)
        infinitive = add_word(stem, "VERB", "xcomp", verb, "VerbForm=Inf")
        for clitic in clitics:
            add_word(clitic, "PRON", "obj" if clitic == "lo" else "iobj", infinitive)
    else:
        verb = add_word(rng.choice(VERBS), "VERB", "root")
        direct_object = add_noun_phrase("obj", verb)
        if rng.random() < 0.4:
            add_word("oggi", "ADV", "advmod", verb)
        if rng.random() < 0.6:
            add_noun_phrase("nmod:poss", direct_object, "di")  # After "oggi", its arc crosses.
    if rng.random() < 0.5:
        add_noun_phrase("obl", verb, "a")
    subject["head"] = verb
    add_word(rng.choice(".!"), "PUNCT", "punct", verb)

    rows, text, last_covered = [], "", 0
    for word in words:
        form, size = ranges.get(word["id"], (word["form"], 1))
        misc = "_"
        if word["id"] > last_covered:
            last_covered = word["id"] + size - 1
            misc = "SpaceAfter=No" if last_covered == len(words) - 1 else "_"
            text += form + " " * (misc == "_")
        if size > 1:
            rows.append([f"{word['id']}-{last_covered}", form, *"_" * 7, misc])
            misc = "_"
        head = word["head"]["id"] if word["head"] else 0
        columns = word["form"], "_", word["upos"], "_", word["feats"], head, word["dep"], "_", misc
        rows.append([word["id"], *columns])
    return text.strip(), ["\t".join(map(str, row)) for row in rows]


def generate_conllu(sentences, seed=0):
    rng, lines = random.Random(seed), []
    for number in range(1, sentences + 1):
        text, rows = _generate_sentence(rng)
        lines += [f"# sent_id = {number}", f"# text = {text}", *rows, ""]
    return "\n".join(lines) + "\n"


def parse_conll_text(text, layout=CONLLU):
    return list(parse_conll(text.split("\n"), layout, "test"))


def generate_treebank(sentences, seed=0):
    batch = parse_conll_text(generate_conllu(sentences, seed))
    return Treebank(read_words(batch), read_gold(batch))


def format_conllu(*rows):
    """A sentence from rows whose cells are separated by spaces and padded with `_`."""
    cells = (row.split(" ") for row in rows)
    return "".join("\t".join(row + ["_"] * (10 - len(row))) + "\n" for row in cells) + "\n"
