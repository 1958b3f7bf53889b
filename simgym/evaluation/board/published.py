"""Figures copied from papers, from a TOML file."""

from pathlib import Path

from pydantic import Field, StrictFloat

from simgym.core.errors import SimgymError
from simgym.evaluation.board.model import Published, PublishedRow
from simgym.evaluation.board.naming import Ids
from simgym.runtime.settings import Settings, read_toml, validate


class _Table(Settings):
    title: str = Field(min_length=1)
    source: str = Field(min_length=1)
    note: str = ""
    rows: dict[str, dict[str, StrictFloat]] = Field(min_length=1)
    """By system, then by column."""


class _File(Settings):
    table: list[_Table] = Field(min_length=1)


def read_published(path: str | Path, ids: Ids) -> list[Published]:
    tables = []
    for table in validate(_File, read_toml(path), path).table:
        if not (columns := tuple(dict.fromkeys(column for scores in table.rows.values() for column in scores))):
            raise SimgymError(f"{path}: the table '{table.title}' has no figures.")
        rows = tuple(PublishedRow(system, scores) for system, scores in table.rows.items())
        tables.append(Published(ids("published", table.title), table.title, table.source, columns, rows, table.note))
    return tables
