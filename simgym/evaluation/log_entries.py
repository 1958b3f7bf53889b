"""The lines of a SimulEval or OmniSTEval log, each checked on its own."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from simgym.core.errors import SimgymError
from simgym.data.decoding import read_lines

_SURROGATE = re.compile("[\ud800-\udfff]")
_RESEGMENTED_KEYS = {"emission_cu", "segid", "time_to_recording_end"}
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
# A day and a half in milliseconds. The bound keeps a damaged number from filling memory with ATD's source tokens.
_Time = Annotated[float, Field(strict=True, ge=-1.3e8, le=1.3e8)]
_Times = Annotated[tuple[_Time, ...], BeforeValidator(lambda value: () if value is None else value)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    line: int
    resegmented: bool
    index: int | str | None = None
    prediction: str
    reference: _Text = ""
    source: _Text | list[Any] = ""
    """The text, or lines that describe an audio file."""
    source_length: _Time = Field(gt=1e-3)
    delays: _Times = Field((), validation_alias=AliasChoices("delays", "emission_cu"))
    elapsed: _Times = Field((), validation_alias=AliasChoices("elapsed", "emission_ca"))
    time_to_recording_end: _Time | None = None
    causal: bool = True


def read_entries(path: Path) -> list[Entry]:
    """In the order of the corpus, where the entries are numbered."""
    entries = []
    first_seen: dict[int | str, int] = {}
    for number, line in enumerate(read_lines(path, ()), start=1):
        if not line.strip():
            continue
        try:
            entry = _entry(line, number)
            if entry.index is not None and first_seen.setdefault(entry.index, number) != number:
                raise SimgymError(
                    f"index {entry.index} is also on line {first_seen[entry.index]}. Does the file hold two runs?"
                )
        except SimgymError as error:
            raise SimgymError(f"{path}, line {number}: {error}") from None
        entries.append(entry)
    if not entries:
        raise SimgymError(f"{path} is empty.")
    if all(isinstance(entry.index, int) for entry in entries):
        entries.sort(key=lambda entry: entry.index or 0)
    return entries


def _entry(line: str, number: int) -> Entry:
    try:
        record = json.loads(line, object_pairs_hook=_without_repeats)
    except SimgymError:
        raise
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "nested too deeply" if isinstance(error, RecursionError) else "a huge number")
        raise SimgymError(f"this is not valid JSON ({cause}). A log holds one whole object on each line.") from None
    if not isinstance(record, dict) or "prediction" not in record:
        raise SimgymError(
            "this is neither a simgym trace nor an object with 'prediction', as SimulEval and OmniSTEval write."
        )
    if "durations" in record or "intervals" in record:
        raise SimgymError("the prediction is speech. Only text can be scored.")
    if "prediction_spm" in record:
        raise SimgymError("its delays count SentencePiece tokens. Run SimulEval with --eval-latency-unit word or char.")
    try:
        entry = Entry.model_validate({**record, "line": number, "resegmented": bool(_RESEGMENTED_KEYS & set(record))})
    except ValidationError as error:
        first = error.errors()[0]
        raise SimgymError(f"'{next(iter(first['loc']), 'a key')}': {first['msg']}.") from None
    # JSON can spell half a character, which no file can hold.
    if _SURROGATE.search(f"{entry.prediction}{entry.reference}{entry.source}{entry.index}"):
        raise SimgymError("its text holds half of a surrogate pair, which is no character.")
    if entry.prediction.strip() and not entry.delays:
        raise SimgymError("the prediction has no 'delays' (or 'emission_cu').")
    return entry


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in members).items():
        if count > 1:
            raise SimgymError(f"the key {name!a} is given twice.")
    return dict(members)
