"""The `convert` command: converting a treebank between CoNLL formats, DocBins and JSON Lines."""

from collections.abc import Iterable, Iterator
from typing import Literal

from ..formats.inputs import resolve_input_format, resolve_output_format
from ..formats.layouts import CONLL09, CONLLU, LAYOUTS, TREEBANK_FORMATS, Layout
from ..formats.reader import read_conll
from ..formats.sentence import EMPTY, Sentence
from .streams import open_output, write_sentences

TreeChoice = Literal["gold", "predicted"] | None


def _should_use_predicted(sentence: Sentence, tree: TreeChoice) -> bool:
    """Return whether to read CoNLL-2009's predicted columns. An ambiguous sentence raises."""
    if tree or sentence.layout is not CONLL09:
        return tree == "predicted"
    gold, predicted = (
        list(zip(sentence.get_column(head), sentence.get_column(deprel), strict=True))
        for head, deprel in [("head", "deprel"), ("phead", "pdeprel")]
    )
    has_gold, has_predicted = (set(arcs) != {(EMPTY, EMPTY)} for arcs in (gold, predicted))
    if has_gold and has_predicted and gold != predicted:
        word_index = next(index for index, arc in enumerate(gold) if arc != predicted[index])
        cause = "the gold and the predicted arc differ; choose with --tree gold or --tree predicted"
        raise sentence.make_error(cause, word_index)
    return not has_gold


def _convert_sentences(
    sentences: Iterable[Sentence], layout: Layout, tree: TreeChoice
) -> Iterator[Sentence]:
    for sent_id, sentence in enumerate(sentences, 1):
        if sentence.layout is not layout:
            predicted = _should_use_predicted(sentence, tree)
            sentence = sentence.to_layout(layout, predicted=predicted, keep_header=True)
            sentence.add_required_comments(sent_id)
        yield sentence


def convert_file(
    path: str,
    output: str | None,
    *,
    input_format: str | None = None,
    output_format: str | None = None,
    encoding: str = "utf-8",
    tree: TreeChoice = None,
) -> None:
    """Convert the treebank at `path`, and write it to `output` (None is standard output).

    Args:
        input_format: By default, that of the extension of `path`, or CoNLL-U for `-`.
        output_format: By default, that of the extension of `output`, or else CoNLL-U.
        encoding: The text encoding of the input.
        tree: Which tree of CoNLL-2009 to read. It is required if the two differ.
    """
    input_format = resolve_input_format(path, input_format, TREEBANK_FORMATS, CONLLU.name)
    output_format = resolve_output_format(output, output_format, CONLLU.name)
    with open_output(output, output_format) as file:
        if input_format in LAYOUTS:
            layout = LAYOUTS.get(output_format, CONLLU)
            sentences = _convert_sentences(read_conll(path, input_format, encoding), layout, tree)
            if output_format in LAYOUTS:
                write_sentences(sentences, file)
                return

        # Only `Doc`s need spaCy and NumPy.
        from .docbins import read_docbin
        from .documents import build_documents, write_documents

        if input_format in LAYOUTS:
            write_documents(build_documents(sentences), output_format, file)
        else:
            write_documents(((doc, {}) for doc in read_docbin(path)), output_format, file)
