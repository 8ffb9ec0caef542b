"""`warmup`, in a new process, so that kernels that other tests loaded cannot hide a missing one."""

import subprocess
import sys

from numba.core.caching import CacheImpl

from ..helpers import PROJECT_ROOT

SCRIPT = """
import sys
import spacy
from spacy_ensemble.cli.main import main
from spacy_ensemble.runtime.kernel_cache import KernelCache

model, treebank, output = sys.argv[1:]
main(["warmup"])
load_overload = KernelCache.load_overload

def report_overload(cache, signature, context):
    print(cache._py_func.__name__, signature)
    return load_overload(cache, signature, context)

KernelCache.load_overload = report_overload  # Numba calls it before compiling any signature.
english = spacy.blank("en")
english.add_pipe("ensemble_parser")
for nlp in english, spacy.load(model):
    texts = ["Hi", " ", "I don't know.\\n\\nGli occhi del gatto, gonna see.", "the cat and " * 40]
    for nbest in None, 5:
        nlp.get_pipe("ensemble_parser").nbest = nbest
        list(map(nlp, texts)), list(nlp.pipe(texts * 3))
    nlp(spacy.tokens.Doc(nlp.vocab, ["a", "dog"] * 260, sent_starts=[1] + [-1] * 519))
    doc = nlp.make_doc("Ann's dog saw men with hats")
    doc[-1]._.fixed_head, doc[0]._.fixed_dep = doc[0], "nsubj"
    nlp(doc)
for options in [], ["--nbest", "2"], ["--keep-arcs"], ["--retag", "--confidence"]:
    main(["parse", treebank, "--model", model, "-o", output, *options])
"""


def test_parsing_after_warmup_compiles_nothing(
    model_directory, synthetic_treebank_directory, tmp_path
):
    paths = model_directory, synthetic_treebank_directory / "dev.conllu", tmp_path / "out.conllu"
    command = [sys.executable, "-c", SCRIPT, *paths]
    result = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "preset shi-chen." in result.stderr and "transformer" not in result.stderr


def test_warmup_with_a_model_skips_the_presets(run_cli, model_directory):
    status, _, error = run_cli("warmup", "--model", model_directory)
    assert status == 0 and str(model_directory) in error and "preset" not in error


def test_warmup_fails_without_a_writable_cache(run_cli, monkeypatch):
    import spacy_ensemble.batch.warmup  # noqa: F401  # Its kernels must keep their caches.

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    status, _, error = run_cli("warmup")
    assert status == 1 and "NUMBA_CACHE_DIR" in error
