import csv
import io
import re

import pytest
import srsly
from hypothesis import given
from hypothesis import strategies as st
from spacy.util import registry

from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer.lexicon import Lexicon, normalize_candidates
from spacy_ensemble.transfer.translator import Candidate, normalize_text

PLAIN_TSV = "Haus\tcasa\nHaus\tedificio\nfür\tper\n"
SPECIAL_CELLS = [
    '"',
    '""',
    '"a"',
    "#",
    "# a",
    "=",
    "=1+1",
    "-",
    "-il",
    ",",
    ";",
    "'",
    "'s",
    "@a",
    "007",
]
SPECIAL_CELLS += ["word", "translation", "vero", "a, b", "(a)", "<m>", "_"]
TEI = """<?xml version="1.0" encoding="UTF-8"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>A test</title></teiHeader><text><body>
<entry><form><orth>Tür</orth><orth>Türe</orth><form type="infl"><orth>die Türen</orth></form></form>
  <gramGrp><pos>n</pos><gen>fem</gen></gramGrp>
  <sense><cit type="trans" xml:lang="it"><quote>porta</quote><quote>uscio</quote></cit>
    <cit type="example"><quote>Tür zu!</quote><cit type="trans"><quote>Chiudi!</quote></cit></cit>
    <sense><def>Ein Eingang</def></sense></sense></entry>
<entry><form><orth>sein</orth></form>
  <hom><gramGrp><pos>v</pos></gramGrp>
    <sense><cit type="trans"><quote>essere</quote></cit></sense></hom>
  <sense><trans><tr>suo</tr></trans></sense></entry>
</body></text></TEI>"""

texts = st.sampled_from(SPECIAL_CELLS) | st.text(st.characters(categories="LMNPSZ"), max_size=6)
texts = texts.map(normalize_text).filter(bool)
candidates = st.builds(Candidate, texts, st.floats(1e-6, 50), st.sampled_from(["", "NOUN", "X"]))
lexicons = st.dictionaries(
    texts, st.lists(candidates, min_size=1).map(normalize_candidates), min_size=1
)


def format_tsv(lexicon):
    file = io.BytesIO()
    lexicon.write_tsv(file)
    return file.getvalue().decode()


def extract_texts_and_tags(lexicon):
    return {word: [(x.text, x.upos) for x in rows] for word, rows in lexicon.entries.items()}


@pytest.mark.parametrize(
    "text",
    [
        "Haus casa\nHaus edificio\nfür per",
        "Haus,casa\r\nHaus, edificio\r\nfür,per\r\n",
        "\ufeffDeutsch;Italiano;\r\n;;\r\nHaus;casa;\r\nHaus;edificio;\r\nfür ;per;\r\nja;;\r\n",
        'sep=;\nMy words;May\n\n"word";"translation"\n"Haus";"casa; edificio"\n"für";"per"\n',
        'id,translation,word,notes\n1,casa,Haus,"two\nlines"\n2,edificio,Haus,\n3,per,für,\n',
        '# A comment\n1\t"Haus"\t"casa"\n2\tHaus\tedificio\n3\tfu\u0308r\tper\n',
        "Haus <n>\tcasa, edificio\t_\nHaus\tcasa\t_\nfür (jemanden)\tper\tf\n",
    ],
)
def test_read_gives_same_lexicon_for_each_dialect(write_file, text):
    assert Lexicon.read([write_file(text, "other.csv")]) == Lexicon.read([write_file(PLAIN_TSV)])


def test_read_treats_punctuation_cells_as_words(write_file):
    lexicon = Lexicon.read([write_file('"\t"\n#\t#\n#die\t#la\n,\t,\n(\t(\n')])
    assert extract_texts_and_tags(lexicon) == {x: [(x, "")] for x in '"#,('} | {
        "#die": [("#la", "")]
    }


