"""Words per second against spaCy's parser, in alternating rounds in one process on one core.

    python benchmarks/speed.py MODEL PEER TEST.conllu          # gold words and sentences
    python benchmarks/speed.py MODEL PEER TEST.conllu --raw    # raw text, tokenizer included

MODEL may be `en`, for the built-in English ensemble. On gold words, only PEER's tok2vec and parser
run. On raw text, and for one sentence through `nlp(text)`, all but its NER runs. With --raw, each
round has its own share of the paragraphs, which neither pipeline has seen. All times are CPU times.
"""

import argparse
import os
import statistics
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import batched, chain

# Both pipelines get one thread, which must be set before NumPy is imported.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.sentence import Sentence

PEER_BATCH_SIZES = (32, 64, 128, 256)
SENTENCES_PER_TEXT = 5
MAX_LATENCY_SAMPLES = 300


def set_single_core_affinity() -> None:
    """Pin this process to one core, on platforms that support it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure_cpu_time(function: Callable[..., object], *arguments: object) -> float:
    """Return the CPU seconds that `function(*arguments)` takes."""
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def load_pipeline(model: str) -> Language:
    """Return the pipeline `model`, or the built-in English ensemble for `en`."""
    if model != "en":
        return spacy.load(model)
    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble_parser")
    return nlp


def build_pretokenized_docs(sentences: list[Sentence], nlp: Language) -> list[Doc]:
    """Return a one-sentence `Doc` in the vocabulary of `nlp` for each of `sentences`."""
    return [
        Doc(nlp.vocab, words=forms, sent_starts=[True] + [False] * (len(forms) - 1))
        for forms in (sentence.get_column("form") for sentence in sentences)
    ]


def time_words(sentences: list[Sentence], nlp: Language, batch_size: int | None) -> float:
    """Return the seconds that `nlp.pipe` takes on the words of `sentences`, at `batch_size`."""
    docs = build_pretokenized_docs(sentences, nlp)
    return measure_cpu_time(deque, nlp.pipe(docs, batch_size=batch_size), 0)


def join_tokens(sentence: Sentence) -> str:
    """Return the text of `sentence`."""
    return "".join(token.form + " " * token.space_after for token in sentence.tokens).strip()


def time_texts(sentences: list[Sentence], nlp: Language, batch_size: int | None) -> float:
    """Return the seconds that `nlp.pipe` takes on `sentences` as paragraphs, at `batch_size`."""
    lines = map(join_tokens, sentences)
    texts = list(map(" ".join, batched(lines, SENTENCES_PER_TEXT, strict=False)))
    return measure_cpu_time(deque, nlp.pipe(texts, batch_size=batch_size), 0)


def split_paragraphs(sentences: list[Sentence], part_count: int) -> list[list[Sentence]]:
    """Divide `sentences` into `part_count` parts, by assigning their paragraphs round-robin."""
    paragraphs = list(batched(sentences, SENTENCES_PER_TEXT, strict=False))
    return [list(chain.from_iterable(paragraphs[i::part_count])) for i in range(part_count)]


def print_latency(name: str, texts: list[str], nlp: Language, peer: Language) -> None:
    """Print `name`, and the median time and speed ratio of `nlp(text)` and `peer(text)`."""
    pairs = [(measure_cpu_time(nlp, text), measure_cpu_time(peer, text)) for text in texts]
    ms, peer_ms = (1000 * statistics.median(x) for x in zip(*pairs, strict=True))
    ratio = statistics.median(peer_seconds / seconds for seconds, peer_seconds in pairs)
    print(f"nlp(text), {name}: ensemble {ms:.2f} ms, peer {peer_ms:.2f} ms, ratio {ratio:.2f}")


def main() -> None:
    """Print the median throughput and latency of both pipelines."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "model", "peer", "treebank":
        parser.add_argument(name)
    parser.add_argument("--raw", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    set_single_core_affinity()

    nlp = load_pipeline(options.model)
    text_peer = spacy.load(options.peer, exclude=["ner"])
    sentences = list(read_conll(options.treebank))
    if options.raw:
        peer, time_pipe = text_peer, time_texts
        warmup_part, *parts = split_paragraphs(sentences, options.rounds + 1)
    else:
        peer, time_pipe = spacy.load(options.peer, enable=["tok2vec", "parser"]), time_words
        warmup_part, parts = sentences, [sentences] * options.rounds

    time_pipe(warmup_part, nlp, None), time_pipe(warmup_part, peer, None)  # Compiles the kernels.
    batch_size = min(PEER_BATCH_SIZES, key=partial(time_pipe, warmup_part, peer))
    rounds = []
    for part in parts:
        word_count = sum(len(sentence.words) for sentence in part)
        times = time_pipe(part, nlp, None), time_pipe(part, peer, batch_size)
        rounds.append([word_count / seconds for seconds in times])
    speed, peer_speed = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(ours / theirs for ours, theirs in rounds)
    print(f"ensemble  {speed:9,.0f} words/s")
    print(f"peer      {peer_speed:9,.0f} words/s at its best batch size, {batch_size}")
    print(f"ratio     {ratio:9.2f}")

    for low, high in (5, 8), (15, 25):
        sample = [join_tokens(x) for x in sentences if low <= len(x.words) <= high]
        print_latency(f"{low} to {high} words", sample[:MAX_LATENCY_SAMPLES], nlp, text_peer)


if __name__ == "__main__":
    main()
