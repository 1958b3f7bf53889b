"""Comparing methods at equal lag, with a paired bootstrap over sentences (Koehn 2004).

Every score here is an array of draws: the corpus's own value first, then its value on each resample. All runs of one
`Bootstrap` share their resamples, so the difference of two arrays is paired. NaN means that a lag was not reached.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics import CHRF

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.trace import Trace
from simgym.envs.talk_reward import sentence_lag_s
from simgym.evaluation.report import check_traces
from simgym.metrics import Scorer, score_traces
from simgym.metrics.overlap import Bleu, Chrf, _bleu, _signature

Point = Mapping[str, np.ndarray]
"""One run: the draws of `lag_s`, `bleu`, `chrf`, and each scorer by its name."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """The 95% interval, by percentiles."""
    reached: float
    """The share of resamples that it rests on. In the others, a curve no longer spans the lag."""


class Resamples:
    """How often each of `size` sentences is drawn, in the corpus itself and in each resample."""

    def __init__(self, size: int, resamples: int = 1000, seed: int = 0) -> None:
        if resamples < 0:
            raise SimgymError(f"The number of resamples cannot be {resamples}.")
        drawn = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), resamples)
        self._counts = np.vstack([np.ones(size), drawn])

    def mean(self, values: Sequence[float]) -> np.ndarray:
        return self._counts @ np.array(values, float) / len(values)

    def corpus(self, scorer: Bleu | Chrf, counts: Sequence[Sequence[int]]) -> np.ndarray:
        """The corpus score, from each sentence's `ngram_counts`."""
        metric, totals = _sacrebleu(scorer), self._counts @ np.array(counts, float)
        return np.array([metric._compute_score_from_stats(row).score for row in totals.astype(int).tolist()])


def ngram_counts(scorer: Bleu | Chrf, traces: Sequence[Trace]) -> list[list[int]]:
    """As in sacreBLEU's own significance tests, texts are matched once, and these counts are resampled."""
    texts = [trace.translation for trace in traces], [[trace.sentence.reference for trace in traces]]
    return _sacrebleu(scorer)._extract_corpus_statistics(*texts)


def corpus_signature(scorer: Bleu | Chrf) -> str:
    """What a report says of that scorer's corpus score."""
    return _signature(_sacrebleu(scorer))


def _sacrebleu(scorer: Bleu | Chrf) -> Any:
    return _bleu(*scorer._settings, False) if isinstance(scorer, Bleu) else CHRF()


class Bootstrap:
    """Resamples of one corpus. BLEU and chrF are the corpus's in each; lag and `scorers` are means over sentences."""

    def __init__(
        self, sentences: Sequence[Sentence], scorers: Sequence[Scorer] = (), *, resamples: int = 1000, seed: int = 0
    ) -> None:
        self._sentences, self._scorers = list(sentences), scorers
        if not self._sentences or not all(sentence.reference.strip() for sentence in self._sentences):
            raise SimgymError("A comparison needs sentences, and a reference for each.")
        self._resamples = Resamples(len(self._sentences), resamples, seed)

    def point(self, traces: Sequence[Trace]) -> Point:
        """The draws of a run, whose traces are in the order of the sentences."""
        check_traces(traces)
        if [trace.sentence for trace in traces] != self._sentences:
            raise SimgymError("A paired comparison needs every run on the same sentences, times and order.")
        means = {"lag_s": [sentence_lag_s(trace) for trace in traces]}
        means |= {scorer.name: score_traces(scorer, traces) for scorer in self._scorers}
        overlaps: list[Bleu | Chrf] = [Bleu(self._sentences[0].lang), Chrf()]
        corpus = {each.name: self._resamples.corpus(each, ngram_counts(each, traces)) for each in overlaps}
        return {name: self._resamples.mean(values) for name, values in means.items()} | corpus


def at_lag(curve: Sequence[Point], lag: float | np.ndarray, metric: str) -> np.ndarray:
    """In each draw, `metric` on the line between the two points around `lag`. A curve is never extended.

    `lag` is a number, or the draws of another run's own `lag_s`.
    """
    lags, values = (np.array([point[key] for point in curve]).T for key in ("lag_s", metric))
    order = np.argsort(lags, axis=1, kind="stable")
    lags, values = np.take_along_axis(lags, order, 1), np.take_along_axis(values, order, 1)
    draws = zip(np.broadcast_to(lag, len(lags)), lags, values, strict=True)
    return np.array([np.interp(x, xs, ys, left=np.nan, right=np.nan) for x, xs, ys in draws])


def best_of(methods: Sequence[np.ndarray]) -> np.ndarray:
    """In each draw, the highest of the methods that reach the lag. So an interval allows for the choice of the best."""
    return np.fmax.reduce(np.array(methods))


def estimate(draws: np.ndarray) -> Estimate | None:
    """None where the corpus itself does not reach the lag."""
    if np.isnan(draws[0]):
        return None
    reached = draws[1:][~np.isnan(draws[1:])]
    low, high = np.percentile(reached, [2.5, 97.5]) if len(reached) else (np.nan, np.nan)
    return Estimate(float(draws[0]), float(low), float(high), len(reached) / max(1, len(draws) - 1))


def p_value(difference: np.ndarray) -> float:
    """Two-sided: twice the share of resamples on the rarer side of 0. With n resamples it is at least 2 / (n + 1)."""
    resampled = difference[1:][~np.isnan(difference[1:])]
    rarer = min(np.count_nonzero(resampled <= 0), np.count_nonzero(resampled >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(resampled) + 1))
