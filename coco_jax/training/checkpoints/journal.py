"""The checkpoints' own copy of the CSV tables, which users may open, edit and save."""

import os
import zlib
from pathlib import Path

from coco_jax.training.checkpoints.storage import DamagedError

Marks = dict[str, tuple[int, int]]  # Each table's length and checksum.


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._marks: Marks = {}

    def extend(self, texts: dict[str, bytes]) -> Marks:
        """Appends to each table, past anything that a newer, abandoned checkpoint wrote."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for table, text in texts.items():
            length, checksum = self._marks.get(table, (0, 0))
            with (self._folder / table).open("ab") as file:
                file.truncate(length)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            self._marks[table] = length + len(text), zlib.crc32(text, checksum)
        return dict(self._marks)

    def restore(self, marks: Marks) -> dict[str, bytes]:
        """The tables as they were at `marks`, from where the journal then goes on."""
        texts = {}
        for table, (length, checksum) in marks.items():
            path = self._folder / table
            texts[table] = path.read_bytes()[:length] if path.exists() else b""
            if zlib.crc32(texts[table]) != checksum:
                raise DamagedError(f"{path} is not as it was written")
        self._marks = dict(marks)
        return texts
