"""A suite's file, and the options that override it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, StringConstraints

from simgym.core.errors import SimgymError, unknown
from simgym.core.text import language
from simgym.runtime.settings import Settings, read_toml, validate

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""One, or a list."""


class _Playing(Settings):
    """What a row takes from its suite, unless it has its own."""

    model: Text | None = None
    actions: Text | None = None
    clock: Text | None = None
    talks: bool | None = None


class Row(_Playing):
    name: Text
    policy: Texts = Field(min_length=1)
    replay: Text | None = None
    """A corpus with the sources of the suite's. Its references are the translation."""
    languages: Texts = ()
    prepare: Texts = ()


class Contents(_Playing):
    title: Text
    note: str = ""
    data: Text
    languages: Texts = Field(min_length=1)
    limit: PositiveInt | None = None
    preset: Text | None = None
    quality: Texts = ()
    inputs: dict[str, Text] = Field(default_factory=dict)
    prepare: Texts = ()
    row: tuple[dict[str, Any], ...] = Field(min_length=1)

    published: Texts = ()
    regimes: tuple[float, ...] = (2.0, 4.0)
    curve_range: tuple[float, ...] | None = None
    tolerance: float = 0.0
    unread_sentences: NonNegativeInt = 0


@dataclass(frozen=True)
class Suite:
    path: Path
    contents: Contents
    """After the overrides."""
    rows: tuple[Row, ...]
    overridden: Mapping[str, Any]
    skipped: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        """What a reader of its results must know. A value may be a private path, so only the keys are named."""
        notes = [" ".join(self.contents.note.split())]
        if self.overridden:
            notes.append(f"Not {self.path.name} as written. Overridden: {', '.join(self.overridden)}.")
        if self.skipped:
            notes.append(f"In the suite, but not run: {'; '.join(self.skipped)}.")
        return list(filter(None, notes))


def read_suite(
    path: str | Path, *, inputs: Mapping[str, str] | None = None, skip: Sequence[str] = (), **overrides: Any
) -> Suite:
    """`overrides` replace the file's keys, unless they are None. `skip` holds names of rows, with `*` for any text."""
    path = Path(path)
    written = validate(Contents, read_toml(path), path)
    written = written.model_copy(update={"languages": _pairs(written.languages, path)})
    rows = [_row(values, written, f"{path}, row {number}") for number, values in enumerate(written.row, start=1)]
    inputs, given = dict(inputs or {}), {key: value for key, value in overrides.items() if value is not None}
    for name in inputs.keys() - written.inputs.keys():
        raise SimgymError(f"{path}: {unknown('input', name, written.inputs)}")
    contents = validate(Contents, written.model_dump() | given | {"inputs": written.inputs | inputs}, "options")
    contents = contents.model_copy(update={"languages": _pairs(contents.languages, "options")})
    overridden = {key: new for key in given if (new := getattr(contents, key)) != getattr(written, key)}
    overridden |= {name: value for name, value in inputs.items() if value != written.inputs[name]}
    names = list(dict.fromkeys(row.name for row in rows))
    skipped = {name for pattern in skip for name in _matching(pattern, names, path)}
    kept = tuple(row for row in rows if row.name not in skipped)
    return Suite(path, contents, kept, overridden, tuple(name for name in names if name in skipped))


def _row(values: Mapping[str, Any], suite: Contents, origin: str) -> Row:
    row = validate(Row, values, origin)
    if row.replay and row.model:
        raise SimgymError(f"{origin}: a row that replays a translation has no model.")
    pairs = _pairs(row.languages, origin)
    if others := [pair for pair in pairs if pair not in suite.languages]:
        raise SimgymError(f"{origin}: {others[0]} is not among the suite's languages.")
    return row.model_copy(update={"languages": pairs})


def _pairs(given: Sequence[str], origin: str | Path) -> tuple[str, ...]:
    pairs = []
    for pair in given:
        if len(codes := pair.split("-")) != 2:
            raise SimgymError(f"{origin}: languages are pairs such as en-de, not '{pair}'.")
        try:
            pairs.append("-".join(map(language, codes)))
        except SimgymError as error:
            raise SimgymError(f"{origin}: {error}") from None
    return tuple(dict.fromkeys(pairs))


def _matching(pattern: str, names: Sequence[str], path: Path) -> list[str]:
    only_stars = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    if not (found := [name for name in names if fnmatchcase(name.casefold(), only_stars)]):
        raise SimgymError(f"{path}: {unknown('row', pattern, names)}")
    return found
