"""Write the sentences of NLTK's tagged MASC as plain text, excluding those of some CoNLL files.

python scripts/masc_text.py MASC.zip OUTPUT.txt EXCLUDED.conllu...
"""

import sys
from pathlib import Path
from zipfile import ZipFile

from spacy_ensemble.formats.reader import read_conll

MAX_SENTENCE_LENGTH = 60


def compute_key(forms: list[str]) -> str:
    """Return the lowercase letters and digits of `forms`, which no tokenization changes."""
    return "".join(filter(str.isalnum, "".join(forms))).lower()


def main(archive_path: str, output_path: str, *excluded_paths: str) -> None:
    """Write each distinct sentence of `archive_path` not in `excluded_paths` to `output_path`."""
    excluded = (sentence for path in excluded_paths for sentence in read_conll(path))
    excluded_keys = {"", *(compute_key(sentence.get_column("form")) for sentence in excluded)}
    texts = []
    with ZipFile(archive_path) as archive:
        for name in sorted(archive.namelist()):
            if Path(name).parent.name in ("written", "spoken"):
                for line in archive.read(name).decode(errors="ignore").splitlines():
                    forms = [pair.rpartition("_")[0] for pair in line.split()]
                    key = compute_key(forms)
                    if len(forms) <= MAX_SENTENCE_LENGTH and key not in excluded_keys:
                        excluded_keys.add(key)
                        texts.append(" ".join(forms))
    Path(output_path).write_text("\n\n".join(texts) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
