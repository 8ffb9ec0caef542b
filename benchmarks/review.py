"""The recall of `review` on injected errors: 1% of a file's heads are moved to a nearby word.

python benchmarks/review.py MODEL DEV.conllu
"""

import json
import random
import subprocess
import sys
import tempfile

from measure import CLI_PATH

from spacy_ensemble.formats.reader import read_conll

SEED_COUNT = 3
MAX_HEAD_DISTANCE = 3


def measure_recall(model: str, path: str, seed: int) -> float:
    """Return the fraction of errors, injected into `path` with `seed`, in `model`'s top 2%."""
    rng, sentences = random.Random(seed), list(read_conll(path))
    words = [(x, index) for x in sentences if len(x.words) > 2 for index in range(len(x.words))]
    error_lines = set()
    for sentence, index in rng.sample(words, len(words) // 100):
        row, position = sentence.words[index], index + 1
        max_head = min(len(sentence.words), position + MAX_HEAD_DISTANCE)
        heads = map(str, range(max(1, position - MAX_HEAD_DISTANCE), max_head + 1))
        row[6] = rng.choice([head for head in heads if head not in (row[0], row[6])])
        error_lines.add(sentence.get_line_number(index))
    with tempfile.NamedTemporaryFile("w", suffix=".conllu", encoding="utf-8") as file:
        print(*sentences, sep="", end="", file=file, flush=True)
        options = "--model", model, "--json", "--top", str(len(words) // 50)
        output = subprocess.check_output([CLI_PATH, "review", file.name, *options])
    ranked_lines = {json.loads(line)["line"] for line in output.splitlines()}
    return len(error_lines & ranked_lines) / len(error_lines)


if __name__ == "__main__":
    recalls = [measure_recall(*sys.argv[1:], seed) for seed in range(SEED_COUNT)]
    print("injected errors in the top 2%:", *(f"{recall:.1%}" for recall in recalls))