def test_read_detects_weights_and_tags_without_header(write_file):
    lexicon = Lexicon.read([write_file("a;x;0,5;n, masc\na;y;1,5;v\na;z;0;\nb;b;;\nb;c;;adj\n")])
    assert lexicon.entries["a"] == [("y", 0.75, "VERB"), ("x", 0.25, "NOUN")]
    assert extract_texts_and_tags(lexicon)["b"] == [("c", "ADJ"), ("b", "")]


def test_read_tei_skips_examples_and_inflected_forms(write_file):
    door_translations = [("porta", "NOUN"), ("uscio", "NOUN")]
    expected = {
        "Tür": door_translations,
        "Türe": door_translations,
        "sein": [("essere", "VERB"), ("suo", "")],
    }
    assert extract_texts_and_tags(Lexicon.read([write_file(TEI, "deu-ita.tei")])) == expected


def read_tei_entries(write_file, **bodies):
    entries = "".join(f"<entry><form><orth>{k}</orth></form>{x}</entry>" for k, x in bodies.items())
    return extract_texts_and_tags(Lexicon.read([write_file(f"<TEI>{entries}</TEI>", "a.tei")]))


def test_tei_translation_type_on_quote(write_file):
    actual = read_tei_entries(
        write_file,
        rot="""<sense><cit><quote type="trans">rosso</quote><quote>rot sehen</quote></cit>
        <cit type="example"><quote type="trans">vedere rosso</quote></cit>
        <gramGrp><pos>a</pos></gramGrp></sense>""",
    )
    assert actual == {"rot": [("rosso", "ADJ")]}


def test_tei_definitions_as_translations(write_file):
    actual = read_tei_entries(
        write_file,
        Tür="""<gramGrp><pos>n N9</pos></gramGrp>
        <sense><def>porta, uscio</def><def>varco</def><xr><ref>Tor</ref></xr></sense>""",
        ihr="<sense><def><usg>fam.</usg> voi <note>pl.</note>, <hi>loro</hi></def><def/></sense>",
        ja='<sense><def>Zustimmung</def><cit type="trans"><quote>sì</quote></cit></sense>',
    )
    assert actual == {
        "Tür": [("porta", "NOUN"), ("uscio", "NOUN"), ("varco", "NOUN")],
        "ihr": [("voi", ""), ("loro", "")],
        "ja": [("sì", "")],
    }


