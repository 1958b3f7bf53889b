"""A trace's delays, in source words and in time, for the metrics of `simgym.metrics.delays`."""

from bisect import bisect_right
from dataclasses import replace

from simgym.core.episode import replay
from simgym.core.text import CHARACTER_LANGUAGES
from simgym.core.trace import Trace
from simgym.metrics.delays import Delays


def word_delays(trace: Trace) -> Delays:
    """Source words heard at each commit. With computation time: those spoken by the time the work was done."""
    sentence, heard = trace.sentence, trace.delays
    spoken = None
    if _was_timed(trace):
        done = _commit_times(trace, computation_aware=True)
        spoken = [max(words, bisect_right(sentence.word_ends, at)) for words, at in zip(heard, done, strict=True)]
    return Delays(heard, len(sentence.words), _reference_length(trace), "words", spoken)


def time_delays(trace: Trace) -> Delays:
    """Commit times in milliseconds, as for a speech-to-text system: the speaking queue plays no part."""
    plain = [1000 * at for at in _commit_times(trace, computation_aware=False)]
    timed = [1000 * at for at in _commit_times(trace, computation_aware=True)] if _was_timed(trace) else None
    return Delays(plain, 1000 * trace.sentence.word_ends[-1], _reference_length(trace), "ms", timed)


def _was_timed(trace: Trace) -> bool:
    return any(step.compute_s for step in trace.steps)


def _commit_times(trace: Trace, *, computation_aware: bool) -> tuple[float, ...]:
    # On the paper's clock even the last commit comes before the source's end, where AL and YAAL should stop counting.
    clock = replace(trace.clock, mode="causal", computation_aware=computation_aware)
    return (trace if clock == trace.clock else replay(trace, clock)).commit_times


def _reference_length(trace: Trace) -> int:
    """As SimulEval and OmniSTEval count it: among characters, spaces count too."""
    reference = trace.sentence.reference
    return len(reference.strip() if trace.sentence.lang in CHARACTER_LANGUAGES else reference.split())
