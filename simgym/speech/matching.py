"""Carry the times of the words that were heard over to the words of a transcript, and say how well the two agree.

Equal words are paired first, and then runs of equal letters between them, so `all right` times `alright`. What is
left, such as `2022` for `twenty twenty-two`, shares the time of what was heard in its place.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from simgym.core.errors import SimgymError
from simgym.core.text import SENTENCE_MARKS
from simgym.runtime.optional import library
from simgym.speech.pairing import Block, equal_stretches
from simgym.speech.timed_words import TimedWord, in_order, share_out

MIN_MATCH = 0.5
"""The share of letters that must agree. Unrelated sentences reach a tenth to a fifth."""
SHORTEST_JUDGED = 20
"""Among other lines, one with fewer letters is never refused: a single misheard name would be enough."""

_UNIT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\u3040-\u30ff\u3400-\u9fff]+")
# In letters:
_SHORTEST_RUN = 3
_LONGEST_COMPARED = 500
_LONGEST_NUMBER = 60
_PASSAGE = 40
"""About eight words: more than Whisper leaves out as a stumble."""


@dataclass(frozen=True)
class Match:
    words: list[TimedWord]
    heard: Sequence[TimedWord]
    letters: np.ndarray
    """Per word, how many letters it has."""
    agreed: np.ndarray
    """Per word, how many of its letters were heard."""
    heard_share: float
    """The share of the heard letters that the transcript has."""
    unheard: list[range]
    """Passages of the transcript in whose place next to nothing was heard."""
    unwritten: list[tuple[float, float]]
    """From when to when passages were heard that the transcript lacks."""

    def share(self, words: range | None = None) -> float:
        span = slice(None) if words is None else slice(words.start, words.stop)
        return float(self.agreed[span].sum() / total) if (total := self.letters[span].sum()) else 1.0


def match_words(
    words: Sequence[str], heard: Sequence[TimedWord], lang: str, line_starts: Collection[int] = ()
) -> Match:
    firsts = {0, *line_starts, *(at for at, word in enumerate(words, start=1) if word.endswith(tuple(SENTENCE_MARKS)))}
    written = [_units(word, lang) for word in words]
    spoken = [_units(word.text, lang) for word in heard]
    sounds = [
        letter
        for word, units in zip(heard, spoken, strict=True)
        for unit in share_out(word, units)
        for letter in share_out(unit, unit.text)
    ]
    sizes = np.array([sum(map(len, units)) for units in written], dtype=int)
    if not sizes.sum():
        raise SimgymError("the transcript holds no word")
    if not sounds:
        raise SimgymError("no speech was recognised")
    owners = np.repeat(np.arange(len(words)), sizes)
    text = "".join(unit for units in written for unit in units)
    times = np.zeros((len(text), 2))
    agreed = np.zeros(len(text), dtype=bool)
    heard_agreed, unheard, unwritten = 0, [], []
    blocks = [(0, 0, 0), *_blocks(written, spoken, firsts)]
    for (before, heard_before, size), (stop, heard_stop, _) in pairwise(blocks):
        start, heard_start = before + size, heard_before + size
        for at in range(size):
            times[before + at] = sounds[heard_before + at][1:]
        agreed[before:start] = True
        heard_agreed += size
        count, instead = stop - start, sounds[heard_start:heard_stop]
        if _is_number(text[start:stop], "".join(sound.text for sound in instead)):
            agreed[start:stop] = True
            heard_agreed += len(instead)
        elif count >= max(_PASSAGE, 3 * len(instead)):
            unheard.append(range(owners[start], owners[stop - 1] + 1))
        elif len(instead) >= _PASSAGE / 2 + 3 * count:
            # Misheard words beside the passage stay with the sentence that they belong to.
            opening = (
                at for at in range(start, stop) if not at or (owners[at] in firsts and owners[at - 1] != owners[at])
            )
            first = next(opening, stop) - start
            unwritten.append((instead[first].start_s, instead[len(instead) - count + first - 1].end_s))
            instead = instead[:first] + instead[len(instead) - count + first :]
        if count:
            pause = sounds[heard_start - 1].end_s if heard_start else sounds[0].start_s
            pause_end = sounds[heard_stop].start_s if heard_stop < len(sounds) else sounds[-1].end_s
            times[start:stop] = _spread(count, instead or [TimedWord("", min(pause, pause_end), pause_end)])
    timed = []
    for word, stop, size in zip(words, accumulate(sizes), sizes, strict=True):
        end_s = times[stop - 1, 1] if stop else times[0, 0]
        timed.append(TimedWord(word, times[stop - size, 0] if size else end_s, end_s))
    per_word = np.bincount(owners, agreed, len(words))
    return Match(in_order(timed), heard, sizes, per_word, heard_agreed / len(sounds), unheard, unwritten)


def check_match(match: Match, min_match: float = MIN_MATCH, lines: Sequence[tuple[str, range]] = ()) -> None:
    """Refuse a transcript of something else. `lines` gives the place and the words of each of its lines."""
    if not min_match:
        return

    def refuse(cause: str) -> SimgymError:
        return SimgymError(
            f"the transcript does not match the audio: {cause}. Check the files and the language. If the transcript "
            "is right, try a larger model, or pass --min-match 0 to accept it"
        )

    written, heard = _quote(match.words), _quote(match.heard)
    if match.share() < min_match:
        raise refuse(f"only {match.share():.0%} of it was heard. It reads {written}, and the audio {heard}")
    if match.heard_share < min_match:
        raise refuse(f"it covers only {match.heard_share:.0%} of the speech. It reads {written}, and the audio {heard}")
    for place, span in lines:
        if match.letters[span].sum() >= SHORTEST_JUDGED and match.share(span) < min_match * 2 / 3:
            raise refuse(f"{place} was not heard: {_quote(match.words[span.start : span.stop])}")
    for span in match.unheard:
        passage = match.words[span.start : span.stop]
        raise refuse(f"{len(span)} words in a row were not heard near {passage[0].start_s:.1f} s: {_quote(passage)}")


def _units(word: str, lang: str) -> list[str]:
    """What is compared: letters and digits without case or accents, and in Chinese each character's pinyin."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", word.casefold()) if letter.isalnum())
    units = _UNIT.findall(plain)
    return [_pinyin(unit) for unit in units] if lang in ("zh", "yue") else units


