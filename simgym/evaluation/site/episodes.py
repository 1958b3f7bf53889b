"""What the episode viewer loads: a group's sentences once, and each entry's moves. Times are whole milliseconds."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from simgym.core.actions import Action
from simgym.core.clock import Clock
from simgym.core.sentence import Sentence
from simgym.core.text import CHARACTER_LANGUAGES, append, split_units
from simgym.core.trace_file import dumps
from simgym.evaluation.board.model import Entry, Group

Record = Mapping[str, Any]
"""A line of a trace file, parsed. The board has verified it, and a second replay would take ten times as long."""

_NUMBERS = {action.name: action.value for action in Action}
_SENTENCE = TypeAdapter(Sentence)
_DETAILS = ("span", "replacement", "note", "asked", "compute_s")


def episode_data(group: Group) -> Iterator[tuple[str, Any]]:
    """The name and the content of each of the group's data files."""
    for entry in group.entries:
        records = _records(entry)
        if entry is group.entries[0]:
            yield f"sentences/{group.id}", [_sentence(record) for record in records]
        scores = [[key, [round(value, 6) for value in values]] for key, values in entry.sentence_scores.items()]
        yield f"episodes/{entry.id}", {"scores": scores, "episodes": [pack_episode(record) for record in records]}


def pack_episode(record: Record) -> dict[str, Any]:
    """A move is `[action, words heard, time, units, backlog after it]`, and then any details that it has.

    Its text is among them only where its units, as the finished translation has them, do not spell it.
    """
    lang, onsets = record["sentence"]["lang"], record["onsets"]
    duration_s = _durations(json.dumps(record["clock"]))
    units, space = split_units(record["translation"], lang), "" if lang in CHARACTER_LANGUAGES else " "
    moves, output, said, busy_until_s = [], "", 0, record["busy_at_start_s"]
    for step in record["steps"]:
        details = {key: step[key] for key in _DETAILS if key in step}
        if text := step.get("text"):
            before, output = output, append(output, text, lang, step["units"])[0]
            if (added := output[len(before) :].strip()) != space.join(units[said : said + step["units"]]):
                details["text"] = added
            if said := said + step["units"]:
                # The last unit as it stood then: a comma that comes with the next word lengthens it.
                last = output.rpartition(" ")[2] if space else output[-1]
                busy_until_s = onsets[said - 1] + duration_s(last)
        time_s = step["time_s"]
        backlog_ms = _ms(busy_until_s - time_s) if busy_until_s > time_s else 0
        move = [_NUMBERS[step["action"]], step["heard"], _ms(time_s), step["units"], backlog_ms]
        moves.append([*move, details] if details else move)
    return {
        "translation": record["translation"],
        "units": " ".join(units),
        "onsets": list(map(_ms, onsets)),
        "durations": [_ms(duration_s(unit)) for unit in units],
        "inherited": _ms(max(0.0, record["busy_at_start_s"])),
        "moves": moves,
    }


def _records(entry: Entry) -> list[Record]:
    return [json.loads(line) for line in (entry.trace_lines() if entry.trace_lines else map(dumps, entry.traces()))]


def _sentence(record: Record) -> dict[str, Any]:
    sentence = _SENTENCE.validate_python(record["sentence"])
    return {
        "number": sentence.index + 1,
        "talk": sentence.talk,
        "source": sentence.source,
        "reference": sentence.reference,
        "words": sentence.words,
        "starts": [_ms(sentence.word_start(at)) for at in range(len(sentence.words))],
        "ends": list(map(_ms, sentence.word_ends)),
        "heard_at": "starts" if record["clock"]["mode"] == "paper" else "ends",
    }


@cache
def _durations(clock_json: str) -> Callable[[str], float]:
    return cache(TypeAdapter(Clock).validate_json(clock_json).duration_s)


def _ms(time_s: float) -> int:
    return round(time_s * 1000)
