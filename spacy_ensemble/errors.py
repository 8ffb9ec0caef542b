"""Errors that users can act on."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A file, a `Doc` or a setting cannot be used. The message says where and why."""


def import_extra(module: str, extra: str, packages: str = "") -> ModuleType:
    """Import an optional dependency, or raise an `InputError` with the install command.

    Args:
        module: The module to import.
        extra: The name of the extra that provides it.
        packages: The distributions to install, if they differ from `module`.
    """
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"this needs the {extra} extra: pip install {packages or module}"
        ) from None
