"""Hooks for `spacy train`."""

from collections.abc import Callable, Iterable

from spacy.language import Language
from spacy.training import Example

from ..pipes.ensemble import EnsembleParser


def make_fit(dev: Callable[[Language], Iterable[Example]]) -> Callable[[Language], Language]:
    """Return a `[training.before_to_disk]` hook that fits every ensemble to the corpus `dev`."""

    def fit_ensembles(nlp: Language) -> Language:
        for _, component in nlp.pipeline:
            # A config can also run this hook while loading, before consent for its commands is
            # revoked. The engine is not initialized then.
            if isinstance(component, EnsembleParser) and component.engine.is_initialized:
                component.fit(dev(nlp))
        return nlp

    return fit_ensembles