@cache
def _pinyin(unit: str) -> str:
    """Whisper often writes a traditional character, or another of the same sound."""
    return "".join(library("pypinyin", "Matching Chinese speech", "speech").lazy_pinyin(unit))


def _blocks(written: Sequence[Sequence[str]], spoken: Sequence[Sequence[str]], firsts: set[int]) -> Iterator[Block]:
    """The equal stretches, counted in letters. `firsts` are the written words that start a sentence."""
    left, right = sides = [[unit for units in side for unit in units] for side in (written, spoken)]
    first_units = {unit for at, unit in enumerate(accumulate(map(len, written), initial=0)) if at in firsts}
    starts, heard_starts = ([0, *accumulate(map(len, side))] for side in sides)
    text, heard = ("".join(side) for side in sides)
    done = heard_done = 0
    for first, heard_first, size in equal_stretches(left, right, first_units):
        between = text[done : starts[first]], heard[heard_done : heard_starts[heard_first]]
        if max(map(len, between)) <= _LONGEST_COMPARED:
            for at, heard_at, run in SequenceMatcher(None, *between, autojunk=False).get_matching_blocks():
                # Beside a passage that one side lacks, a short run is chance.
                if run >= _SHORTEST_RUN + 2 * (abs(len(between[0]) - len(between[1])) > _PASSAGE / 2):
                    yield done + at, heard_done + heard_at, run
        done, heard_done = starts[first + size], heard_starts[heard_first + size]
        yield starts[first], heard_starts[heard_first], done - starts[first]


def _is_number(written: str, heard: str) -> bool:
    """Digits on one side and a few words on the other are taken for the same number."""
    for digits, spelled in ((written, heard), (heard, written)):
        count = sum(map(str.isdigit, digits))
        if count * 2 >= len(digits) > 0 and spelled.isalpha():
            return len(spelled) <= min(12 * count + 8, _LONGEST_NUMBER)
    return False


def _spread(count: int, sounds: Sequence[TimedWord]) -> np.ndarray:
    """Starts and ends for `count` letters, evenly over `sounds` and leaving out the pauses between those."""
    starts, ends = (np.array([sound[side] for sound in sounds]) for side in (1, 2))
    edges = np.arange(count + 1) * len(sounds) / count
    first, last = np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int) - 1
    lengths = ends - starts
    return np.stack(
        [starts[first] + (edges[:-1] - first) * lengths[first], starts[last] + (edges[1:] - last) * lengths[last]], 1
    )


def _quote(words: Sequence[TimedWord]) -> str:
    return "'" + " ".join(word.text for word in words[:8]) + ("...'" if len(words) > 8 else "'")
