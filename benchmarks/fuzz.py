"""Fuzz the readers with corrupted files. Any exception other than `InputError` is a failure.

python benchmarks/fuzz.py SECONDS [SEED]
"""

import gzip
import io
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

from spacy_ensemble.batch.sources import find_sources, iter_chunks
from spacy_ensemble.combine.constraints import find_constraint_conflicts, normalize_constraints
from spacy_ensemble.errors import InputError
from spacy_ensemble.formats.arrays import read_gold, read_words
from spacy_ensemble.formats.confidence import read_confidence
from spacy_ensemble.formats.files import read_lines
from spacy_ensemble.formats.label_map import read_label_map
from spacy_ensemble.formats.layouts import LAYOUTS
from spacy_ensemble.formats.nbest import read_fixed_arcs
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.texts import read_json_lines, read_passages
from spacy_ensemble.parsers.shi_chen.classes import read_classes
from spacy_ensemble.transfer.alignment import read_parallel
from spacy_ensemble.transfer.lexicon import Lexicon

CONLLU = """# sent_id = 1
# text = Al mare
1-2\tAl\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No
1\tA\ta\tADP\t_\t_\t3\tcase\t_\tHeadConfidence=0.9|DepConfidence=0.5
2\til\til\tDET\t_\tGender=Masc|Number=Sing\t3\tdet\t_\tHeadConfidence=1|DepConfidence=1
3\tmare\tmare\tNOUN\t_\t_\t0\troot\t0:root\tHeadConfidence=0|DepConfidence=0
3.1\tva\t_\t_\t_\t_\t_\t_\t3:conj\t_

"""
TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body><entry><form><orth>Haus</orth></form>
<gramGrp><pos>n</pos></gramGrp><sense><cit type="trans"><quote>casa</quote></cit></sense></entry>
</body></text></TEI>"""
SPECIAL_STRINGS = [
    *"\t\n\r \"'#_|=,;-.<>{}[]\\0\0\ufeff\u2028²٣é",
    *["\n\n", "nan", "inf", "1e999", "9" * 5000, "-1", "1-1", "\\ud800"],
]


def check_conll(path: Path) -> None:
    """Run every CoNLL reader on `path`, and assert that chunked reading gives equal sentences."""
    sentences = list(read_conll(path))
    chunks = iter_chunks(find_sources([str(path)], None, None).sources[0], "utf-8", 1)
    chunked = [sentence for chunk in chunks for sentence in chunk.read_sentences()]
    assert [(str(x), x.line) for x in chunked] == [(str(x), x.line) for x in sentences]
    for sentence in sentences:
        for layout in LAYOUTS.values():
            sentence.to_layout(layout).add_required_comments(1)
    if sentences:
        words, fixed = read_words(sentences), normalize_constraints(read_fixed_arcs(sentences))
        list(find_constraint_conflicts(words, fixed))
        read_confidence(sentences), read_gold(sentences)


def check_lexicon(path: Path) -> None:
    """Read the lexicon at `path`, and serialize it."""
    Lexicon.read(path).write_tsv(io.BytesIO())


CASES: list[tuple[str, str, Callable[[Path], object]]] = [
    ("a.conllu", CONLLU * 2, check_conll),
    ("a.conllu.gz", CONLLU, check_conll),
    ("a.conll", "1\tGo\t_\tV\tV\t_\t0\tROOT\n2\t!\t_\t.\t.\t_\t1\tp\t_\t_\n", check_conll),
    ("a.conll09", "1\tGo\tgo\tgo\tV\tV\t_\t_\t0\t0\troot\troot\t_\t_\n", check_conll),
    ("a.jsonl", '{"text": "Go", "id": [1]}\n', lambda x: list(read_json_lines(read_lines(x), ""))),
    ("a.txt", "Go now.\n\nWe left.\n", lambda x: list(read_passages(read_lines(x), "", "text"))),
    (
        "a.tsv",
        "word\ttranslation\tweight\tupos\nHaus\tcasa\t0.9\tNOUN\n'-il\tlui\t\t\n",
        check_lexicon,
    ),
    ("a.csv", '"Haus";"casa, dimora";n\nZug <m>;treno;2,5\n', check_lexicon),
    ("a.tei", '<?xml version="1.0" encoding="utf-8"?>' + TEI, check_lexicon),
    ("b.tsv", "1\tDas Haus.\t2\tLa casa.\n3\tJa\t4\tSì\n", read_parallel),
    ("map.txt", "dobj\tobj\nprep,case\n", lambda x: read_label_map(str(x))),
    ("classes.tsv", "casa\tartifact\ncane\tanimal\n", lambda x: read_classes(str(x))),
]


def corrupt_bytes(content: bytes, rng: random.Random) -> bytes:
    """Return `content` with up to eight insertions, deletions or replacements drawn from `rng`."""
    for _ in range(rng.choice([1, 1, 2, 4, 8])):
        start, copy_start = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        insertions = [b"", rng.randbytes(1), content[copy_start : copy_start + 40]]
        insertion = rng.choice(insertions + [rng.choice(SPECIAL_STRINGS).encode()] * 5)
        end = start + rng.choice([0, 0, 1, 1, 2, 20])
        content = content[:start] + insertion + content[end:]
    return content


def main(seconds: str, seed: str = "0") -> None:
    """Fuzz for `seconds` from `seed`, print each distinct failure, and exit with 1 if any."""
    rng, deadline = random.Random(seed), time.monotonic() + float(seconds)
    failure_locations, file_count = set(), 0
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        while time.monotonic() < deadline:
            name, text, read_file = rng.choice(CASES)
            content = gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
            content = corrupt_bytes(content, rng)
            (path := Path(directory, name)).write_bytes(content)
            file_count += 1
            try:
                read_file(path)
            except InputError:
                continue
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                if (frame.filename, frame.lineno) not in failure_locations:
                    failure_locations.add((frame.filename, frame.lineno))
                    print(f"{name}: {content[:600]!r}\n{traceback.format_exc(-3)[-900:]}")
    print(f"{file_count:,} files, {len(failure_locations)} distinct failures")
    sys.exit(bool(failure_locations))


if __name__ == "__main__":
    main(*sys.argv[1:])
