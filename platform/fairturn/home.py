"""The folder in which an installation on one machine keeps its files."""

import fcntl
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None = None) -> Self:
        path = given or os.environ.get("FAIRTURN_HOME") or "~/.fairturn"
        return cls(Path(os.path.expanduser(path)).resolve())  # noqa: PTH111  # Path's raises for a user with no home

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def database(self) -> Path:
        return self.path / "fairturn.sqlite3"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def read(self, name: str) -> str | None:
        try:
            return (self.path / name).read_text(encoding="utf-8")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty if the file is missing or damaged: each of these files is written again at the next start."""
        try:
            data = json.loads(self.read(name) or "{}")
        except ValueError:
            return {}
        return data if isinstance(data, dict) else {}

    def write(self, name: str, text: str) -> Path:
        """Atomically, and readable by the owner alone."""
        target = self.path / name
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=target.parent, delete=False) as file:
            file.write(text)
        return Path(file.name).replace(target)

    def try_lock(self, name: str) -> IO[str] | None:
        """A lock that lasts while any process has the returned file open, or None if it is taken."""
        file = (self.path / name).open("a")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file
