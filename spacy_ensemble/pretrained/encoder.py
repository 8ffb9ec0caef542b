"""A vector for each word in its sentence, from some layers of a pretrained encoder."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError, import_extra
from ..layers.rows import sum_rows
from ..types import Floats, Ints, Words, compute_offsets, concatenate_ranges
from .dependencies import import_transformers, prepare_for_forks, suppress_transformers_logging

_MAX_WORD_PIECES = 12  # Per word. A longer word keeps its first and last pieces.
_MAX_WINDOW_PIECES = 256
_BATCH_PIECES = 512
_INT8_GAIN = 127 / 4  # Maps four standard deviations to the int8 range.
_SAMPLE_SENTENCES = 300  # For each dimension's mean and standard deviation.


def iter_windows(starts: Ints, sizes: Ints, capacity: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield windows of words that fit the encoder. Those of a long sentence overlap.

    Args:
        starts: (sentence_count + 1,) the word offsets of the sentences.
        sizes: (word_count,) the number of pieces in each word.
        capacity: The maximum number of pieces in a window.

    Yields:
        The start and end of a window, and of the part of it whose output is used. Every word is
        in exactly one such part.
    """
    ends = compute_offsets(sizes)
    for start, end in pairwise(starts.tolist()):
        output_start = start
        while output_start < end:
            left = max(start, int(ends.searchsorted(ends[output_start] - capacity // 4)))
            right = min(end, int(ends.searchsorted(ends[left] + capacity, "right")) - 1)
            margin_start = int(ends.searchsorted(ends[right] - capacity // 4))
            output_end = end if right == end else max(output_start + 1, margin_start)
            yield left, right, output_start, output_end
            output_start = output_end


class Transformer:
    """A frozen Hugging Face encoder, which runs once for all members.

    Args:
        name: A directory, or a model on the Hugging Face Hub.
        layers: The layers whose hidden states are concatenated. 0 is the embeddings.
    """

    def __init__(
        self, name: str = "FacebookAI/xlm-roberta-base", layers: Sequence[int] = (5, 8)
    ) -> None:
        self.name, self.layers = name, list(layers)
        self._state: dict[str, Any] = {}
        self._loaded: tuple[Any, Any, str] | None = None
        self._cache: dict[tuple[str, ...], Ints] = {}
        prepare_for_forks()

    def _import_network(self) -> Any:
        import_transformers()
        from . import network

        return network

    @suppress_transformers_logging()
    def _download_model(self) -> None:
        network = self._import_network()
        from .truncation import load_truncated_model

        transformers = network.transformers
        try:
            config = transformers.AutoConfig.from_pretrained(self.name, trust_remote_code=False)
            if (
                not self.layers
                or not 0 <= min(self.layers) <= max(self.layers) <= config.num_hidden_layers
            ):
                raise ValueError(f"its layers are 0 to {config.num_hidden_layers}")
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.name, add_prefix_space=True, trust_remote_code=False
            )
            model = load_truncated_model(self.name, config, self.layers)
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"cannot load the encoder {self.name}: {cause}") from None
        special = [
            tokenizer.cls_token_id,
            tokenizer.sep_token_id,
            tokenizer.pad_token_id,
            tokenizer.unk_token_id,
        ]
        if None in special:
            raise InputError(f"{self.name} is not a BERT-style encoder: it lacks a special token")
        # Without a leading space, a byte-level tokenizer encodes a word as the continuation of
        # another. Those with no class of their own, such as ModernBERT's, ignore add_prefix_space.
        byte_level_decoder = import_extra("tokenizers", "transformers").decoders.ByteLevel
        is_byte_level = isinstance(tokenizer.backend_tokenizer.decoder, byte_level_decoder)
        self._state = {
            "config": {
                k: v
                for k, v in model.config.to_dict().items()
                if k not in ("id2label", "label2id", "_name_or_path")
            },
            "tokenizer": tokenizer.backend_tokenizer.to_str(),
            "word_prefix": " " if is_byte_level else "",
            "special": special,
            "space": tokenizer.backend_tokenizer.token_to_id("\u2581"),
            "weights": network.to_arrays(model, *special[:2]),
        }

    def _load_model(self) -> tuple[Any, Any, str]:
        network = self._import_network()
        device = network.select_device()
        if self._loaded is None or self._loaded[2] != device:
            if not self._state:
                self._download_model()
            tokenizer = import_extra("tokenizers", "transformers").Tokenizer.from_str(
                self._state["tokenizer"]
            )
            tokenizer.no_padding()
            model = network.from_arrays(self._state["config"], self._state["weights"], device)
            self._loaded = tokenizer, model, device
        return self._loaded

    def _iter_vectors(self, words: Words) -> Iterator[tuple[Ints, Floats]]:
        """Yield the rows of some words, and for each the mean of its pieces' hidden states."""
        tokenizer, model, device = self._load_model()
        start_id, stop_id, padding_id, unknown_id = self._state["special"]
        originals = words.originals or words.forms
        forms = originals.where(~originals.match_value(""), words.forms)
        form_ids, inverse = np.unique(forms.ids, return_inverse=True)
        prefix = self._state["word_prefix"]
        inputs = [
            [prefix + forms.values[i][:200].encode(errors="replace").decode()] for i in form_ids
        ]
        encoded = [
            x.ids or [unknown_id]
            for x in tokenizer.encode_batch(inputs, is_pretokenized=True, add_special_tokens=False)
        ]
        # SentencePiece puts a piece for the space before a comma or a Chinese word. Text has none.
        encoded = [x[1:] if x[1:] and x[0] == self._state["space"] else x for x in encoded]
        encoded = [
            x if len(x) <= _MAX_WORD_PIECES else x[: _MAX_WORD_PIECES - 2] + x[-2:] for x in encoded
        ]
        lengths = np.array(list(map(len, encoded)))
        sizes = lengths[inverse]
        pieces = np.concatenate(encoded)[
            concatenate_ranges(compute_offsets(lengths)[inverse], sizes)
        ]
        ends = compute_offsets(sizes)
        capacity = min(
            _MAX_WINDOW_PIECES,
            self._state["config"].get("max_position_embeddings", _MAX_WINDOW_PIECES) - 4,
        )
        widths = {
            window: int(ends[window[1]] - ends[window[0]]) + 2
            for window in iter_windows(words.starts, sizes, capacity)
        }
        windows = sorted(widths, key=widths.__getitem__)
        while windows:
            width = widths[windows[-1]]
            batch = windows[-max(1, _BATCH_PIECES * (1 if device == "cpu" else 32) // width) :]
            if device == "cpu":
                # Padding costs products, and its rounding makes a result depend on the batch.
                batch = [window for window in batch if widths[window] == width]
            del windows[-len(batch) :]
            ids, mask = (
                np.full((len(batch), width), padding_id),
                np.zeros((len(batch), width), bool),
            )
            for i, (left, right, _, _) in enumerate(batch):
                piece_ids = [start_id, *pieces[ends[left] : ends[right]], stop_id]
                ids[i, : len(piece_ids)], mask[i, : len(piece_ids)] = piece_ids, True
            states = self._import_network().compute_hidden_states(
                model, ids, mask, self.layers, device
            )
            for window_states, (left, _, start, end) in zip(states, batch, strict=True):
                counts, positions = sizes[start:end, None], np.arange(_MAX_WORD_PIECES)
                rows = np.where(
                    positions < counts, ends[start:end, None] - ends[left] + 1 + positions, -1
                )
                sums = sum_rows(window_states.reshape(width, -1), rows)
                yield np.arange(start, end), sums / counts.astype(np.float32)

    def encode_words(self, words: Words) -> Ints:
        """Return (word_count, layer_count * width) int8 vectors for `words`.

        The first call sets the mean and the scale that standardize each dimension.
        """
        if "mean" not in self._state:
            sample = np.arange(0, len(words.lengths), len(words.lengths) // _SAMPLE_SENTENCES + 1)
            vectors = np.concatenate(
                [x for _, x in self._iter_vectors(words.select_sentences(sample))]
            )
            self._state |= {
                "mean": vectors.mean(axis=0),
                "gain": _INT8_GAIN / (vectors.std(axis=0) + 1e-3),
            }
        mean, gain = self._state["mean"], self._state["gain"]
        context = np.empty((len(words), len(mean)), np.int8)
        for rows, vectors in self._iter_vectors(words):
            context[rows] = np.rint(np.clip((vectors - mean) * gain, -127, 127))
        return context

    def encode_cached(self, words: Words) -> Ints:
        """Return `encode_words(words)`, caching each sentence for later epochs."""
        forms = (words.originals or words.forms).strings()
        keys = [tuple(forms[a:b]) for a, b in pairwise(words.starts.tolist())]
        if uncached := {key: i for i, key in enumerate(keys) if key not in self._cache}:
            part = words.select_sentences(np.array(list(uncached.values())))
            self._cache |= zip(
                uncached, np.split(self.encode_words(part), part.starts[1:-1]), strict=True
            )
        return np.concatenate([self._cache[key] for key in keys])

    def to_state(self) -> dict[str, Any]:
        """Return the quantized encoder and its tokenizer, or nothing before the first use."""
        return self._state

    def from_state(self, state: dict[str, Any]) -> None:
        """Load `state`, a result of `to_state`."""
        self._state, self._loaded, self._cache = dict(state), None, {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None, "_cache": {}}
