"""A table as Markdown, CSV or LaTeX."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from textwrap import wrap

from simgym.evaluation.site.escaping import csv_text, latex_text, markdown_text
from simgym.evaluation.site.tables import Cell, Column, Row, Table

_ROWS_ON_A_PAGE = 40
_HEADING_CHARACTERS = 10


def as_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def shown(column: Column, cell: Cell) -> str:
        text = cell.text.replace("<", "&lt;") if column.kind == "number" else markdown_text(cell.text)
        return (f"**{text}**" if cell.bold else text) + (f" {cell.interval}" if column.intervals else "").rstrip()

    lines = [
        f"### {markdown_text(table.title)}\n",
        markdown_text(f"{table.context} {table.note}") + "\n",
        line(markdown_text(column.label) for column in table.columns),
        line("--:" if column.kind == "number" else "---" for column in table.columns),
        *(line(map(shown, table.columns, row.cells)) for row in table.rows),
    ]
    return "\n".join(lines) + "\n"


def as_csv(table: Table) -> str:
    """Numbers are not rounded, and an interval is two more columns."""
    columns: list[list[str | float | None]] = []
    for at, column in enumerate(table.columns):
        cells = [row.cells[at] for row in table.rows]
        values = [cell.value if column.kind == "number" else csv_text(cell.text) for cell in cells]
        columns.append([csv_text(column.label), *values])
        if any(cell.bounds for cell in cells):
            for side, name in enumerate(("low", "high")):
                bounds = [cell.bounds[side] if cell.bounds else None for cell in cells]
                columns.append([csv_text(f"{column.label} {name}"), *bounds])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def as_latex(table: Table) -> str:
    """A float to `\\input`, or several if the rows need more than a page. Each shrinks if it is too wide."""
    caption = r"\caption{" + latex_text(f"{table.title}. {table.context} {table.note}") + "}"
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for start in range(0, len(table.rows), _ROWS_ON_A_PAGE):
        lines += [r"\begin{table*}[t]", *_tabular(table.columns, table.rows[start : start + _ROWS_ON_A_PAGE])]
        lines += (
            [rf"\caption{{Table~\ref{{tab:{table.id}}}, continued.}}"]
            if start
            else [caption, rf"\label{{tab:{table.id}}}"]
        )
        lines.append(r"\end{table*}")
    return "\n".join(lines) + "\n"


def _tabular(columns: Sequence[Column], rows: Sequence[Row]) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def heading(column: Column, side: str) -> str:
        lines = wrap(column.label, _HEADING_CHARACTERS, break_long_words=False, break_on_hyphens=False)
        text = r"\\".join(map(latex_text, lines))
        return rf"\shortstack[{side}]{{{text}}}" if len(lines) > 1 else text

    def shown(column: Column, cell: Cell) -> str:
        if column.kind != "number":
            return latex_text(cell.text)
        text, interval = (latex_text(each.replace("-", "−")) for each in (cell.text, cell.interval))
        text = rf"\textbf{{{text}}}" if cell.bold else text
        return rf"{text} {{\scriptsize {interval}}}" if interval and column.intervals else text

    sides = "".join("r" if column.kind == "number" else "l" for column in columns)
    return [
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        line(map(heading, columns, sides)),
        r"\midrule",
        *(line(map(shown, columns, row.cells)) for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


FORMATS: dict[str, Callable[[Table], str]] = {"md": as_markdown, "csv": as_csv, "tex": as_latex}
"""By a file's ending."""
