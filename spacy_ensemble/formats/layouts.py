"""The columns and file extensions of each CoNLL format."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from .files import STANDARD_STREAM, strip_compression_suffix


@dataclass(frozen=True)
class Layout:
    """The column layout of one CoNLL format."""

    name: str
    title: str
    columns: tuple[str, ...]
    """CoNLL-U's names, in lower case. The prefix `p` marks a predicted column."""
    min_column_count: int
    """The number of columns that a row must have."""
    suffixes: tuple[str, ...]

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each column, by name."""
        return {name: i for i, name in enumerate(self.columns)}


_CONLLU_COLUMNS = tuple("id form lemma upos xpos feats head deprel deps misc".split())
_CONLL09_COLUMNS = tuple(
    "id form lemma plemma upos pupos feats pfeats head phead deprel pdeprel fillpred pred".split()
)

PLUS_SUFFIX = ".conllup"
"""CoNLL-U Plus is the CoNLL-U layout with a `# global.columns` header."""
CONLLU = Layout("conllu", "CoNLL-U", _CONLLU_COLUMNS, 10, (".conllu", PLUS_SUFFIX))
# The last two columns are PHEAD and PDEPREL, a projective tree, but many `.conll` files are
# actually CoNLL-U. `Sentence.to_layout` distinguishes them.
CONLLX = Layout(
    "conllx", "CoNLL-X", CONLLU.columns, 6, (".conll", ".conllx", ".conll06", ".conll07")
)
CONLL09 = Layout("conll09", "CoNLL-2009", _CONLL09_COLUMNS, 12, (".conll09", ".conll2009"))
LAYOUTS = {layout.name: layout for layout in (CONLLU, CONLLX, CONLL09)}
TREEBANK_FORMATS = (*LAYOUTS, "spacy")
OUTPUT_FORMATS = (*LAYOUTS, "jsonl", "spacy")
TEXT_FORMATS = ("text", "lines", "tokens")
"""Plain text: running, with a sentence on each line, and also with spaces between the tokens."""
INPUT_FORMATS = (*OUTPUT_FORMATS, *TEXT_FORMATS)
FORMAT_OF_SUFFIX = {suffix: name for name, layout in LAYOUTS.items() for suffix in layout.suffixes}


def find_layout(path: str | Path, format: str | None = None) -> Layout:
    """Return the layout named `format`, or else that of the extension of `path` (`-` is CoNLL-U).

    Raises:
        InputError: If that is not a CoNLL format.
    """
    default = CONLLU.name if str(path) == STANDARD_STREAM else None
    name = format or FORMAT_OF_SUFFIX.get(strip_compression_suffix(path).suffix.lower(), default)
    if name not in LAYOUTS:
        cause = f"{name!r} is not a CoNLL format" if name else "the extension names no format"
        raise InputError(f"{path}: {cause}; give --format, one of {', '.join(LAYOUTS)}")
    return LAYOUTS[name]
