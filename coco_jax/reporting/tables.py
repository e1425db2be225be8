"""The run folder's CSV tables."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coco_jax.reporting import files, progress

_COLUMNS = {
    "eval": ["seed", "step", "return", "return_std", "length"],
    "episodes": ["seed", "step", "return", "length"],
    "metrics": ["seed", "step"],
    "timing": ["step", "seconds"],
}


class Tables:
    def __init__(self, folder: Path, checkpointed: bool) -> None:
        self._folder, self._checkpointed = folder, checkpointed
        self._unsaved = {table: bytearray() for table in _COLUMNS}

    def start(self, metric_names: list[str], grid_names: list[str]) -> None:
        for table, columns in _COLUMNS.items():
            self._path(table).unlink(missing_ok=True)
            more = metric_names * (table == "metrics") + grid_names * ("seed" in columns)
            self.append(table, [columns + more])

    def append(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(rows)
            with self._path(table).open("ab") as file:
                file.write(content := text.getvalue().encode())
            if self._checkpointed:
                self._unsaved[table] += content

    def take_unsaved(self) -> dict[str, bytes]:
        """What each table has gained since the last call."""
        texts = {table: bytes(text) for table, text in self._unsaved.items()}
        self._unsaved = {table: bytearray() for table in _COLUMNS}
        return texts

    def rewind(self, texts: dict[str, bytes]) -> None:
        """Sets the tables back to a checkpoint's. One that a user has changed is kept beside."""
        for table, text in texts.items():
            path = self._path(table)
            found = path.read_bytes() if path.exists() else b""
            if not (found.startswith(text) or text.startswith(found)):
                spares = (self._path(f"{table}-edited-{n}") for n in itertools.count(1))
                spare = path.rename(next(spare for spare in spares if not spare.exists()))
                progress.say(f"{path} was changed. It is restored, and yours is now {spare.name}.")
            files.replace(path, text)

    def _path(self, table: str) -> Path:
        return self._folder / f"{table}.csv"
