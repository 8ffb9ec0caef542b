"""The directory that a training command saves its pipeline to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import load_config

from ..errors import InputError
from ..formats.files import open_atomic_directory
from ..formats.overwrite import is_pipeline_directory
from ..formats.sentence import Sentence
from .checkpoint import compute_fingerprint, open_checkpoint

_COMPONENT_FILES = "model", "fit"
_SPACY_FILES = (
    *(f"vocab/{name}" for name in ("strings.json", "lookups.bin", "key2row")),
    *("vocab/vectors", "vocab/vectors.cfg"),
    *(f"tokenizer/{name}" for name in ("cfg", "pkuseg_model", "pkuseg_processors")),
    *("tokenizer", "meta.json", "config.cfg"),
)


def _read_factory_names(directory: Path) -> dict[str, str]:
    """Return each component's factory by component name, or {} if the config is unreadable."""
    try:
        components = load_config(directory / "config.cfg")["components"]
        return {name: settings.get("factory", "") for name, settings in components.items()}
    except OSError, ValueError, KeyError, AttributeError:
        return {}


def check_output_directory(path: Path) -> None:
    """Raise `InputError` unless `path` is new, empty, or a pipeline of this package alone."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not is_pipeline_directory(path):
        raise InputError(f"{path} exists and is not a spaCy pipeline; choose another --output")
    package_factories = entry_points(group="spacy_factories", module="spacy_ensemble.factories")
    factories = _read_factory_names(path)
    foreign = [name for name in factories if factories[name] not in package_factories.names]
    if foreign or not factories:
        cause = f"it has {', '.join(foreign)}" if foreign else "its config.cfg lists no component"
        raise InputError(
            f"{path} is a pipeline that spacy-ensemble did not train ({cause}); "
            f"choose another --output"
        )


def list_pipeline_files(directory: Path) -> list[Path]:
    """Return the paths that saving a pipeline to `directory` may have written, config.cfg last."""
    components = _read_factory_names(directory)
    names = [f"{component}/{name}" for component in components for name in _COMPONENT_FILES]
    return [directory / name for name in (*names, *_SPACY_FILES)]


def describe_inputs(nlp: Language, batches: Sequence[list[Sentence]]) -> list[object]:
    """Return the config and vectors of `nlp` and digests of `batches`, for a fingerprint."""
    digests = [
        compute_fingerprint(repr([(sentence.comments, sentence.rows) for sentence in batch]))
        for batch in batches
    ]
    vectors = nlp.vocab.vectors.to_bytes(exclude=["strings"])
    return [nlp.config.to_str(interpolate=False), vectors, digests]


@contextmanager
def open_training_output(output: Path, inputs: Any) -> Iterator[Path]:
    """Yield an empty directory that replaces `output` on success.

    Training in the block resumes from a checkpoint that has the same `inputs`.
    """
    with (
        open_checkpoint(output, inputs),
        open_atomic_directory(output, list_pipeline_files) as directory,
    ):
        yield directory
