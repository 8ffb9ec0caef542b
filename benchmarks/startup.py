"""Start-up time, and the cost of very long inputs, with the built-in English ensemble.

python benchmarks/startup.py    # needs en_core_web_sm
"""

import os
import statistics
import subprocess
import sys
import tempfile

from measure import CLI_PATH, measure_command

PYTHON = sys.executable, "-c"
ENSEMBLE = "import spacy; nlp = spacy.blank('en'); nlp.add_pipe('ensemble_parser'); nlp({})"
PEER = "import spacy; spacy.load('en_core_web_sm', exclude=['ner'])({})"
SHORT_TEXT = "'Ann saw men with hats.'"
IMPORT_TIMER = """import spacy, time
start = time.perf_counter(); import spacy_ensemble.factories; print(time.perf_counter() - start)"""


def print_measurement(name: str, *command: object, rounds: int = 1) -> None:
    """Print `name`, and the time and peak memory of the median of `rounds` runs of `command`."""
    measurements = sorted(measure_command(*command) for _ in range(rounds))
    seconds, megabytes = measurements[rounds // 2]
    print(f"{name:42}{seconds:7.2f} s {megabytes:6.0f} MB")


def print_comparison(name: str, rounds: int, environment: dict[str, str]) -> None:
    """Print `name`, and the medians of `rounds` alternating processes of the ensemble and PEER."""
    rows = []
    for _ in range(rounds):
        ensemble = measure_command(*PYTHON, ENSEMBLE.format(SHORT_TEXT), env=environment)
        peer = measure_command(*PYTHON, PEER.format(SHORT_TEXT))
        rows.append((*ensemble, *peer, ensemble[0] / peer[0]))
    template = "{:42}{:7.2f} s {:6.0f} MB; en_core_web_sm {:.2f} s, {:.0f} MB; time ratio {:.2f}"
    print(template.format(name, *map(statistics.median, zip(*rows, strict=True))))


def main() -> None:
    """Print every measurement."""
    import_seconds = float(subprocess.check_output([*PYTHON, IMPORT_TIMER]))
    print(f"added to spacy.blank: {1000 * import_seconds:.0f} ms")
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache_directory}
        print_comparison("first parse, compiling", 1, environment)
        print_comparison("later starts", 5, environment)
    print_measurement("--help", CLI_PATH, "--help", rounds=5)
    for size in 100_000, 1_000_000:
        text = f"('Ann saw men with hats. They left at noon. ' * 30000)[:{size}]"
        print_measurement(f"one Doc of {size:,} characters", *PYTHON, ENSEMBLE.format(text))
    for size in 2_000, 20_000, 200_000:
        words = f"words='the cat and a dog'.split() * {size // 5}"
        doc = f"spacy.tokens.Doc(nlp.vocab, {words}, sent_starts=[1] + [-1] * {size - 1})"
        print_measurement(f"one sentence of {size:,} words", *PYTHON, ENSEMBLE.format(doc))


if __name__ == "__main__":
    main()
