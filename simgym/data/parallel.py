"""A path prefix: `x/dev.en` beside `x/dev.de`, with optional `x/dev.talk` and `x/dev.segments.tsv`."""

from dataclasses import replace
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.data.columns import Pair, column_named, language_named, one_slip_apart
from simgym.data.decoding import clean, read_lines
from simgym.data.rows import Record, Row, place_of, to_row
from simgym.data.tables import read_table


def files_of(prefix: Path) -> dict[str, Path]:
    """The files that start with `prefix` and a dot, by the rest of their name."""
    start = f"{prefix.name}."
    try:
        paths = sorted(prefix.parent.iterdir())
    except (OSError, ValueError):
        return {}
    return {path.name.removeprefix(start): path for path in paths if path.name.startswith(start) and path.is_file()}


def read_parallel(prefix: Path, pair: Pair) -> list[Row]:
    files = files_of(prefix)
    source, reference = (_file_in(lang, prefix, files) for lang in pair.languages)
    columns = {source: read_lines(source, pair.languages), reference: read_lines(reference, pair.languages[::-1])}
    if talks := _optional("talk", prefix, files):
        columns[talks] = read_lines(talks, pair.languages)
    for path, lines in columns.items():
        if len(lines) != len(columns[source]):
            raise SimgymError(
                f"{source} has {len(columns[source])} lines, but {path} has {len(lines)}. "
                "Parallel files need one line each for every sentence."
            )
    rows = []
    for number, texts in enumerate(zip(*(map(clean, lines) for lines in columns.values()), strict=True), start=1):
        if not any(texts[:2]):
            continue
        for path, text in zip(columns, texts, strict=True):
            if not text:
                raise SimgymError(
                    f"{place_of(path, number)}: the line is blank, but not in the files beside it. "
                    "Fill it in, or remove that line from all of them."
                )
        rows.append(Row(place_of(source, number), texts[0], texts[1], texts[2] if talks else ""))
    segments = _optional("segments.tsv", prefix, files)
    return _with_segments(rows, segments, pair) if segments else rows


def _file_in(lang: str, prefix: Path, files: dict[str, Path]) -> Path:
    if lang in files:
        return files[lang]
    found = [path for ending, path in files.items() if language_named(ending.removesuffix(".txt")) == lang]
    if len(found) > 1:
        raise SimgymError(f"Both {found[0]} and {found[1]} are in '{lang}'. Rename the one to use {prefix}.{lang}.")
    if not found:
        beside = ", ".join(path.name for path in files.values())
        raise SimgymError(f"There is no {prefix}.{lang}. With that prefix there are only: {beside}.")
    return found[0]


def _optional(wanted: str, prefix: Path, files: dict[str, Path]) -> Path | None:
    if wanted in files:
        return files[wanted]
    endings = {ending.lower().removesuffix(".txt"): path for ending, path in files.items()}
    if wanted in endings:
        return endings[wanted]
    for ending, path in endings.items():
        if one_slip_apart(ending, wanted):
            raise SimgymError(f"{path} would not be read. Rename it {prefix.name}.{wanted}, or move it away.")
    return None


def _with_segments(rows: list[Row], path: Path, pair: Pair) -> list[Row]:
    records = read_table(path, pair)
    if len(records) != len(rows):
        raise SimgymError(f"{path} has {len(records)} rows for {len(rows)} sentences. It needs one for each.")
    _check_order(records, pair)
    timed = []
    for row, record in zip(rows, records, strict=True):
        segment = to_row(record, pair, needs_source=False)
        if segment.duration_s is None and segment.word_ends is None:
            raise SimgymError(f"{segment.place}: there is neither a 'duration_s' nor 'word_ends'.")
        if row.talk and segment.talk and row.talk != segment.talk:
            raise SimgymError(f"{segment.place}: the talk is '{segment.talk}', but {row.place} is in '{row.talk}'.")
        place, talk = f"{row.place}, timed in {segment.place}", row.talk or segment.talk
        timed.append(replace(segment, place=place, source=row.source, reference=row.reference, talk=talk))
    return timed


def _check_order(records: list[Record], pair: Pair) -> None:
    """Rows are matched to sentences by position, so a `line` column must agree with it."""
    before = -1.0
    for record in records:
        for name, value in zip(record.names, record.values, strict=True):
            if (column := column_named(name, pair)) and column.field == "line":
                number = str(value).removesuffix(".0")
                if not number.isdecimal() or float(number) <= before:
                    raise SimgymError(f"{record.place}: 'line' must count upwards, but here it is '{value}'.")
                before = float(number)
