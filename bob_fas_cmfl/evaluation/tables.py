"""One table, for the terminal, a spreadsheet, LaTeX and reStructuredText.

Names come from users, and stay text in each.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

import pandas as pd
from tabulate import tabulate

from bob_fas_cmfl.util.files import write_for_spreadsheets, write_text
from bob_fas_cmfl.util.ownership import Receipt

_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # They would be options of \\.
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
    }
)


@dataclass(frozen=True)
class Table:
    """Cells of text. The first ``labels`` columns are names, the others figures.

    ``bold`` has the row and column of cells to stress. With ``maths``, LaTeX gets any
    ``$...$`` as it is.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1
    bold: Collection[tuple[int, int]] = ()
    maths: bool = False

    def text(self) -> str:
        """Return it for the terminal."""
        header, *rows = ([one_line(c) for c in row] for row in self._all_rows())
        aligned = ["left"] * self.labels + ["right"] * (len(header) - self.labels)
        cells = tabulate(
            rows, header, disable_numparse=True, colalign=aligned if rows else None
        )
        notes = list(map(paragraph, self.notes))
        return "\n".join(
            [one_line(self.title), "", cells, *([""] * bool(notes)), *notes]
        )

    def latex(self) -> str:
        """Return a ``table`` that needs the package ``booktabs``."""
        write = _latex_with_maths if self.maths else _latex
        cells = self._written(write, r"\textbf{{{}}}")
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        caption = " ".join(map(write, [f"{self.title}.", *self.notes]))
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{caption}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        )

    def rst(self) -> str:
        """Return a ``list-table``, and the notes as paragraphs."""
        lines = [f".. list-table:: {_rst(self.title)}", "   :header-rows: 1", ""]
        for row in self._written(_rst, "**{}**"):
            lines += [f"   {' ' if i else '*'} - {c}" for i, c in enumerate(row)]
        table = "\n".join(line.rstrip() for line in lines)
        return "\n\n".join([table, *map(_rst, self.notes)])

    def save(self, folder: Path, name: str) -> None:
        """Write ``name`` as ``.txt``, ``.tex``, ``.rst`` and ``.csv``."""
        texts = {"txt": self.text(), "tex": self.latex(), "rst": self.rst()}
        for suffix, text in texts.items():
            write_text(folder / f"{name}.{suffix}", f"{text}\n", tables_receipt(folder))
        cells = pd.DataFrame(self.rows, columns=self.header)
        write_for_spreadsheets(folder / f"{name}.csv", cells, tables_receipt(folder))

    @staticmethod
    def check_place(folder: Path, name: str) -> None:
        """Refuse now what :meth:`save` would refuse after hours of runs."""
        for suffix in ("txt", "tex", "rst", "csv"):
            tables_receipt(folder).check(folder / f"{name}.{suffix}")

    def _written(self, write: Callable[[str], str], bold: str) -> list[list[str]]:
        return [
            [
                bold.format(write(cell)) if (row, column) in self.bold else write(cell)
                for column, cell in enumerate(cells)
            ]
            for row, cells in enumerate(self._all_rows(), -1)
        ]

    def _all_rows(self) -> list[Sequence[str]]:
        return [self.header, *self.rows]


def tables_receipt(folder: Path) -> Receipt:
    """Return the proof that a table or a plot in this folder is ours."""
    return Receipt(
        "an unedited table or plot of bob pad", folder / ".bob_fas_cmfl-tables"
    )


def best_cells(values: Sequence[float], highest: bool) -> list[int]:
    """Return the positions of the best of several values, unless all are equal."""
    known = [value for value in values if not math.isnan(value)]
    if len(set(known)) < 2:
        return []
    return [i for i, v in enumerate(values) if v == (max if highest else min)(known)]


def paragraph(text: str) -> str:
    """Return it wrapped for the terminal."""
    return fill(one_line(text), 88)


def one_line(text: str) -> str:
    """Replace line breaks, and the control characters that steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _latex(text: str) -> str:
    return one_line(text).translate(_LATEX)


def _latex_with_maths(text: str) -> str:
    parts = re.split(r"(\$[^$]+\$)", one_line(text))
    return "".join(part if odd % 2 else _latex(part) for odd, part in enumerate(parts))


def _rst(text: str) -> str:
    escaped = re.sub(r"([\\*`_|:@\[<])", r"\\\1", one_line(text).strip())
    # An escaped space is dropped, and keeps a start like "- " or "1. " from a list.
    return f"\\ {escaped}" if re.match(r"\W|\w+[.)](\s|$)", escaped) else escaped
