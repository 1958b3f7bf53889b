"""Whether a log is of a corpus: the same sentences in the same order and, for speech, the same audio."""

import unicodedata

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.data.corpus import Corpus
from simgym.data.decoding import clean
from simgym.evaluation.logs import Log
from simgym.metrics import Delays

_LENGTH_TOLERANCE_S = 0.05


def letters(text: str) -> str:
    """What is left of a text whoever tokenised it."""
    return "".join(unicodedata.normalize("NFKC", clean(text)).split())


def check_match(log: Log, corpus: Corpus) -> None:
    """Under a limit, the log may also go on to the end of the whole corpus."""
    found, talks = len(log.hypotheses), {sentence.talk for sentence in corpus}
    if found not in (len(corpus), len(corpus) + corpus.left_out):
        advice = f" If it covers the first {found}, pass --limit {found}." if found < len(corpus) else ""
        if found == len(talks - {""}):
            advice = " If those are whole talks, cut them into sentences with `omnisteval longform`, and import that."
        raise SimgymError(f"{log.path} has {found} entries, and {corpus.name} has {len(corpus)} sentences.{advice}")
    for sentence, source, reference, delays in zip(corpus, log.sources, log.references, log.delays, strict=False):
        fault = _other_text("source", source, sentence.source) or _other_text(
            "reference", reference, sentence.reference
        )
        if log.source_type == "text":
            fault = fault or _other_length(sentence, source, reference, delays)
        else:
            fault = fault or _other_audio(sentence, delays, corpus.timing)
        if fault:
            raise SimgymError(f"{log.path}, entry {sentence.index + 1}, does not match {corpus.name}: {fault}")


def _other_text(kind: str, logged: str, known: str) -> str | None:
    if not (letters(logged) and letters(known)) or letters(logged) == letters(known):
        return None
    logged, known = clean(logged), clean(known)
    differs = next((at for at, pair in enumerate(zip(logged, known, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(len(logged), len(known)) if differs is None else differs) - 20)
    return f"its {kind} has '{logged[start : start + 50]}' where the corpus has '{known[start : start + 50]}'."


def _other_length(sentence: Sentence, source: str, reference: str, delays: Delays) -> str | None:
    if not (letters(source) or (letters(reference) and sentence.reference)):
        return "it has neither a source nor a reference to compare."
    words = len(source.split() if letters(source) else sentence.words)
    if delays.source_length != words:
        return f"its source_length is {delays.source_length:g}, but the source has {words} words."
    return None


def _other_audio(sentence: Sentence, delays: Delays, timing: str) -> str | None:
    audio_s, end_s = delays.source_length / 1000, sentence.word_ends[-1]
    # Where each word was timed, silence may follow the last.
    if abs(audio_s - end_s) <= _LENGTH_TOLERANCE_S or (audio_s > end_s and timing == "words"):
        return None
    return (
        f"its audio lasts {audio_s:g} s, and the corpus's last word ends at {end_s:g} s (timing: {timing}). Delays in "
        "milliseconds need a corpus with the times of the same audio: duration_s or word_ends."
    )
