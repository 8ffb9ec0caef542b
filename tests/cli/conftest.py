"""Fixtures of the command-line tests."""

from functools import partial

import pytest

from ..commands import run_command


@pytest.fixture
def run_passing_command(run_cli):
    """A function that runs a command, asserts exit status 0, and returns its standard output."""
    return partial(run_command, run_cli)
