"""The output paths of `parse`, none of which may be an input.

An output inside an input directory looks like an input when the command runs again. A manifest
beside it holds the digests of what `parse` wrote, and only such a file is replaced.
"""

import hashlib
import json
import os
from pathlib import Path

from ..errors import InputError
from ..formats.files import STANDARD_STREAM, open_atomic_file
from ..formats.layouts import LAYOUTS
from ..formats.overwrite import check_outputs
from .sources import MANIFEST_SUFFIX, InputFiles, get_output_name

MANIFEST_VERSION = 1


def _compute_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Outputs:
    """The files that one `parse` command writes.

    Args:
        output: The value of `--output`: a file, a directory, or None for standard output.
        inputs: The command's input files.
        output_format: The format's name, which gives the files in a directory their suffix.

    Attributes:
        paths: One path for all sources, or one for each. `-` is standard output.
        directory: The output directory, or None if there is a single output file.
        base_path: The path after which the hidden manifest and checkpoint are named.

    Raises:
        InputError: If writing would destroy an input.
    """

    def __init__(self, output: str | None, inputs: InputFiles, output_format: str) -> None:
        sources = inputs.sources
        output = output or STANDARD_STREAM
        self.paths, self.base_path = [output], Path(output).resolve()
        self.directory: Path | None = None
        if output != STANDARD_STREAM and (output.endswith(("/", os.sep)) or os.path.isdir(output)):
            layout = LAYOUTS.get(output_format)
            suffix = layout.suffixes[0] if layout else f".{output_format}"
            self.paths = [str(Path(output, get_output_name(source, suffix))) for source in sources]
            self.directory, self.base_path = Path(output), self.base_path / "all"
        self._manifest_path = self.base_path.with_name(f".{self.base_path.name}{MANIFEST_SUFFIX}")
        check_outputs(self.paths, [source.path for source in sources])

        files = [Path(path).resolve() for path in self.paths if path != STANDARD_STREAM]
        self._paths_inside_inputs = [
            path
            for path in files
            if path in inputs.link_targets or any(map(path.is_relative_to, inputs.directories))
        ]
        digests = self._read_manifest()
        for path in self._paths_inside_inputs:
            if path.is_file() and path.stat().st_size and _compute_digest(path) not in digests:
                raise InputError(
                    f"the output {path} would overwrite a file in an input directory that is not "
                    f"an unchanged result of `parse`: choose another --output, or remove the file"
                )

    def _read_manifest(self) -> set[str]:
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            return set(manifest["sha256"] if manifest["version"] == MANIFEST_VERSION else ())
        except OSError, ValueError, KeyError, TypeError:
            return set()

    def write_manifest(self) -> None:
        """Record the finished outputs that are inside an input directory, if there are any."""
        if digests := list(map(_compute_digest, filter(Path.is_file, self._paths_inside_inputs))):
            with open_atomic_file(self._manifest_path) as file:
                file.write(json.dumps({"version": MANIFEST_VERSION, "sha256": digests}).encode())
