"""The one folder for temporary files, removed when the traces are closed, dropped or interrupted."""

import tempfile
from itertools import count
from pathlib import Path


class Scratch:
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="traceq-", ignore_cleanup_errors=True)
        self.folder = Path(self._directory.name)
        self._numbers = count(1)

    def new_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def close(self) -> None:
        self._directory.cleanup()
