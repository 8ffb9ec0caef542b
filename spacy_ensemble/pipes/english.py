"""The built-in English ensemble, which is an ordinary pipeline directory inside the package."""

from pathlib import Path
from typing import Any

from thinc.api import Config

from ..storage.state import read_state

MODEL_DIRECTORY = Path(__file__).parent.parent / "english"
_COMPONENT = "ensemble_parser"


def load_english_state() -> dict[str, Any]:
    """Return the stored ensemble, with the config of its parts under `config`."""
    settings = Config().from_disk(MODEL_DIRECTORY / "config.cfg")["components"][_COMPONENT]
    config = {key: settings[key] for key in ("members", "segmenter", "shared")}
    return {**read_state(MODEL_DIRECTORY / _COMPONENT, has_fit_state=True), "config": config}
