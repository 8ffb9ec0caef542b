"""Which input columns a MaltParser model reads, according to its `.mco` file."""

import io
import re
import zipfile
from dataclasses import replace

from ..formats.sentence import EMPTY
from .base import convert_library_errors
from .columns import ColumnUsage

_MALT_COLUMNS = {"xpos": "POSTAG", "lemma": "LEMMA", "feats": "FEATS"}


def _read_entries(archive: zipfile.ZipFile, suffix: str) -> str:
    names = [name for name in archive.namelist() if name.endswith(suffix)]
    return "\n".join(archive.read(name).decode(errors="replace") for name in names)


def _parse_symbol_tables(text: str) -> dict[str, set[str]]:
    """Parse blocks of a column name followed by `code<TAB>value` lines. `_` is left out."""
    blocks = (block.split("\n") for block in text.replace("\r\n", "\n").split("\n\n"))
    return {name: {x.partition("\t")[2] for x in lines} - {EMPTY, ""} for name, *lines in blocks}


def read_column_usage(model: bytes, recorded: ColumnUsage | None) -> ColumnUsage:
    """Return how `model`, a ZIP archive of feature definitions and symbol tables, uses columns.

    Args:
        recorded: The usage that was recorded in training, or None to infer it from the symbols.
    """
    if not zipfile.is_zipfile(io.BytesIO(model)):  # MaltParser reports a damaged model itself.
        return recorded or ColumnUsage()
    with convert_library_errors("read the model"), zipfile.ZipFile(io.BytesIO(model)) as archive:
        features = re.sub(r"(?s)<!--.*?-->", "", _read_entries(archive, ".xml"))
        symbols = _parse_symbol_tables(_read_entries(archive, ".sym"))
    usage = recorded or ColumnUsage([x for x, name in _MALT_COLUMNS.items() if symbols.get(name)])
    fine_tags, coarse_tags = symbols.get("POSTAG"), symbols.get("CPOSTAG")
    if recorded is None and fine_tags and fine_tags == coarse_tags:
        usage = replace(usage, unused=["xpos"], fills_xpos=True)
    inputs = set(re.findall(r"InputColumn\(\s*(\w+)", features))
    required = [x for x in usage.required if _MALT_COLUMNS[x] in inputs and x not in usage.unused]
    return replace(usage, required=required)
