"""A component's state on disk, as docs/storage.md describes it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import srsly

from ..errors import InputError
from .migrations import FORMAT_VERSION, migrate_state

_FIT = "fit"
"""The key and the name of a separate small file, so that refitting leaves `model` unchanged."""


class SerializationMixin:
    """spaCy's serialization methods for a component that has `to_state` and `from_state`."""

    name: str
    has_fit_state = False
    """Whether the state has a `fit` entry."""

    def to_state(self) -> dict[str, Any]:
        """Return the state as MessagePack data, with its `format`."""
        raise NotImplementedError

    def from_state(self, state: dict[str, Any]) -> None:
        """Load `state`, which is in the current format."""
        raise NotImplementedError

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        """Return the serialized state. `exclude` is ignored, here and in the methods below."""
        return srsly.msgpack_dumps(self.to_state())

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> Any:
        """Load `bytes_data`, a result of `to_bytes`, and return the component."""
        self.from_state(_deserialize_state(bytes_data, self.name))
        return self

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        """Write the state to the directory `path`."""
        directory, state = Path(path), self.to_state()
        directory.mkdir(parents=True, exist_ok=True)
        if self.has_fit_state:
            srsly.write_msgpack(directory / _FIT, {"format": FORMAT_VERSION, _FIT: state.pop(_FIT)})
        srsly.write_msgpack(directory / "model", state)

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> Any:
        """Load the state from the directory `path`, and return the component."""
        self.from_state(read_state(Path(path), has_fit_state=self.has_fit_state))
        return self


def read_state(directory: Path, *, has_fit_state: bool = False) -> dict[str, Any]:
    """Return the state in a component's `directory`, upgraded to the current format.

    Args:
        directory: The component's directory.
        has_fit_state: Whether to read the `fit` file as well as `model`.

    Raises:
        InputError: If a file is damaged, or has a later format.
    """
    state: dict[str, Any] = {}
    for path in [directory / "model", directory / _FIT][: 1 + has_fit_state]:
        state |= _deserialize_state(path.read_bytes(), str(path))
    return state


def _deserialize_state(data: bytes, source: str) -> dict[str, Any]:
    try:
        state = srsly.msgpack_loads(data)
        version = state["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source}: the stored component is damaged ({error})") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{source}: the component is stored in format {version}, and this release of "
            f"spacy_ensemble reads formats up to {FORMAT_VERSION}. Upgrade spacy_ensemble."
        )
    return migrate_state(state)
