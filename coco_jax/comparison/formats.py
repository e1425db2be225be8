"""A table in each format. In all of them, a name stays text."""

import csv
import html
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_LATEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # Or, after a row's end, it would open an argument.
    "*": "{*}",
    "-": "{-}",  # Two would make a dash.
}


class Table(NamedTuple):
    title: str
    names: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def csv(self) -> str:
        """Numbers in full. A name that a spreadsheet would take for a formula gets a leading '."""

        def cell(value: Any) -> Any:
            if isinstance(value, str):
                return "'" * value.lstrip().startswith(tuple("=+-@")) + value
            return value if math.isfinite(value) else ""

        text = io.StringIO()
        rows = [self.names, *(map(cell, row) for row in self.rows)]
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def text(self) -> str:
        rows = self._cells(str)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        line = "  ".join(f"{{:{x}{w}}}" for x, w in zip(self._sides("<", ">"), widths, strict=True))
        return "\n".join([self.title, *(line.format(*row).rstrip() for row in rows)])

    def markdown(self) -> str:
        head, *rows = self._cells(markdown)
        lines = [head, self._sides("---", "--:"), *rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        """For the `booktabs` package."""
        cells = self._cells(lambda text: text.translate(str.maketrans(_LATEX)), minus="$-$")
        head, *rows = (" & ".join(row) + r" \\" for row in cells)
        begin = rf"\begin{{tabular}}{{{''.join(self._sides('l', 'r'))}}}"
        lines = [begin, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            cells = zip(self._sides("left", "right"), row, strict=True)
            return f"<tr>{''.join(f'<{tag} class={side}>{x}</{tag}>' for side, x in cells)}</tr>\n"

        head, *rows = self._cells(html.escape)
        return f"<table>\n{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"

    def _sides(self, of_text: str, of_numbers: str) -> list[str]:
        return [
            of_text if isinstance(x, str) else of_numbers for x in (self.rows or [self.names])[0]
        ]

    def _cells(self, escape: Callable[[str], str], minus: str = "-") -> list[list[str]]:
        def cell(value: Any) -> str:
            if isinstance(value, str):
                return escape(" ".join(value.split()))
            return _rounded(value).replace("-", minus)

        return [list(map(cell, row)) for row in (self.names, *self.rows)]


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)


def _rounded(value: float) -> str:
    if not math.isfinite(value):
        return ""
    decimals = 0 if isinstance(value, int) or abs(value) >= 1000 else 1 if abs(value) >= 10 else 3
    return f"{value:z,.{decimals}f}"
