"""LAS against words per second for some pipelines, spaCy and UDPipe, in rounds on one core.

    python benchmarks/curve.py TEST.conllu SPACY UDPIPE NAME=MODEL... -o docs/curve.svg

All get the gold words and sentences, and no tags. A briefly trained model is enough for a peer's
speed, but not for its LAS: --quoted spaCy=86.46 plots that LAS instead, as a hollow point.
"""

import argparse
import math
import statistics
import time
from functools import partial
from html import escape
from pathlib import Path
from typing import NamedTuple

import speed  # Must precede NumPy, as it limits the thread count.

# isort: split
import numpy as np
import spacy
from spacy.language import Language
from ufal import udpipe

from spacy_ensemble.formats.arrays import read_gold
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.formats.sentence import Sentence
from spacy_ensemble.relations import match_labeled_arcs
from spacy_ensemble.types import Column, Parse

PEER_NAMES = "spaCy", "UDPipe"

Arcs = list[tuple[int, str]]
"""The 1-based head and the label of each word."""


class Point(NamedTuple):
    """A parser in the plot. `is_quoted` means that `las` was not measured in this run."""

    name: str
    words_per_second: float
    las: float
    is_quoted: bool


def compute_las(arcs: Arcs, sentences: list[Sentence]) -> float:
    """Return the LAS of `arcs` against the trees of `sentences`, as a percentage."""
    heads, deps = zip(*arcs, strict=True)
    parse = Parse(np.array(heads), Column.of(deps))
    return 100 * match_labeled_arcs(read_gold(sentences), parse).mean()


def run_pipeline(nlp: Language, sentences: list[Sentence]) -> Arcs:
    """Return the arcs that `nlp` predicts for the words of `sentences`."""
    docs = nlp.pipe(speed.build_pretokenized_docs(sentences, nlp))
    return [(0 if t.head.i == t.i else t.head.i + 1, t.dep_) for doc in docs for t in doc]


def run_udpipe(model: udpipe.Model, sentences: list[Sentence]) -> tuple[float, Arcs]:
    """Return the seconds that `model` takes to tag and parse `sentences`, and its arcs."""
    outputs = [udpipe.Sentence() for _ in sentences]
    for output, sentence in zip(outputs, sentences, strict=True):
        for form in sentence.get_column("form"):
            output.addWord(form)
    start = time.perf_counter()
    for output in outputs:
        model.tag(output, model.DEFAULT)
        model.parse(output, model.DEFAULT)
    seconds = time.perf_counter() - start
    return seconds, [(word.head, word.deprel) for x in outputs for word in list(x.words)[1:]]


def render_plot(points: list[Point]) -> str:
    """Return an SVG scatter plot of `points`, with a logarithmic speed axis."""
    low, high = math.floor(min(x.las for x in points)) - 1, math.ceil(max(x.las for x in points))

    def to_x(words_per_second: float) -> float:
        return round(55 + 230 * math.log10(words_per_second / 700), 1)

    def to_y(las: float) -> float:
        return round(290 - 270 * (las - low) / (high - low), 1)

    def render_text(x: float, y: float, text: object, anchor: str = "middle") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(str(text))}</text>'

    parts = ['<rect width="640" height="345" fill="white"/>']
    for tick in range(low, high + 1):
        parts += [f'<path d="M55 {to_y(tick)}H625" stroke="#e4e4e4"/>']
        parts += [render_text(48, to_y(tick) + 4, tick, "end")]
    for tick in 1000, 3000, 10_000, 30_000, 100_000:
        parts += [f'<path d="M{to_x(tick)} 20V290" stroke="#e4e4e4"/>']
        parts += [render_text(to_x(tick), 306, f"{tick:,}")]
    for name, words_per_second, las, is_quoted in points:
        x, y = to_x(words_per_second), to_y(las)
        color = "#666" if name in PEER_NAMES else "#0b62c4"
        style = f'fill="{"white" if is_quoted else color}" stroke="{color}" stroke-width="2"'
        offset, anchor = (-10, "end") if name == "UDPipe" else (10, "start")
        parts += [f'<circle cx="{x}" cy="{y}" r="5" {style}/>']
        parts += [render_text(x + offset, y + 4, f"{name} {las:.1f}", anchor)]
    parts += [render_text(20, 12, "LAS"), render_text(340, 322, "Words per second on one core")]
    if any(point.is_quoted for point in points):
        parts += [render_text(340, 338, "Hollow: the LAS is published or from another run")]
    frame = 'xmlns="http://www.w3.org/2000/svg" width="640" height="345"'
    return "\n".join([f'<svg {frame} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])


def main() -> None:
    """Print each parser's LAS, speed and speed relative to spaCy, and write the plot."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "treebank", "spacy", "udpipe":
        parser.add_argument(name)
    parser.add_argument("models", nargs="+", metavar="NAME=MODEL")
    parser.add_argument("--quoted", nargs="+", default=[], metavar="NAME=LAS")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    speed.set_single_core_affinity()

    sentences = list(read_conll(options.treebank))
    word_count = sum(len(sentence.words) for sentence in sentences)
    model_paths = dict(model.split("=", 1) for model in options.models)
    pipelines = {name: speed.load_pipeline(path) for name, path in model_paths.items()}
    pipelines["spaCy"] = peer = spacy.load(options.spacy, enable=["tok2vec", "parser"])
    udpipe_model = udpipe.Model.load(options.udpipe)
    arcs = {name: run_pipeline(nlp, sentences) for name, nlp in pipelines.items()}
    arcs["UDPipe"] = run_udpipe(udpipe_model, sentences)[1]

    time_pipe = partial(speed.time_words, sentences)
    batch_size = min(speed.PEER_BATCH_SIZES, key=partial(time_pipe, peer))
    timers = {name: partial(time_pipe, nlp, None) for name, nlp in pipelines.items()}
    timers["spaCy"] = partial(time_pipe, peer, batch_size)
    timers["UDPipe"] = lambda: run_udpipe(udpipe_model, sentences)[0]
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(options.rounds)]

    quoted, points = dict(pair.split("=") for pair in options.quoted), []
    for name in timers:
        words_per_second = word_count / statistics.median(seconds[name] for seconds in rounds)
        ratio = statistics.median(seconds["spaCy"] / seconds[name] for seconds in rounds)
        las = compute_las(arcs[name], sentences)
        print(f"| {name} | {las:.2f} | {words_per_second:,.0f} | {ratio:.2f} |")
        points.append(Point(name, words_per_second, float(quoted.get(name, las)), name in quoted))
    options.output.write_text(render_plot(points), "utf-8")


if __name__ == "__main__":
    main()
