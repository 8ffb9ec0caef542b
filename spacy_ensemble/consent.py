"""Consent to run the commands, and call the services, that a saved pipeline names."""

import os
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from .errors import InputError

if TYPE_CHECKING:
    from spacy.language import Language

CONSENT_VARIABLE = "SPACY_ENSEMBLE_ALLOW_COMMANDS"
_SECTION, _KEY = "consent", "required"


def mark_config_untrusted(config: dict[str, Any]) -> None:
    """Make every component that is built from `config` require consent."""
    config[_SECTION] = {_KEY: list(config.get("components", ()))}


class Consent:
    """Whether one component may run commands and call services.

    A component has consent if the user configured it. It has none if it was loaded, or was built
    from the config of a loaded pipeline: `mark_revoked` lists the component in that config.

    Args:
        nlp: The component's pipeline, or None for a member that no component holds.
        name: The component's name in `nlp`.
    """

    def __init__(self, nlp: Language | None = None, name: str = "") -> None:
        self._nlp, self._name = nlp, name
        self._initial_path = nlp and nlp.path
        self._decision: bool | None = None

    @property
    def is_granted(self) -> bool:
        """Whether the component has consent, the environment variable aside."""
        if self._decision is not None or self._nlp is None:
            return self._decision is not False
        was_loaded = self._nlp.path != self._initial_path
        return not was_loaded and self._name not in self._nlp.config.get(_SECTION, {}).get(_KEY, ())

    def mark_granted(self) -> None:
        """Give consent to the component, and to copies that are built from its config."""
        self._set_decision(True)

    def mark_revoked(self) -> None:
        """Withdraw consent from the component, and from copies that are built from its config."""
        self._set_decision(False)

    def _set_decision(self, is_granted: bool) -> None:
        self._decision = is_granted
        if self._nlp is not None:
            config = self._nlp.config
            names = set(config.pop(_SECTION, {}).get(_KEY, ())) - {self._name}
            if names := names if is_granted else names | {self._name}:
                config[_SECTION] = {_KEY: sorted(names)}

    def require_granted(self, action: str) -> None:
        """Raise `InputError` unless there is consent. Call it immediately before `action`.

        Args:
            action: What needs consent, as a clause for the error message.
        """
        if os.environ.get(CONSENT_VARIABLE) != "1" and not self.is_granted:
            raise InputError(
                f"A saved pipeline needs your consent: {action}. If you trust that pipeline, "
                f"give --allow-commands, call spacy_ensemble.wrappers.command.allow_commands(nlp), "
                f"or set {CONSENT_VARIABLE}=1"
            )


@runtime_checkable
class ConsentHolder(Protocol):
    """A component or a member that may run commands or call services."""

    consent: Consent
