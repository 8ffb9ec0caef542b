"""An Optuna journal file that stays usable after its writer is killed."""

from pathlib import Path
from typing import Any

from filelock import FileLock


def open_journal_backend(optuna: Any, path: Path) -> Any:
    """Return an `optuna` backend for `path`, after truncating a killed writer's partial line.

    Both of Optuna's locks are files whose existence is the lock, so they outlive a killed process.
    The operating system releases a `FileLock`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with lock, open(path, "a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)
    return optuna.storages.journal.JournalFileBackend(str(path), lock_obj=lock)
