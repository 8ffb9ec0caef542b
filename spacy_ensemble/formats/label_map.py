"""Reading the file of `--label-map`."""

from .delimited import ANY_SEPARATOR, read_delimited_file


def read_label_map(path: str) -> dict[str, str]:
    """Return the new label for each old label in the file at `path`.

    Raises:
        InputError: A row does not have two cells, or an old label has two different new labels.
    """
    file = read_delimited_file(path, [ANY_SEPARATOR])
    labels: dict[str, str] = {}
    for line_number, cells in file.rows:
        if len(cells) != 2:
            raise file.make_error(line_number, "a line must have an old and a new label")
        if labels.setdefault(*cells) != cells[1]:
            raise file.make_error(line_number, f"{cells[0]} already maps to {labels[cells[0]]}")
    return labels
