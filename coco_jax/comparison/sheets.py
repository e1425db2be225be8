"""Reads a run's CSV tables, also after a spreadsheet has saved them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coco_jax.errors import UsageError

_WHOLE = ("seed", "step")
_NOT_A_NUMBER = {"nan", "inf", "-inf"}
_REMEDY = "Save it as CSV in UTF-8, with plain numbers."


def read(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The columns `names` as numbers, and under "line" each row's line in the file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}. {_REMEDY}") from None
    delimiter, rows = _rows(path, text, names)
    # A file uses one decimal mark throughout, so one clear number settles the unclear ones.
    readings = {mark: _numbers(rows, names, mark) for mark in ".,"}
    sound = [x for x in readings.values() if not isinstance(x, tuple)]
    if not sound:
        line, name, cell = max(readings.values())
        raise UsageError(f"{path}, line {line}: {name} is {cell!r}, not a number. {_REMEDY}")
    as_written = delimiter == "," and not any("," in x for cells in rows.values() for x in cells)
    unclear = np.argwhere(~np.isclose(sound[0], sound[-1], rtol=0, atol=0, equal_nan=True))
    if len(unclear) and not as_written:
        (row, column), lines = unclear[0], list(rows)
        raise UsageError(
            f"{path}, line {lines[row]}: {rows[lines[row]][column]!r} may mean "
            f"{sound[0][row, column]:g} or {sound[1][row, column]:g}. {_REMEDY}"
        )
    return dict(zip(names, sound[0].T, strict=True)) | {"line": np.array(list(rows))}


def _rows(path: Path, text: str, names: Sequence[str]) -> tuple[str, dict[int, list[str]]]:
    """The delimiter, and by line the wanted cells of each row under the header."""
    for delimiter in ",;\t":
        reader, columns, rows = csv.reader(io.StringIO(text), delimiter=delimiter), None, {}
        try:
            for row in reader:
                cells = [cell.strip().lower() for cell in row]
                if set(names) <= set(cells):
                    columns, width = [cells.index(name) for name in names], len(cells)
                elif columns and any(cells):
                    if any(cells[width:]) or len(cells) <= max(columns):
                        raise csv.Error(f"it has {len(cells)} cells, and the header {width}")
                    rows[reader.line_num] = [cells[column] for column in columns]
        except csv.Error as error:
            raise UsageError(f"{path}, line {reader.line_num}: {error}. {_REMEDY}") from None
        if columns:
            return delimiter, rows
    raise UsageError(f"{path} has no header with the columns {', '.join(names)}. {_REMEDY}")


def _numbers(
    rows: dict[int, list[str]], names: Sequence[str], mark: str
) -> np.ndarray | tuple[int, str, str]:
    """The cells under this decimal mark, or the line, column and text of the first that fails."""
    between = rf"[{',' if mark == '.' else '.'}'\u2019\s]"  # Between groups of thousands.
    number = re.compile(rf"[-+]?([1-9]\d{{0,2}}({between}\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?")
    values = np.zeros((len(rows), len(names)))
    for row, (line, cells) in enumerate(rows.items()):
        for column, (name, cell) in enumerate(zip(names, cells, strict=True)):
            plain = cell.replace("\u2212", "-")
            try:
                value = float(re.sub(between, "", plain).replace(mark, "."))
            except ValueError:
                return line, name, cell
            spelled_well = plain in _NOT_A_NUMBER or number.fullmatch(plain)
            if not spelled_well or (name in _WHOLE and not value.is_integer()):
                return line, name, cell
            values[row, column] = value
    return values