def test_tei_definitions_are_ignored_in_a_file_of_translations(write_file):
    actual = read_tei_entries(
        write_file,
        ja='<sense><cit type="trans"><quote>sì</quote></cit></sense>',
        Tür="<sense><def>Ein Eingang</def></sense>",
    )
    assert actual == {"ja": [("sì", "")]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "a\tb\nc\td\nalone\n", "a.tsv:3: 'alone' is not a word and its translation"),
        ("a.tsv", "a\tb\n\td\n", "a.tsv:2: the translation 'd' has no word"),
        ("a.txt", "a b\nc d e\n", "a.txt:2: the line has more than two words"),
        ("a.csv", 'a,b\n"c,d\ne,f\n', "a.csv:2: the row is not valid CSV"),
        ("a.csv", "word,translation\na,b,c\n", "a.csv:2: the row has more cells"),
        ("a.csv", "word,translation,weight\na,b,nan\n", "a.csv:2: the weight 'nan'"),
        ("a.csv", "a,b,-1\n", "a.csv:1: the weight '-1'"),
        ("a.csv", "de,fr,it\na,b,c\n", "rename two of de, fr, it"),
        ("a.tsv", "a\0\t\0b\0", "a.tsv:1: the line has a NUL"),
        ("a.csv", "word,weight\na,0.5\n", "a.csv:2: the table needs two columns of text"),
        ("a.tsv", 'word\ttranslation\na\t"b\nc"\n', "a.tsv:3: 'c\"' is not a word"),
        ("a.tsv", "\n", "a.tsv: the file has no word"),
        ("a.tsv", "word\ttranslation\tspacy-ensemble lexicon 2\n", "has version 2"),
        ("a.tsv", "word\ttranslation\tupos\tspacy-ensemble lexicon 1\na\tb\tNUON", ":2: 'NUON'"),
        ("a.tei", "<TEI>\n<entry></TEI>", "a.tei:2: the XML is malformed"),
        (
            "a.tei",
            '<TEI><include xmlns="http://www.w3.org/2001/XInclude" href="b.xml"/></TEI>',
            "a.tei: the entries are in XInclude files such as 'b.xml'",
        ),
    ],
)
def test_read_reports_line_and_cause_of_malformed_file(write_file, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Lexicon.read([write_file(text, name)])


def test_lookup_falls_back_to_lower_case(write_file):
    lexicon = Lexicon.read([write_file("Essen\tcibo\nessen\tmangiare\nl’\til\nfür\tper\n")])
    translations = lexicon.translate(["Essen", "ESSEN", "L'", "l’", "Fu\u0308r", "nie"])
    assert [[x.text for x in candidates] for candidates in translations] == [
        *(["cibo"], ["mangiare"], ["il"], ["il"], ["per"], [])
    ]


def test_merge_applies_lower_case_entry_to_capitalized_word():
    first = Lexicon({"Haus": [Candidate("casa", 1.0, "NOUN")]})
    second = Lexicon({"haus": [Candidate("casa", 0.5), Candidate("haus", 0.5)]})
    merged = Lexicon.from_lexicons([first, second])
    assert merged.entries["Haus"] == [("casa", 0.75, "NOUN"), ("haus", 0.25, "")]
    assert merged.entries["haus"] == second.entries["haus"]


def test_normalize_candidates_drops_low_weight_tags():
    assert normalize_candidates([Candidate("la", 100), Candidate("la", 1, "NOUN")]) == [
        ("la", 1.0, "")
    ]


@given(entries=lexicons)
def test_lexicon_round_trips_through_tsv_and_state(tmp_path_factory, entries):
    lexicon, path = Lexicon(entries), tmp_path_factory.getbasetemp() / "lexicon.tsv"
    assert all(sum(x.weight for x in y) == pytest.approx(1, abs=0.002) for y in entries.values())
    path.write_bytes(format_tsv(lexicon).encode())
    assert Lexicon.read([path]) == lexicon
    state = srsly.msgpack_loads(srsly.msgpack_dumps(lexicon.to_state()))
    assert Lexicon.from_state(state) == lexicon


def test_lexicon_round_trips_through_spreadsheet_csv(write_file):
    lexicon = Lexicon({x: [Candidate(x, 0.75), Candidate("b", 0.25, "X")] for x in SPECIAL_CELLS})
    rows = list(csv.reader(io.StringIO(format_tsv(lexicon)), delimiter="\t"))
    assert all(x[0].isalpha() or x[0] == "'" for row in rows for x in row[:2])
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(
        [*x[:2], x[2].replace(".", ","), *x[3:]] for x in rows
    )
    assert Lexicon.read([write_file(saved.getvalue(), "saved.csv", "utf-8-sig")]) == lexicon


def test_unweighted_row_ranks_before_weighted_rows(write_file):
    edited = format_tsv(Lexicon.read([write_file(PLAIN_TSV)])) + "Haus\tdimora\n's\tlo\n"
    translations = Lexicon.read([write_file(edited)]).translate(["Haus", "'s"])
    assert [[x.text for x in candidates] for candidates in translations] == [
        ["dimora", "casa", "edificio"],
        ["lo"],
    ]


def test_registered_word_list_reads_files_lazily(write_file, tmp_path):
    translator = registry.misc.get("spacy_ensemble.WordList.v1")([str(tmp_path / "list.tsv")])
    write_file(PLAIN_TSV)
    assert translator.translate(["für"]) == [[("per", 1.0, "")]] and not translator.remote
