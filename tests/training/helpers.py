"""Helpers for the training tests."""

from spacy_ensemble.cli.main import build_parser
from spacy_ensemble.cli.training_options import build_options
from spacy_ensemble.training.labelling import describe_teacher, store_labels
from spacy_ensemble.training.options import LabellingOptions

from ..synthetic_treebank import generate_conllu, parse_conll_text


def read_files(directory):
    """Return the bytes of every file under `directory`, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def generate_text(sentence_count, seed=0):
    """Return plain text with one synthetic sentence in each paragraph."""
    sentences = parse_conll_text(generate_conllu(sentence_count, seed))
    return "".join(f"{sentence.metadata['text']}\n\n" for sentence in sentences)


def read_stored_labels(teacher, directory, texts):
    """Label the files `texts` into `directory` in this process, and return the `StoredLabels`."""
    arguments = ["label", f"--teacher={teacher}", f"--labels={directory}", "--jobs=1"]
    arguments += [f"--text={path}" for path in texts]
    options = build_options(LabellingOptions, build_parser().parse_args(arguments))
    return store_labels(describe_teacher(options), [], options.labels, options)
