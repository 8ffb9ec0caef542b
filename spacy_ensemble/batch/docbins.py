"""Reading, splitting and merging serialized DocBins."""

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from ..errors import InputError
from ..formats.arrays import batch_by_size
from ..formats.files import DECOMPRESSION_ERRORS, get_display_name, open_input

if TYPE_CHECKING:
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab


def _import_spacy() -> ModuleType:
    import spacy  # The parent process of `--jobs` needs spaCy only for DocBins.

    return spacy


def make_docbin(docs: Iterable[Doc] = ()) -> DocBin:
    """Return a DocBin of `docs` that stores `user_data`."""
    return _import_spacy().tokens.DocBin(store_user_data=True, docs=docs)


def deserialize_docs(data: bytes, vocab: Vocab | None = None) -> Iterator[Doc]:
    """Return an iterator over the `Doc`s of the DocBin `data`, in `vocab` or a new vocabulary."""
    docbin = make_docbin().from_bytes(data)
    return docbin.get_docs(_import_spacy().vocab.Vocab() if vocab is None else vocab)


def read_docbin(path: str) -> Iterator[Doc]:
    """Return an iterator over the `Doc`s in `path`. Raise `InputError` if it is not a DocBin."""
    try:
        with open_input(path, "rb") as file:
            return deserialize_docs(file.read())
    except (ValueError, KeyError, TypeError, *DECOMPRESSION_ERRORS):
        raise InputError(f"{get_display_name(path)}: the file is not a DocBin") from None


def split_docbin(path: str, token_count: int) -> Iterator[bytes]:
    """Yield the `Doc`s in `path` as one or more serialized DocBins of about `token_count` each."""
    batches = batch_by_size(read_docbin(path), len, token_count)
    yield make_docbin(next(batches, [])).to_bytes()
    yield from (make_docbin(docs).to_bytes() for docs in batches)


def merge_docbins(parts: Iterable[bytes]) -> bytes:
    """Return one serialized DocBin with the `Doc`s of all serialized `parts`."""
    merged = make_docbin()
    for data in parts:
        merged.merge(make_docbin().from_bytes(data))
    return merged.to_bytes()
