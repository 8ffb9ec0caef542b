"""Loading from Hugging Face's `transformers`, which is an extra."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

from ..errors import import_extra


def import_transformers() -> ModuleType:
    """Import `transformers`, or raise an `InputError` with the install command."""
    packages = "transformers torch sentencepiece"
    import_extra("torch", "transformers", packages)
    return import_extra("transformers", "transformers", packages)


@cache
def prepare_for_forks() -> None:
    """Give PyTorch one thread after a fork, where it would deadlock on its parent's threads."""

    def set_single_thread() -> None:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=set_single_thread)


@contextmanager
def suppress_transformers_logging() -> Iterator[None]:
    """Suppress the warnings about download retries and unused weights."""
    modules = import_transformers().logging, import_module("huggingface_hub.utils.logging")
    levels = [module.get_verbosity() for module in modules]
    try:
        for module in modules:
            module.set_verbosity_error()
        yield
    finally:
        for module, level in zip(modules, levels, strict=True):
            module.set_verbosity(level)
