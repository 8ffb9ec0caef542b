"""Commands that parse nothing do not import the libraries that dominate start-up time."""

import subprocess
import sys

import pytest

from ..synthetic_treebank import generate_conllu

PROGRAM = """import atexit, sys
atexit.register(lambda: print(*sys.modules))
from spacy_ensemble.cli.main import main
main()"""


@pytest.mark.parametrize(
    "command", ["--help", "convert gold.conllu", "evaluate gold.conllu gold.conllu"]
)
def test_command_does_not_import_spacy_numba_or_jinja(command, tmp_path):
    (tmp_path / "gold.conllu").write_text(generate_conllu(2), "utf-8")
    arguments = [sys.executable, "-c", PROGRAM, *command.split()]
    output = subprocess.check_output(arguments, cwd=tmp_path, text=True)
    modules = set(output.splitlines()[-1].split())
    assert "spacy_ensemble.cli.main" in modules
    assert not modules & {"spacy", "numba", "jinja2"}
